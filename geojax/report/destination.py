"""Where a page may be written: over an earlier page, and over nothing else."""

from pathlib import Path

from geojax.errors import UsageError
from geojax.files import check_replaceable

MARK = '<meta name="generator" content="geojax">'


def check_report(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path}: a report must end in .html")
    check_replaceable(path, [MARK.encode()], 256, overwrite)
