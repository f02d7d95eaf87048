"""Reading text, and writing files that are either whole or absent."""

import csv
import hashlib
import os
import re
import shutil
import socket
import stat
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from geojax._base.errors import UsageError

PathLike = str | os.PathLike[str]

# A few accents are too little to tell apart all the encodings that there are.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1251", "cp932", "gb18030", "cp949",
)  # fmt: skip
_FORMULA_STARTS = ("=", "+", "-", "@")
_SCRATCH = re.compile(r"\.geojax-(?P<host>[0-9a-f]{8})-(?P<process>\d+)-[0-9a-f]{16}(\.\w+)?")
_ABANDONED_SECONDS = 24 * 3600
_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def cache_folder() -> Path:
    """Where descriptors and downloads are kept: `GEOJAX_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("GEOJAX_CACHE") or platformdirs.user_cache_dir("geojax")
    return Path(chosen).expanduser().absolute()


def decode(content: bytes, encodings: Sequence[str] = _ENCODINGS) -> str:
    """Return bytes as text, in whichever of the `encodings` they were saved."""
    import chardet  # slow to import, and most runs read no text

    found = chardet.detect(content, include_encodings=encodings, max_bytes=sys.maxsize)
    return content.decode(found["encoding"] or "utf-8")


def digest_of(parts: Iterable[bytes]) -> str:
    """Each part is hashed apart, so that moving bytes from one to the next changes the result."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def real_path(path: PathLike) -> Path:
    """Absolute and through all links. `Path.resolve` raises an error in a loop of them."""
    return Path(os.path.realpath(path))


def common_folder(paths: Iterable[Path]) -> Path:
    """The deepest folder that holds all the files at these `paths`."""
    return Path(os.path.commonpath({path.parent for path in paths}))


def check_new_folder(folder: Path) -> None:
    """Refuse a `folder` that holds anything, or that cannot be reached."""
    if folder.is_file() or any(folder.glob("*")):
        raise UsageError(f"{folder}: holds other files; choose a new or empty folder")
    check_reachable(folder)


def check_reachable(path: Path) -> None:
    """Raise now the error that writing would meet on the way: a loop of links, or a file."""
    with suppress(FileNotFoundError):
        path.stat()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Let an error in writing name this path, and not a scratch file or a lock in it."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path for a file or folder that replaces `path` only if the block succeeds.

    A link is written through, and what is replaced hands on its mode and its group.
    """
    with naming(path):
        check_reachable(path)
        target = real_path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        clear_scratch(target.parent)
        scratch = target.with_name(scratch_name() + path.suffix)
        old = target.stat() if target.exists() else None
        try:
            if old and stat.S_ISREG(old.st_mode):  # private from its first byte, if that was
                scratch.touch(stat.S_IMODE(old.st_mode) | stat.S_IWUSR)
            yield scratch
            if old:
                with suppress(OSError, AttributeError):  # not everyone may, nor every system can
                    os.chown(scratch, -1, old.st_gid)
                scratch.chmod(stat.S_IMODE(old.st_mode))
            _move_onto(scratch, target)
        finally:
            _remove(scratch)


def scratch_name() -> str:
    """A hidden name by which `clear_scratch` can tell when this process has ended."""
    return f".geojax-{_host()}-{os.getpid()}-{uuid.uuid4().hex[:16]}"


def clear_scratch(folder: Path) -> None:
    """Remove what killed runs left. Another machine's may be in use, until it is a day old."""
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (the cache's folders are large)
            if owner := _SCRATCH.fullmatch(name):
                import psutil  # slow to import, and rarely needed

                ended = owner["host"] == _host() and not psutil.pid_exists(int(owner["process"]))
                if ended or time.time() - (folder / name).stat().st_mtime > _ABANDONED_SECONDS:
                    _remove(folder / name)


def _host() -> str:
    return digest_of([socket.gethostname().encode()])[:8]


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _move_onto(source: Path, target: Path) -> None:
    """Windows replaces no folder, and no file while a reader or a virus scanner has it open."""
    if source.is_dir() and target.is_dir():
        target.rmdir()
    for wait in _WAITS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait)
    source.replace(target)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a table in which no text can be taken for a formula by a spreadsheet."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        # Quotes keep `a;=1+1` in one cell where spreadsheets split at semicolons.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def from_text(cell: str) -> str:
    """A cell as it was before `write_csv` guarded it."""
    return cell[1:] if _as_text(cell[1:]) == cell else cell


def _as_text(cell: str | float) -> str | float:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
