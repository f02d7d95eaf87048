"""Paths, digests, text encodings, and atomic writing: a file is either whole or absent."""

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

# The text encodings that are recognised. The list is short because a few accented letters are too
# little evidence to tell all encodings apart.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1251", "cp932", "gb18030", "cp949",
)  # fmt: skip
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")
# The pattern of the names that `scratch_name` gives, with any extension.
_SCRATCH_NAME = re.compile(r"\.geojax-(?P<host>[0-9a-f]{8})-(?P<process>\d+)-[0-9a-f]{16}(\.\w+)?")
# A scratch file of this age is removed, whichever machine or process wrote it.
_ABANDONED_SECONDS = 24 * 3600
# The waits between attempts to replace a file that another program holds open.
_RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def cache_folder() -> Path:
    """Return the cache's folder: `GEOJAX_CACHE` if that is set, or else the user's cache folder."""
    chosen = os.environ.get("GEOJAX_CACHE") or platformdirs.user_cache_dir("geojax")
    return Path(chosen).expanduser().absolute()


def decode(content: bytes, encodings: Sequence[str] = _ENCODINGS) -> str:
    """Decode bytes as text, detecting which of the `encodings` they were saved in."""
    import chardet  # slow to import, and most runs read no text

    found = chardet.detect(content, include_encodings=encodings, max_bytes=sys.maxsize)
    return content.decode(found["encoding"] or "utf-8")


def digest_of(parts: Iterable[bytes]) -> str:
    """Return one SHA-256 digest, in hexadecimal, of a sequence of byte strings.

    Each part is hashed separately, so moving bytes from one part to the next changes the result.
    """
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def real_path(path: PathLike) -> Path:
    """Return the absolute `path` with all links resolved.

    Unlike `Path.resolve`, this raises no error for a loop of links.
    """
    return Path(os.path.realpath(path))


def common_folder(paths: Iterable[Path]) -> Path:
    """Return the deepest folder that holds all the files at these `paths`."""
    return Path(os.path.commonpath({path.parent for path in paths}))


def check_new_folder(folder: Path) -> None:
    """Raise an error unless `folder` is absent or empty, and can be reached."""
    if folder.is_file() or any(folder.glob("*")):
        raise UsageError(f"{folder}: holds other files; choose a new or empty folder")
    check_reachable(folder)


def check_reachable(path: Path) -> None:
    """Raise an OSError if the way to `path` is blocked, as by a loop of links or by a file.

    The path itself need not exist. This reports a bad output path before any work is done.
    """
    with suppress(FileNotFoundError):
        path.stat()


@contextmanager
def errors_name_path(path: Path) -> Iterator[None]:
    """Make an OSError in the block name this `path`, and not a scratch file or a lock inside it."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write `path` atomically: yield a scratch path that replaces it only if the block succeeds.

    The block may write a file or a folder. If `path` is a link, its target is replaced. The new
    file takes the permissions and the group of the old one.
    """
    with errors_name_path(path):
        check_reachable(path)
        target = real_path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        clear_scratch(target.parent)
        scratch = target.with_name(scratch_name() + path.suffix)
        old = target.stat() if target.exists() else None
        try:
            if old and stat.S_ISREG(old.st_mode):  # keep a private file private while writing
                scratch.touch(stat.S_IMODE(old.st_mode) | stat.S_IWUSR)
            yield scratch
            if old:
                with suppress(
                    OSError, AttributeError
                ):  # it may be forbidden, or absent as on Windows
                    os.chown(scratch, -1, old.st_gid)
                scratch.chmod(stat.S_IMODE(old.st_mode))
            _replace(scratch, target)
        finally:
            _remove(scratch)


def scratch_name() -> str:
    """Return a unique hidden file name that holds the ids of this machine and this process.

    `clear_scratch` uses the ids to tell when the file has been abandoned.
    """
    return f".geojax-{_host_id()}-{os.getpid()}-{uuid.uuid4().hex[:16]}"


def clear_scratch(folder: Path) -> None:
    """Remove the scratch files that killed runs have left in a `folder`.

    One from another machine may still be in use, so it stays until it is a day old.
    """
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (the cache's folders are large)
            if owner := _SCRATCH_NAME.fullmatch(name):
                import psutil  # slow to import, and rarely needed

                ended = owner["host"] == _host_id() and not psutil.pid_exists(int(owner["process"]))
                if ended or time.time() - (folder / name).stat().st_mtime > _ABANDONED_SECONDS:
                    _remove(folder / name)


def _host_id() -> str:
    """Return eight hexadecimal digits that identify this machine."""
    return digest_of([socket.gethostname().encode()])[:8]


def _remove(path: Path) -> None:
    """Delete the file or folder at `path`, ignoring any failure."""
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _replace(source: Path, target: Path) -> None:
    """Rename `source` to `target`, replacing a file or an empty folder that is there.

    Windows cannot rename onto a folder, nor onto a file that a reader or a virus scanner has open.
    So the folder is removed first, and the rename is tried several times.
    """
    if source.is_dir() and target.is_dir():
        target.rmdir()
    for wait in _RETRY_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait)
    source.replace(target)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV file, escaping any text that a spreadsheet would take for a formula."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        # Quotes keep `a;=1+1` in one cell where spreadsheets split at semicolons.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)


def from_text(cell: str) -> str:
    """Return a CSV `cell` without the apostrophe that `write_csv` puts before a formula."""
    return cell[1:] if _escape_formula(cell[1:]) == cell else cell


def _escape_formula(cell: str | float) -> str | float:
    """Put an apostrophe before a `cell` that a spreadsheet would take for a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
