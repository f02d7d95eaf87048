"""Unpack an untrusted archive: regular files only, inside the target folder, within size limits."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from geojax._base.errors import DataError, one_line

# The most that an archive may unpack to. It guards against decompression bombs.
MAX_BYTES = 64 * 2**30
# The most files that an archive may hold, for the same reason.
MAX_FILES = 1_000_000

# What zipfile and tarfile raise for a damaged archive or an unknown kind of compression.
_READ_ERRORS = (EOFError, NotImplementedError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


class _PackedFile(NamedTuple):
    """A file in an archive: its name, its unpacked size, and a function that opens it."""

    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, folder: Path, password: str | None = None) -> None:
    """Unpack a zip or tar file into `folder`. Links and devices are left out.

    Raises:
        DataError: The archive is damaged or too large, names a path outside the folder, or needs
            another `password`.
    """
    try:
        with _open_archive(archive, password) as files:
            _check_sizes_and_paths(files)
            for file in files:
                target = folder / file.name.replace("\\", "/")
                target.parent.mkdir(parents=True, exist_ok=True)
                if (source := file.open()) is not None:
                    with source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (DataError, *_READ_ERRORS) as error:
        raise DataError(f"{archive.name}: cannot be unpacked: {one_line(error)}") from error
    except RuntimeError as error:  # how zipfile says that a password is missing or wrong
        raise DataError(
            f"{archive.name}: needs the publisher's password: pass --password"
        ) from error


@contextmanager
def _open_archive(archive: Path, password: str | None) -> Iterator[list[_PackedFile]]:
    """Open a zip or tar archive, and yield the list of its regular files."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            zipped.setpassword((password or "").encode())
            members = [member for member in zipped.infolist() if not member.is_dir()]
            yield [_PackedFile(m.filename, m.file_size, partial(zipped.open, m)) for m in members]
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            regular = (member for member in tar if member.isfile())
            yield [_PackedFile(m.name, m.size, partial(tar.extractfile, m)) for m in regular]
    else:
        raise DataError("it is not a zip or tar archive")


def _check_sizes_and_paths(files: list[_PackedFile]) -> None:
    """Raise a `DataError` if the `files` exceed the limits, or a path leads out of the folder."""
    if len(files) > MAX_FILES or sum(file.size for file in files) > MAX_BYTES:
        raise DataError(f"it is past the limit of {MAX_BYTES:,} bytes or {MAX_FILES:,} files")
    for file in files:
        path = PureWindowsPath(file.name)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise DataError(f"{file.name!r} would land outside the folder")
