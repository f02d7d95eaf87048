"""Reading and writing a file of landmarks, in the format that its name tells."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path

from geojax._base.errors import DataError, ShapeError, UsageError, one_line
from geojax._base.files import PathLike, decode
from geojax._base.outputs import Output
from geojax.data.landmarks import slicer, tables, tps
from geojax.data.landmarks.records import Landmarks
from geojax.mesh.io.archives import read_bytes, status_of

# The parser of each ending. Of two files beside one shape, the earlier ending here is used.
_PARSERS: dict[str, Callable[[str], list[Landmarks]]] = {
    ".mrk.json": slicer.parse_markups,
    ".fcsv": slicer.parse_fcsv,
    ".tps": tps.parse_tps,
    ".csv": tables.parse_table,
}
ENDINGS = tuple(_PARSERS)  # the endings of landmark files
_MAX_BYTES = 2**30  # a larger file is refused unread


def ending_of(path: Path) -> str | None:
    """Return which of the `ENDINGS` a file's name has, in any letter case, or None."""
    return next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), None)


def landmark_stem(path: Path) -> str:
    """Return the name of a landmark file without its ending, which may have two parts."""
    return path.name[: len(path.name) - len(ending_of(path) or "")]


def file_beside(stem: Path) -> Path | None:
    """Return the landmark file whose name is this `stem` and one of the `ENDINGS`, if any."""
    paths = (Path(f"{stem}{spelt}") for ending in ENDINGS for spelt in (ending, ending.upper()))
    return next(filter(status_of, paths), None)


def read_specimens(path: Path) -> list[Landmarks]:
    """Read every specimen in a landmark file, or raise a `DataError` that names the file."""
    try:
        if not (ending := ending_of(path)):
            raise DataError(f"is no landmark file: those end in {', '.join(ENDINGS)}")
        if (status := status_of(path)) and status.size > _MAX_BYTES:
            raise DataError(f"is past the limit of {_MAX_BYTES:,} bytes")
        text = io.StringIO(decode(read_bytes(path)), newline=None).read()  # any ends of lines
        return _PARSERS[ending](text.rstrip("\0\x1a"))
    except DataError as error:
        raise type(error)(f"{path}: {error}") from error
    except (ShapeError, UnicodeError, csv.Error) as error:
        raise DataError(f"{path}: {one_line(error)}") from error


def read_landmarks(path: PathLike) -> Landmarks:
    """Read the landmarks of one specimen.

    Args:
        path: A `.mrk.json`, `.fcsv`, `.tps` or `.csv` file.

    Returns:
        The landmarks, with their coordinates as they stand in the file.

    Raises:
        DataError: The file cannot be read, or holds several specimens.

    Example:
        >>> import geojax, pathlib
        >>> _ = pathlib.Path("skull.csv").write_text("label,x,y,z\\nnasion,1,2,3\\n")
        >>> geojax.read_landmarks("skull.csv").labels
        ('nasion',)
    """
    first, *others = read_specimens(Path(path))
    if others:
        raise DataError(f"{path}: holds {1 + len(others):,} specimens, where one is needed")
    return first


def write_landmarks(landmarks: Landmarks, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the landmarks of one specimen, in the format that the file's name tells.

    Args:
        landmarks: What to write. The coordinates are multiplied by its `scale`.
        path: A `.mrk.json`, `.fcsv`, `.tps` or `.csv` file. TPS has no place for labels.
        overwrite: Allow a file that this function did not write to be replaced.

    Example:
        >>> import geojax, numpy as np
        >>> geojax.write_landmarks(geojax.Landmarks(np.eye(3), ("a", "b", "c")), "skull.mrk.json")
    """
    if not ending_of(path := Path(path)):
        raise UsageError(f"{path}: the output must end in {' or '.join(ENDINGS)}")
    output = Output(path, "landmarks", (path.suffix.lower(),), overwrite)
    write_with_remarks(output, landmarks, [""] * len(landmarks.points))


def write_with_remarks(output: Output, given: Landmarks, remarks: Sequence[str]) -> None:
    """Write landmarks to an `output`, each with a remark where the format has a place for one."""
    landmarks = Landmarks(given.points * given.scale, given.labels, given.space, name=given.name)
    with output.writing() as scratch:
        if (ending := ending_of(output.path)) == ".csv":
            tables.write_table(scratch, landmarks, remarks)
            return
        as_text = slicer.fcsv_text if ending == ".fcsv" else slicer.markups_text
        text = tps.tps_text([landmarks]) if ending == ".tps" else as_text(landmarks, remarks)
        scratch.write_text(text, "utf-8", "backslashreplace", newline="\n")
