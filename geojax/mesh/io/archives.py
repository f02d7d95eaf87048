"""Reading files on disk and files inside ZIP archives through one interface.

A file in an archive has a path such as `kit.zip/gears/small.stl`.
"""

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

_IS_ENCRYPTED = 0x1  # the bit of a member's flags that marks it as encrypted
_IS_UTF8 = 0x800  # the bit that marks its name as UTF-8
_UNICODE_PATH = 0x7075  # the id of the extra field that holds a member's name in UTF-8
# The encodings of unmarked names: UTF-8, which macOS writes, and the OEM code pages of Windows.
_CODE_PAGES = ("utf-8", "cp850", "cp852", "cp866", "cp932", "gb18030", "cp949")
# What reading a file or a damaged archive can raise.
_ERRORS = (OSError, EOFError, ValueError, struct.error, zipfile.BadZipFile, zlib.error, LZMAError)


class FileStatus(NamedTuple):
    """A file's size in bytes, and when it was last changed."""

    size: int
    modified: datetime


class _Archive(NamedTuple):
    """An open ZIP archive, and its members by their sanitised names."""

    file: zipfile.ZipFile
    members: Mapping[str, zipfile.ZipInfo]


def is_archive(path: PurePath) -> bool:
    """Return whether the file's name is that of a ZIP archive."""
    return path.suffix.lower() == ".zip"


def on_disk(path: Path) -> Path:
    """Return the outermost archive that holds the file at `path`, or `path` if none does."""
    archives = (up for up in reversed(path.parents) if is_archive(up) and os.path.isfile(up))  # noqa: PTH113 (it raises no error of access)
    return next(archives, path)


def read_bytes(path: Path) -> bytes:
    """Return the content of a file on disk or in an archive.

    Raises:
        ShapeError: It is absent, unreadable or too large.
    """
    with _translate_errors():
        if (disk := on_disk(path)) != path:
            return _unpack(*_find_member(disk, path))
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ShapeError("is not a regular file")
        check_file_size(status.st_size)
        return path.read_bytes()


def status_of(path: Path) -> FileStatus | None:
    """Return the size and modification time of a file, or None if it is absent or unreachable.

    A file in an archive has the modification time of the outermost archive.
    """
    try:
        with _translate_errors():
            if (disk := on_disk(path)) != path:
                size, modified = _find_member(disk, path)[1].file_size, disk.stat().st_mtime
            elif stat.S_ISREG((status := path.stat()).st_mode):
                size, modified = status.st_size, status.st_mtime
            else:
                return None
    except ShapeError:
        return None
    return FileStatus(size, datetime.fromtimestamp(modified).astimezone())


def list_archive(path: Path) -> list[Path]:
    """Return the paths of all files in an archive, including those in nested archives.

    A nested archive that cannot be opened, or that is nested too deep, is listed as a file.

    Raises:
        ShapeError: It is damaged, or past a limit.
    """
    found: list[Path] = []
    disk, unpacked = on_disk(path), 0
    pending = [_split_archive_path(disk, path)]
    with _translate_errors():
        _open_archive(disk, pending[0])
        while pending:
            chain = pending.pop()
            try:
                with _translate_errors():
                    members = _open_archive(disk, chain).members
            except ShapeError:  # list it as a file, so that reading it reports the cause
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


def sibling_names(path: Path) -> list[str]:
    """Return the names of all files in the same folder as `path`, on disk or in an archive."""
    with _translate_errors():
        if (disk := on_disk(path)) == path:
            return [other.name for other in path.parent.iterdir()]
        return [other.name for other in list_archive(disk) if other.parent == path.parent]


