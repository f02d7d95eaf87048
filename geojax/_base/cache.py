"""The disk cache: arrays and JSON metadata, found by a digest of what they were computed from.

Each entry is one ZIP file, whose checksums reveal damage. It is written atomically, so runs can
share the cache without locks, and the folder may be deleted at any time.
"""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from lzma import LZMAError
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import StorageError, one_line
from geojax._base.files import cache_folder, replacing

# The version of an entry's layout. It is part of every key.
_FORMAT = 2
# The member of an entry's ZIP file that holds its key, its metadata and the names of its arrays.
_HEADER = "about.json"
# What reading an absent or damaged entry raises. Damaged flags claim a password or a compression.
_READ_ERRORS = (
    OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, LZMAError
)  # fmt: skip


class CacheEntry(NamedTuple):
    """The named `arrays` and the JSON `metadata` that are stored under one digest."""

    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Cache:
    """The cached results of one computation, each found by the digest of its input.

    Attributes:
        kind: The subfolder of the cache that holds the entries, such as `descriptors`.
        identity: Everything besides the input that decides a result, such as a version and
            settings, as JSON values.
        folder: The cache's folder. It is fixed here, so that workers use their parent's cache.
    """

    kind: str
    identity: Mapping[str, object] = field(default_factory=dict)
    folder: Path = field(default_factory=cache_folder)

    def get(self, digest: str) -> CacheEntry | None:
        """Return the entry for a `digest`, or None if it is absent or damaged."""
        with suppress(*_READ_ERRORS), zipfile.ZipFile(self._path(digest)) as archive:
            header = json.loads(archive.read(_HEADER))
            if json.dumps(header.pop("key")) == json.dumps(self._key(digest)):
                members = {name: archive.read(f"{name}.npy") for name in header.pop("arrays")}
                arrays = {name: np.load(io.BytesIO(content)) for name, content in members.items()}
                return CacheEntry(arrays, header)
        return None

    def contains(self, digest: str) -> bool:
        """Return whether there is an entry for a `digest`, without reading it."""
        return os.path.exists(self._path(digest))  # noqa: PTH110 (it never raises)

    def put(self, digest: str, arrays: Mapping[str, np.ndarray], **metadata: Any) -> None:
        """Store `arrays` and `metadata` under a `digest`, replacing any entry that is there.

        The names `key` and `arrays` are reserved, and cannot be used for metadata.

        Raises:
            StorageError: The cache cannot be written to.
        """
        header = dict(key=self._key(digest), **metadata, arrays=list(arrays))
        try:
            with replacing(self._path(digest)) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                archive.writestr(_HEADER, json.dumps(header))
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
        except OSError as error:
            raise StorageError(
                f"cannot write to the cache {self.folder} ({one_line(error)}): "
                "set GEOJAX_CACHE to another folder"
            ) from error

    def try_put(self, digest: str, arrays: Mapping[str, np.ndarray], **metadata: Any) -> None:
        """Store an entry as `put` does, but do nothing if the cache cannot be written to."""
        with suppress(StorageError):
            self.put(digest, arrays, **metadata)

    def get_or_compute(self, digest: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the one array cached under a `digest`, or else `compute` it and cache it."""
        if entry := self.get(digest):
            return entry.arrays["array"]
        self.try_put(digest, {"array": (array := compute())})
        return array

    def _key(self, digest: str) -> dict[str, object]:
        """Return everything that identifies the entry for a `digest`."""
        return {"format": _FORMAT, "content": digest, **self.identity}

    def _path(self, digest: str) -> Path:
        """Return the file of the entry for a `digest`, which is named by the hash of its key."""
        name = hashlib.sha256(json.dumps(self._key(digest)).encode()).hexdigest()
        return self.folder / self.kind / name[:2] / f"{name[2:]}.zip"
