"""Descriptors on disk, one file each, found by the content that they were made from.

Entries are written atomically and never changed, so runs share the cache without locks.
"""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from lzma import LZMAError
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax._base.errors import StorageError, one_line
from geojax._base.files import cache_folder, replacing
from geojax._base.settings import flatten
from geojax.descriptors.contract import Arrays, Descriptor
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs

DESCRIPTORS = "descriptors"  # their folder in the cache

_FORMAT = 2
_ABOUT = "about.json"
# What an absent or damaged entry raises. Damaged flags claim a password or a compression.
_DAMAGE = (
    OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, LZMAError
)  # fmt: skip


class Entry(NamedTuple):
    """One described shape. `digest` identifies its content."""

    digest: str
    arrays: Arrays
    repairs: Repairs


@dataclass(frozen=True)
class Cache:
    """The entries in `folder` of one kind, which `identity` tells from all other kinds."""

    folder: Path
    identity: Mapping[str, object]

    def find(self, digest: str) -> Entry | None:
        """The entry for a `digest`, or None if it is absent or its checksums show damage."""
        try:
            with zipfile.ZipFile(self._path(digest)) as archive:
                parts = {name: archive.read(name) for name in archive.namelist()}
            about = json.loads(parts[_ABOUT])
            if about["key"] != self._key(digest):
                return None
            arrays = {name: np.load(io.BytesIO(parts[f"{name}.npy"])) for name in about["arrays"]}
            return Entry(digest, arrays, Repairs(**about["repairs"]))
        except _DAMAGE:
            return None

    def contains(self, digest: str) -> bool:
        """Return whether there is an entry for a `digest`, without reading it."""
        return os.path.exists(self._path(digest))  # noqa: PTH110 (it never raises)

    def store(self, entry: Entry) -> None:
        """Write an `entry`, whole or not at all."""
        key, repairs = self._key(entry.digest), asdict(entry.repairs)
        about = {"key": key, "repairs": repairs, "arrays": list(entry.arrays)}
        try:
            with (
                replacing(self._path(entry.digest)) as scratch,
                zipfile.ZipFile(scratch, "w") as archive,
            ):
                archive.writestr(_ABOUT, json.dumps(about))
                for name, array in entry.arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as part:
                        np.save(part, array, allow_pickle=False)
        except OSError as error:
            raise StorageError(
                f"cannot write to the cache {self.folder} ({one_line(error)}): "
                "set GEOJAX_CACHE to another folder"
            ) from error

    def _key(self, digest: str) -> dict[str, object]:
        return {"format": _FORMAT, "content": digest, **self.identity}

    def _path(self, digest: str) -> Path:
        name = hashlib.sha256(json.dumps(self._key(digest)).encode()).hexdigest()
        return self.folder / DESCRIPTORS / name[:2] / f"{name[2:]}.zip"


def descriptor_cache(descriptor: Descriptor, loading: Loading) -> Cache:
    """The cache of one `descriptor`, by its name, version and settings and those of `loading`."""
    settings = flatten(descriptor) | flatten(loading)
    # The version names the weights by their checksum, so they may move.
    kept = {name: value for name, value in settings.items() if name != "encoder.weights"}
    identity = {"descriptor": descriptor.name, "version": descriptor.version}
    return Cache(cache_folder(), identity | {"settings": json.dumps(kept, sort_keys=True)})
