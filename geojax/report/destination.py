"""Where a page may be written: over an earlier page, and over nothing else."""

from pathlib import Path

from geojax.errors import UsageError

MARK = '<meta name="generator" content="geojax">'


def check_report(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path}: a report must end in .html")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path}: is not a file")
    if path.exists() and not overwrite:
        with path.open("rb") as file:
            start = file.read(256)
        if start and MARK.encode() not in start:
            raise UsageError(f"{path}: holds something else; choose another, or pass --overwrite")
