"""Reading which vertices of two shapes are known to correspond."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geojax._base.errors import DataError, ShapeError
from geojax._base.files import PathLike, decode
from geojax.correspondence.pairs.file_points import MatchedShape
from geojax.data.landmarks.files import read_landmarks
from geojax.data.landmarks.on_shapes import declared_space, on_shape
from geojax.data.landmarks.pairing import in_order_of
from geojax.geometry.correspondence.sampled import Indices, VertexPairs
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.loading import is_path

# Pairs of vertex numbers, a file of them, or a landmark file for each of the two shapes.
KnownPairs = np.ndarray | Sequence[Any] | PathLike


def known_pairs(
    given: KnownPairs, a: MatchedShape, b: MatchedShape
) -> tuple[VertexPairs, list[str]]:
    """Return the vertices of two files that are `given` as corresponding, checked against them.

    One column of numbers is a point map: row i is the partner of vertex i, or −1 for none.
    Notes on how any landmark files were read are returned too.
    """
    items: Any = [given] if is_path(given) else given
    name, notes = "the pairs", list[str]()
    if not 0 < len(items) <= 2 or not all(map(is_path, items)):
        numbers = _as_numbers(items, name)
    elif len(items) == 1:
        numbers, name = _read_numbers(Path(items[0])), str(items[0])
    else:
        numbers, notes = _from_two_files([*map(Path, items)], a, b)
        name = f"{items[0]} and {items[1]}"
    if numbers.shape[1] == 1 and len(numbers) == a.vertex_sites.total:
        numbers = np.column_stack([np.arange(len(numbers)), numbers])[numbers[:, 0] != -1]
    if numbers.shape[1] != 2 or not len(numbers):
        raise DataError(
            f"{name}: must have two vertex numbers in each row, or one row for each of the "
            f"{a.vertex_sites.total:,} vertices of {a.name}"
        )
    for column, shape in zip(numbers.T, (a, b), strict=True):
        if len(wrong := column[~np.isin(column, shape.vertex_sites.rows)]):
            raise DataError(
                f"{name}: {wrong[0]:,} is no vertex on the surface of {shape.name}, whose "
                f"vertices are numbered from 0 to {shape.vertex_sites.total - 1:,}"
            )
    return VertexPairs(*numbers.T), notes


def _as_numbers(rows: Any, name: str) -> np.ndarray:
    """Return `rows` of whole numbers, or of their text, as a matrix. `name` is for the error."""
    try:
        numbers = np.array(rows, float)
    except (TypeError, ValueError):
        raise DataError(f"{name}: must hold rows of equally many vertex numbers") from None
    if numbers.ndim > 2 or not numbers.size or not (np.abs(numbers) < 2**53).all():
        raise DataError(f"{name}: must hold rows of vertex numbers")
    if (numbers % 1 != 0).any():
        raise DataError(
            f"{name}: must hold whole numbers; give coordinates as a file for each shape"
        )
    return numbers.astype(np.int64).reshape(len(numbers), -1)


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file, or raise a `DataError` that names it."""
    try:
        return decode(read_bytes(path)).rstrip("\0\x1a\r\n").splitlines()
    except UnicodeError:
        raise DataError(f"{path}: is not a text file") from None
    except ShapeError as error:
        raise DataError(f"{path}: {error}") from error


def _read_numbers(path: Path) -> np.ndarray:
    """Read rows of whole numbers, passing over comments and a header."""
    separators = str.maketrans(',;"', "   ")
    lines = (line.partition("#")[0].translate(separators).split() for line in read_lines(path))
    rows = [cells for cells in lines if cells]
    has_header = bool(rows) and rows[0][0][0].isalpha()
    return _as_numbers(rows[has_header:], str(path))


def _from_two_files(
    paths: list[Path], a: MatchedShape, b: MatchedShape
) -> tuple[np.ndarray, list[str]]:
    """Return the pairs of vertices from a file for each shape, whose rows correspond, and notes."""
    notes: list[str] = []
    if all(path.suffix.lower() == ".vts" for path in paths):  # the benchmarks' form, from 1
        columns = [_read_numbers(path)[:, 0] - 1 for path in paths]
    else:
        first, second = map(read_landmarks, paths)
        (second, decision), columns = in_order_of(first, second), []
        notes += [f"{paths[1]}: was {decision}"] * bool(decision)
        for own, path, shape in zip((first, second), paths, (a, b), strict=True):
            placed = on_shape(own, str(path), shape.mesh, declared_space(shape.file))
            columns.append(_nearest_vertices(shape, placed.points))
            notes += placed.notes
    if len(columns[0]) != len(columns[1]):
        counts = f"{len(columns[0]):,} landmarks, and {paths[1]} has {len(columns[1]):,}"
        raise DataError(f"{paths[0]}: has {counts}")
    numbers = np.column_stack(columns)
    return numbers[(numbers != -1).all(axis=1)], notes


def _nearest_vertices(shape: MatchedShape, points: np.ndarray) -> Indices:
    """Return the file's vertex that is nearest to each of the `points`, or −1 for a missing one."""
    sites, is_placed = shape.vertex_sites, np.isfinite(points[:, 0])
    vertices = np.full(len(points), -1)
    vertices[is_placed] = sites.rows[KDTree(sites.points).query(points[is_placed])[1]]
    return vertices
