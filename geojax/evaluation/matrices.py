"""Score and write distance matrices, one row at a time so that none is held in memory.

A `.matrix` is N×N float32 by rows with no header, in the order of its label file.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Real

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import PathLike, check_reachable, replacing, write_csv
from geojax.data.records import Collection
from geojax.evaluation.queries import Indices, LabelledGallery, QueryDistances, score_queries
from geojax.evaluation.results import Retrieval
from geojax.learning.neighbours.ranking import Distances

# The type of the entries of a `.matrix`, and of any matrix that is written: little-endian float32.
_DTYPE = np.dtype("<f4")
# The suffixes of the files that a matrix can be written to.
_SUFFIXES = (".matrix", ".npy")


def score_matrix(
    matrix: Path | Real[np.ndarray, "..."],
    listed: Collection,
    part: str | None,
    list_length: int | None,
) -> Retrieval:
    """Score retrieval from a square matrix of distances, as `geojax.score` describes.

    Args:
        matrix: The matrix, or its file. It has a row for each member of `listed`, or else for each
            one that is scored.
        listed: The labels, in the order of the rows.
        part: The only part to score, or None for all.
        list_length: Adds SHREC's measures, of lists of this length.
    """
    name = f"{matrix}: " if isinstance(matrix, Path) else "the matrix "
    chosen = (listed.part(part) if part else listed).labelled()
    wanted = [m.label is not None and part in (None, m.split) for m in listed.members]
    try:
        table = _open_matrix(matrix) if isinstance(matrix, Path) else matrix
    except (OSError, ValueError, EOFError) as error:
        raise DataError(f"{name}{one_line(error)}") from error
    total, count = len(wanted), sum(wanted)
    if table.dtype.kind not in "fiu" or table.shape not in ((total, total), (count, count)):
        size = " × ".join(f"{length:,}" for length in table.shape)
        raise DataError(f"{name}holds {size} of {table.dtype}, and there are {count:,} labels")
    kept = np.flatnonzero(wanted) if len(table) == total else np.arange(len(table))

    def rows(indices: Indices) -> Iterator[Distances]:
        for index in kept[indices]:
            row = np.asarray(table[index, kept], np.float64)
            if np.isnan(row).any():
                raise DataError(f"{name}holds NaN in row {index + 1:,}")
            yield row

    all_rows = np.arange(len(kept))
    # A matrix of similarities is largest on its diagonal. Up to 100 rows are checked for that.
    sample = all_rows[:: -(-len(kept) // 100)]
    sampled_rows = zip(sample, rows(sample), strict=True)
    if all(np.inf > row[i] == row.max() > row.min() for i, row in sampled_rows):
        raise DataError(
            f"{name}is largest on its diagonal: negate similarities, or set a masked diagonal to 0"
        )
    distances = QueryDistances(chosen.members, LabelledGallery(chosen.members), all_rows, rows)
    scored = score_queries(distances, list_length)
    return Retrieval(None, (), chosen.notes + scored.notes, (), (scored,), distances, list_length)


def labels_beside(path: Path) -> Path:
    """Return the path of the label file that is written with the matrix at `path`."""
    return path.with_name(f"{path.name}.csv")


def check_matrix_output(path: Path, overwrite: bool) -> None:
    """Raise a `UsageError` if `path` has the wrong suffix, or writing would replace a file."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: a matrix must end in {' or '.join(_SUFFIXES)}")
    for file in (path, labels_beside(path)):
        check_reachable(file)
        if file.is_dir() or (file.exists() and not overwrite):
            raise UsageError(f"{file}: exists; choose another name, or pass --overwrite")


def write_matrix(result: Retrieval, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the distances between all shapes, and beside them `PATH.csv` with each row's label.

    Args:
        result: The result of `evaluate` for retrieval. Its first repeat is written.
        path: A `.matrix` or `.npy` file.
        overwrite: Whether existing files may be replaced.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.write_matrix(geojax.evaluate(shapes, "gm", task="retrieve"), "gm.npy")
        >>> geojax.score("gm.npy", "gm.npy.csv").micro.nn > 0.9
        True
    """
    path, distances = Path(path), result.distances
    check_matrix_output(path, overwrite)
    members = distances.gallery.members
    if distances.has_own_queries:
        raise UsageError("a matrix is square, so it cannot hold queries apart from the gallery")
    order = np.argsort([member.line for member in members], kind="stable")
    with replacing(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".npy":
            header = {"descr": _DTYPE.str, "fortran_order": False, "shape": (len(order),) * 2}
            np.lib.format.write_array_header_1_0(file, header)
        for row in distances.rows(order):
            file.write(row[order].astype(_DTYPE).tobytes())
    listed = ((members[i].shape, str(members[i].label), members[i].subclass or "") for i in order)
    with replacing(labels_beside(path)) as scratch:
        write_csv(scratch, ("path", "label", "subclass"), listed)


def _open_matrix(path: Path) -> Real[np.ndarray, "..."]:
    """Map a `.npy` file or a raw `.matrix` file into memory, read-only."""
    if path.suffix.lower() == ".npy":
        return np.lib.format.open_memmap(path, "r")
    size = path.stat().st_size
    side = round(np.sqrt(size / _DTYPE.itemsize))
    with path.open("rb") as file:
        if not file.read(4096).strip(b"0123456789.,;+-eE \t\r\n\xef\xbb\xbf"):
            raise ValueError("is empty or text: save the matrix as .npy, or as raw float32")
    if size != side**2 * _DTYPE.itemsize:
        raise ValueError(f"has {size:,} bytes, which is no square matrix of float32")
    return np.memmap(path, _DTYPE, "r", shape=(side, side))
