"""Reading text, and writing files that are either whole or absent."""

import csv
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import platformdirs

from geojax.errors import UsageError

PathLike = str | os.PathLike[str]

_FORMULA_STARTS = ("=", "+", "-", "@")


def cache_folder() -> Path:
    """Where descriptors and downloads are kept: `GEOJAX_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("GEOJAX_CACHE") or platformdirs.user_cache_dir("geojax")
    return Path(chosen).expanduser().absolute()


def decode(content: bytes, encodings: list[str] | None = None) -> str:
    """Bytes as text, in whichever encoding they were saved, or in the likeliest of `encodings`."""
    # Left to guess, the library takes unusual names in sound UTF-8 for another encoding.
    if b"\0" not in content and content.decode(errors="ignore").encode() == content:
        return content.decode("utf-8-sig")
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings).best()
    if match is None:
        raise ValueError("the content is not text in a known encoding: save it as UTF-8")
    return str(match)


def digest_of(parts: Iterable[bytes]) -> str:
    """Each part is hashed apart, so that moving bytes from one to the next changes the result."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def check_new_folder(folder: Path) -> None:
    if folder.is_file() or any(folder.glob("*")):
        raise UsageError(f"{folder}: holds other files; choose a new or empty folder")


def check_replaceable(path: Path, marks: Sequence[bytes], within: int, overwrite: bool) -> None:
    """An output may replace an earlier one of its kind, with a mark `within` its first bytes."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path}: is not a file")
    if path.exists() and not overwrite:
        with path.open("rb") as file:
            start = file.read(within)
        if start and not any(mark in start for mark in marks):
            raise UsageError(f"{path}: holds something else; choose another, or pass --overwrite")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path for a file or folder that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a table in which no text can be taken for a formula by a spreadsheet."""
    with (
        replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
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
