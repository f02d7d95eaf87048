"""Descriptors on disk, one file each, found by the content that they were made from.

Entries are written atomically and never changed, so runs share the cache without locks.
"""

import hashlib
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Descriptor
from geojax.errors import StorageError, one_line
from geojax.files import replacing
from geojax.mesh.records import Repairs
from geojax.settings import flatten

_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Entry:
    """One described shape. `digest` identifies its content."""

    digest: str
    values: Float[np.ndarray, " features"]
    repairs: Repairs


@dataclass(frozen=True)
class Cache:
    folder: Path
    descriptor: Descriptor

    def find(self, digest: str) -> Entry | None:
        """None if the entry is absent or damaged; the archive's checksums show damage."""
        try:
            with zipfile.ZipFile(self._path(digest)) as archive:
                about = json.loads(archive.read("about.json"))
                values = np.frombuffer(archive.read("values"), "<f8")
            if about["key"] != self._key(digest):
                return None
            return Entry(digest, values, Repairs(**about["repairs"]))
        except Exception:
            return None

    def store(self, entry: Entry) -> None:
        about = {"key": self._key(entry.digest), "repairs": asdict(entry.repairs)}
        try:
            with (
                replacing(self._path(entry.digest)) as scratch,
                zipfile.ZipFile(scratch, "w") as archive,
            ):
                archive.writestr("about.json", json.dumps(about))
                archive.writestr("values", entry.values.astype("<f8").tobytes())
        except OSError as error:
            raise StorageError(
                f"cannot write to the cache {self.folder} ({one_line(error)}): "
                "set GEOJAX_CACHE to another folder"
            ) from error

    def _key(self, digest: str) -> dict[str, object]:
        return {
            "format": _FORMAT,
            "content": digest,
            "descriptor": self.descriptor.name,
            "version": self.descriptor.version,
            "settings": json.dumps(flatten(self.descriptor), sort_keys=True),
        }

    def _path(self, digest: str) -> Path:
        name = hashlib.sha256(json.dumps(self._key(digest)).encode()).hexdigest()
        return self.folder / "descriptors" / name[:2] / f"{name[2:]}.zip"
