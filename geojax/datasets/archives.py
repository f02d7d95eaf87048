"""Unpacking archives from elsewhere: plain files only, inside the folder, within a limit."""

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

MAX_BYTES = 64 * 2**30
MAX_FILES = 1_000_000


class _File(NamedTuple):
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
        with _files_in(archive, password) as files:
            _check(files)
            for file in files:
                target = folder / file.name.replace("\\", "/")
                target.parent.mkdir(parents=True, exist_ok=True)
                if (source := file.open()) is not None:
                    with source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (
        DataError,
        EOFError,
        NotImplementedError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise DataError(f"{archive.name}: cannot be unpacked: {one_line(error)}") from error
    except RuntimeError as error:  # how zipfile says that a password is missing or wrong
        raise DataError(
            f"{archive.name}: needs the publisher's password: pass --password"
        ) from error


@contextmanager
def _files_in(archive: Path, password: str | None) -> Iterator[list[_File]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            zipped.setpassword((password or "").encode())
            members = [member for member in zipped.infolist() if not member.is_dir()]
            yield [_File(m.filename, m.file_size, partial(zipped.open, m)) for m in members]
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            yield [_File(m.name, m.size, partial(tar.extractfile, m)) for m in tar if m.isfile()]
    else:
        raise DataError("it is not a zip or tar archive")


def _check(files: list[_File]) -> None:
    if len(files) > MAX_FILES or sum(file.size for file in files) > MAX_BYTES:
        raise DataError(f"it is past the limit of {MAX_BYTES:,} bytes or {MAX_FILES:,} files")
    for file in files:
        path = PureWindowsPath(file.name)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise DataError(f"{file.name!r} would land outside the folder")