def _split_archive_path(disk: Path, path: Path) -> tuple[str, ...]:
    """Split a `path` inside the archive `disk` into the names of nested archives and of the file.

    For example, `a.zip/b/c.zip/d/e.stl` gives `("b/c.zip", "d/e.stl")`.
    """
    chain: tuple[str, ...] = ()
    steps: list[str] = []
    for step in path.relative_to(disk).parts:
        steps.append(step)
        if (name := "/".join(steps)) in _open_archive(disk, chain).members:
            chain, steps = (*chain, name), []
    if steps or len(chain) > MAX_NESTING + 1:
        raise ShapeError("no such file in its archive")
    return chain


def _find_member(disk: Path, path: Path) -> tuple[zipfile.ZipFile, zipfile.ZipInfo]:
    """Return the innermost archive that holds `path`, and the file's entry in it.

    `disk` is the outermost archive.
    """
    *outer, name = _split_archive_path(disk, path)
    archive = _open_archive(disk, tuple(outer))
    return archive.file, archive.members[name]


def _open_archive(disk: Path, chain: tuple[str, ...]) -> _Archive:
    """Open the archive `disk`, or the nested one that a `chain` of member names leads to."""
    status = disk.stat()
    return _read_directory(disk.absolute(), chain, (status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=4)
def _read_directory(disk: Path, chain: tuple[str, ...], stamp: tuple[int, int]) -> _Archive:
    """Open an archive as `_open_archive` does, and read its list of members.

    The result is cached, or reading each member would cost as much as listing them all. `stamp`
    holds the file's change time and size, and serves only to renew the cache.
    """
    if chain:
        outer = _read_directory(disk, chain[:-1], stamp)
        file = zipfile.ZipFile(io.BytesIO(_unpack(outer.file, outer.members[chain[-1]])))
    else:
        disk.open("rb").close()  # ZipFile would report a lack of access as damage
        file = zipfile.ZipFile(_ReopeningFile(disk))
    check_members(len(file.filelist))
    files = [member for member in file.filelist if not member.is_dir()]
    named = dict(zip(map(_sanitise_name, _decode_names(files)), files, strict=True))
    return _Archive(file, {name: member for name, member in named.items() if name})


def _decode_names(members: list[zipfile.ZipInfo]) -> list[str]:
    """Return the name of each of the `members`, decoded in the encoding that its writer used.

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
        # The field is out of date unless its checksum matches the member's ordinary name.
        if kind == _UNICODE_PATH and field[1:5] == struct.pack("<I", zlib.crc32(stored)):
            return field[5:].decode(errors="replace")
    return member.filename if stored.isascii() or b"\n" in stored or b"\0" in stored else None


def _sanitise_name(name: str) -> str:
    """Return a member's `name` with forward slashes, and without drive letters, `.` or `..`."""
    steps = name.replace("\\", "/").split("/")
    return "/".join(s for s in steps if s not in ("", ".", "..") and not s.endswith(":"))


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Return the decompressed bytes of a `member`, unless it is encrypted or too large."""
    if member.flag_bits & _IS_ENCRYPTED:
        raise ShapeError("is protected by a password: unpack its archive")
    check_unpacked_size(member.file_size)
    with archive.open(member) as stream:
        return stream.read(member.file_size)  # the bound holds even if the stated size is false


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Turn the errors of reading a file or an archive within the block into a `ShapeError`."""
    try:
        yield
    except NotImplementedError as error:
        raise ShapeError(f"cannot be unpacked ({one_line(error)}): unpack its archive") from error
    except _ERRORS as error:
        if is_transient(error):
            raise TransientError(one_line(error)) from error
        raise ShapeError(f"the ZIP archive ends early or is damaged ({one_line(error)})") from error


class _ReopeningFile(io.RawIOBase):
    """A read-only file object that opens its file anew for each read.

    Cached archives use it, because Windows does not let an open file be moved.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        """Return True: the file allows random access."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Set the position of the next read, and return it."""
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._path.stat().st_size
        if offset < 0:
            raise OSError("it is too short")
        self._position = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        """Open the file, read up to `size` bytes from the current position, and close it."""
        with self._path.open("rb") as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content
