"""Files on disk and files in ZIP archives, alike. `kit.zip/gears/small.stl` is the path of one."""

import io
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import NamedTuple

from geojax._base.errors import ShapeError, TransientError, is_transient, one_line
from geojax._base.files import decode
from geojax.mesh.io.limits import MAX_NESTING, check_file_size, check_members, check_unpacked_size

_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800  # bits of a member's flags
_UNICODE_PATH = 0x7075  # the id of an extra field
# UTF-8, as macOS writes it without the flag, and the OEM code pages of Windows.
_CODE_PAGES = ("utf-8", "cp850", "cp852", "cp866", "cp932", "gb18030", "cp949")
_DAMAGE = (OSError, EOFError, ValueError, struct.error, zipfile.BadZipFile, zlib.error, LZMAError)


class FileStatus(NamedTuple):
    """A file's size in bytes, and when it was last changed."""

    size: int
    modified: datetime


class _Archive(NamedTuple):
    file: zipfile.ZipFile
    members: Mapping[str, zipfile.ZipInfo]


def is_archive(path: PurePath) -> bool:
    """Whether the name is that of a ZIP archive."""
    return path.suffix.lower() == ".zip"


def on_disk(path: Path) -> Path:
    """The outermost archive that holds this file, or else the file itself."""
    archives = (up for up in reversed(path.parents) if is_archive(up) and os.path.isfile(up))  # noqa: PTH113 (it raises no error of access)
    return next(archives, path)


def read_bytes(path: Path) -> bytes:
    """The content of a file, within the limit of size.

    Raises:
        ShapeError: It is absent, unreadable or too large.
    """
    with _failures_of_reading():
        if (disk := on_disk(path)) != path:
            return _unpack(*_find(disk, path))
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ShapeError("is not a regular file")
        check_file_size(status.st_size)
        return path.read_bytes()


def status_of(path: Path) -> FileStatus | None:
    """None if there is no such file, or it cannot be reached."""
    try:
        with _failures_of_reading():
            if (disk := on_disk(path)) != path:
                size, modified = _find(disk, path)[1].file_size, disk.stat().st_mtime
            elif stat.S_ISREG((status := path.stat()).st_mode):
                size, modified = status.st_size, status.st_mtime
            else:
                return None
    except ShapeError:
        return None
    return FileStatus(size, datetime.fromtimestamp(modified).astimezone())


def list_archive(path: Path) -> list[Path]:
    """The files in an archive. One that is an archive too stands for those in it, if it opens.

    Raises:
        ShapeError: It is damaged, or past a limit.
    """
    found: list[Path] = []
    disk, unpacked = on_disk(path), 0
    pending = [_inner_path(disk, path)]
    with _failures_of_reading():
        _opened(disk, pending[0])
        while pending:
            chain = pending.pop()
            try:
                with _failures_of_reading():
                    members = _opened(disk, chain).members
            except ShapeError:  # reading it as a shape will give the cause
                found.append(disk.joinpath(*chain))
                continue
            for name, member in members.items():
                if is_archive(PurePath(name)) and len(chain) < MAX_NESTING:
                    check_unpacked_size(unpacked := unpacked + member.file_size)
                    pending.append((*chain, name))
                else:
                    found.append(disk.joinpath(*chain, name))
            check_members(len(found) + len(pending))
    return found


def siblings(path: Path) -> list[str]:
    """The names of the files beside this one."""
    with _failures_of_reading():
        if (disk := on_disk(path)) == path:
            return [other.name for other in path.parent.iterdir()]
        return [other.name for other in list_archive(disk) if other.parent == path.parent]


def _inner_path(disk: Path, path: Path) -> tuple[str, ...]:
    """The name of each archive on the way in from the `disk`'s, and then the file's own."""
    chain: tuple[str, ...] = ()
    steps: list[str] = []
    for step in path.relative_to(disk).parts:
        steps.append(step)
        if (name := "/".join(steps)) in _opened(disk, chain).members:
            chain, steps = (*chain, name), []
    if steps or len(chain) > MAX_NESTING + 1:
        raise ShapeError("no such file in its archive")
    return chain


def _find(disk: Path, path: Path) -> tuple[zipfile.ZipFile, zipfile.ZipInfo]:
    *outer, name = _inner_path(disk, path)
    archive = _opened(disk, tuple(outer))
    return archive.file, archive.members[name]


def _opened(disk: Path, chain: tuple[str, ...]) -> _Archive:
    status = disk.stat()
    return _read_directory(disk.absolute(), chain, (status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=4)  # or each member would cost as much as listing all; `stamp` renews it
def _read_directory(disk: Path, chain: tuple[str, ...], stamp: tuple[int, int]) -> _Archive:
    if chain:
        outer = _read_directory(disk, chain[:-1], stamp)
        file = zipfile.ZipFile(io.BytesIO(_unpack(outer.file, outer.members[chain[-1]])))
    else:
        disk.open("rb").close()  # ZipFile would call any error of access damage
        file = zipfile.ZipFile(_Unheld(disk))
    check_members(len(file.filelist))
    files = [member for member in file.filelist if not member.is_dir()]
    named = dict(zip(map(_plain_name, _decoded_names(files)), files, strict=True))
    return _Archive(file, {name: member for name, member in named.items() if name})


def _decoded_names(members: list[zipfile.ZipInfo]) -> list[str]:
    """Return the name of each of the `members`, as the archive's writer meant it.

    Names that are not marked as Unicode are all in one code page, so they are decoded together.
    """
    names = [_unicode_name(member) for member in members]
    # Python has decoded these as code page 437, which keeps every byte.
    unmarked = [m.orig_filename for m, name in zip(members, names, strict=True) if name is None]
    joined = "\0".join(unmarked).encode("cp437")
    decoded = iter(decode(joined.replace(b"\0", b"\n"), _CODE_PAGES).split("\n"))
    return [next(decoded) if name is None else name for name in names]


def _unicode_name(member: zipfile.ZipInfo) -> str | None:
    """Return a `member`'s name if it is ASCII, is marked as UTF-8, or has a Unicode Path field."""
    if member.flag_bits & _IS_UTF8:
        return member.filename
    stored, extra = member.orig_filename.encode("cp437"), member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        # Its checksum is that of the plain name, unless a program has renamed the file since.
        if kind == _UNICODE_PATH and field[1:5] == struct.pack("<I", zlib.crc32(stored)):
            return field[5:].decode(errors="replace")
    return member.filename if stored.isascii() or b"\n" in stored or b"\0" in stored else None


def _plain_name(name: str) -> str:
    """As unpacking would leave it: with forward slashes, and never outside the archive."""
    steps = name.replace("\\", "/").split("/")
    return "/".join(s for s in steps if s not in ("", ".", "..") and not s.endswith(":"))


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _IS_ENCRYPTED:
        raise ShapeError("is protected by a password: unpack its archive")
    check_unpacked_size(member.file_size)
    with archive.open(member) as stream:
        return stream.read(member.file_size)  # so a false size cannot fill the memory


@contextmanager
def _failures_of_reading() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise ShapeError(f"cannot be unpacked ({one_line(error)}): unpack its archive") from error
    except _DAMAGE as error:
        if is_transient(error):
            raise TransientError(one_line(error)) from error
        raise ShapeError(f"the ZIP archive ends early or is damaged ({one_line(error)})") from error


class _Unheld(io.RawIOBase):
    """A file that is open only while it is read. Windows would not let a held one be moved."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._path.stat().st_size
        if offset < 0:
            raise OSError("it is too short")
        self._position = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content
