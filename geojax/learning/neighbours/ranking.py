"""Exact distances and rankings, computed in batches so that no N × N matrix is ever held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float, Int, Real

from geojax._base.arrays import squared_distances
from geojax._base.compiled import kernel

Metric = Literal["cityblock", "euclidean", "light-field"]
# A vector for each shape, or for each view of each shape.
Vectors = Float[np.ndarray, "_shapes *_views _features"]
Distances = Real[np.ndarray, " _gallery"]

# The most distances that are held in memory at once.
_BLOCK_ENTRIES = 2**22
# The most distances between views that are computed at once, so that they fit a processor's cache.
_CACHED_ENTRIES = 2**18
# A bound on the rounding error of a squared distance between equal views, in units of the type's
# epsilon times their squared length.
_ROUNDING_ULPS = 16
# A squared distance below this share of the two squared lengths has lost too many digits to
# cancellation, and is computed again from the differences.
_CANCELLATION = 1e-6


def distances_between(
    queries: Vectors, gallery: Vectors, metric: Metric
) -> Float[np.ndarray, "queries gallery"]:
    """Return the distance from each of the `queries` to each shape of the `gallery`.

    Sets of views are compared by `view_distances`, unless the `metric` says they are light fields.
    """
    if queries.ndim > 2 and metric == "light-field":
        # It imports parts of SciPy that load slowly, and that no other search needs.
        from geojax.learning.neighbours.light_fields import light_field_distances

        return np.array([light_field_distances(query, gallery) for query in queries])
    if queries.ndim > 2:
        return np.array([view_distances(query, gallery) for query in queries])
    if metric == "cityblock" or len(queries) == 1:
        arrays = np.ascontiguousarray(queries), np.ascontiguousarray(gallery)
        return _direct_distances(*arrays, metric == "euclidean")
    size = max(1, _BLOCK_ENTRIES // (4 * gallery.shape[1]))
    blocks = (gallery[start : start + size].astype(float) for start in range(0, len(gallery), size))
    return np.hstack([_product_distances(queries.astype(float), block) for block in blocks])


@kernel
def _direct_distances(queries: np.ndarray, gallery: np.ndarray, euclidean: bool) -> np.ndarray:
    """Return all ℓ2 distances if `euclidean`, and else all ℓ1 distances, from the differences.

    Unlike SciPy's `cdist`, this loop is vectorised, and does not copy a float32 gallery to float64.
    """
    distances = np.empty((len(queries), len(gallery)))
    for shape in range(len(gallery)):
        for query in range(len(queries)):
            total = gallery.dtype.type(0)
            for feature in range(gallery.shape[1]):
                step = queries[query, feature] - gallery[shape, feature]
                total += step * step if euclidean else abs(step)
            distances[query, shape] = np.sqrt(total) if euclidean else total
    return distances


def _product_distances(queries: Vectors, gallery: Vectors) -> Float[np.ndarray, "queries gallery"]:
    """Return all Euclidean distances, by a matrix product.

    Small ones are computed again exactly, so that copies are at zero. All are rounded to float32,
    so that equal vectors tie.
    """
    lengths = np.add.outer(np.vecdot(queries, queries), np.vecdot(gallery, gallery))
    squares = squared_distances(queries, gallery)
    for row, column in np.argwhere(squares < _CANCELLATION * lengths):
        squares[row, column] = np.sum((queries[row] - gallery[column]) ** 2)
    return np.sqrt(squares).astype(np.float32).astype(float)


def view_distances(
    query: Float[np.ndarray, "views features"], gallery: Float[np.ndarray, "gallery _ features"]
) -> Float[np.ndarray, " gallery"]:
    """Return the distance from a set of views to each set in the `gallery` (thesis, 1.36).

    That is the mean distance from a view to the other shape's nearest view, averaged both ways.

    >>> view_distances(np.array([[0.0], [4]]), np.array([[[0.0], [1]]])).round(6).tolist()
    [1.0]
    """
    size, means = max(1, _CACHED_ENTRIES // (len(query) * gallery.shape[1])), []
    # Without this allowance, rounding would leave a copy of the query a little way off.
    rounding = _ROUNDING_ULPS * np.finfo(query.dtype).eps * np.vecdot(query, query)
    for start in range(0, len(gallery), size):
        others = gallery[start : start + size]
        squares = squared_distances(others.reshape(-1, query.shape[1]), query) - rounding
        squares = squares.reshape(len(others), -1, len(query))
        there, back = (np.sqrt(squares.min(axis).clip(min=0)).mean(axis=1) for axis in (1, 2))
        means.append((there + back) / 2)
    return np.concatenate(means)


def distance_rows(queries: Vectors, gallery: Vectors, metric: Metric) -> Iterator[Distances]:
    """Yield the distances from each of the `queries` to the whole `gallery`."""
    size = max(1, _BLOCK_ENTRIES // len(gallery))
    for start in range(0, len(queries), size):
        yield from distances_between(queries[start : start + size], gallery, metric)


def one_vector_each(vectors: Vectors) -> Float[np.ndarray, "shapes features"]:
    """Return one vector for each shape: the mean over its views, if each view has a vector."""
    return vectors if vectors.ndim == 2 else vectors.mean(axis=1)


def nearest_first(distances: Distances) -> Int[np.ndarray, " ranks"]:
    """Return the indices that sort the `distances`, with ties in their original order.

    It equals a stable `argsort`. NumPy vectorises only its unstable sort, and two of those are
    faster.

    >>> nearest_first(np.array([2.0, 1, np.inf, 1, np.inf])).tolist()
    [1, 3, 0, 2, 4]
    """
    order = np.argsort(distances)
    rising = distances[order]
    levels = np.zeros(len(order), np.int64)
    np.cumsum(rising[1:] != rising[:-1], out=levels[1:])
    return np.sort(levels << 32 | order) & 0xFFFFFFFF


def distance_text(distance: float) -> str:
    """Format a distance with three decimals, or in scientific notation if those would be zeros.

    A distance that is no more than float32's rounding is shown as zero.

    >>> distance_text(1.23456), distance_text(0.0002), distance_text(1e-9)
    ('1.235', '2.0e-04', '0.000')
    """
    return f"{distance:.1e}" if 1e-6 < distance < 5e-4 else f"{distance:.3f}"


def dimensions_text(sides: Sequence[float]) -> str:
    """Format the `sides` of a box in millimetres, with four significant digits of the longest.

    >>> dimensions_text([120.04, 20, 2.46]), dimensions_text([21500.3, 80, 1e-9])
    ('120 × 20 × 2.5 mm', '21500 × 80 × 0 mm')
    """
    decimals = max(3 - int(np.floor(np.log10(max(sides)))), 0)
    return " × ".join(np.format_float_positional(s, decimals, trim="-") for s in sides) + " mm"


@dataclass(frozen=True)
class Ranking:
    """The shapes nearest to a query, nearest first.

    Attributes:
        query: The query's path, or its position, such as `query 0` for a shape in memory.
        paths: The shapes that were found.
        distances: Their distances from the query.
        parts: For each result of a search, the name of the part of its file, or None for all of it.
        fits: False if even the first result fits the query poorly.
        words: The words of the query, if it had any. `query` ends in them.
        tops: The up axis of each result, if the index knows them. Otherwise it is empty.
        dimensions: The length, width and height of each result in millimetres, likewise.
    """

    query: str
    paths: tuple[str, ...]
    distances: tuple[float, ...]
    parts: tuple[str | None, ...] = ()
    fits: bool = True
    words: str | None = None
    tops: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    dimensions: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", self.parts or (None,) * len(self.paths))

    @property
    def query_shape(self) -> str:
        """The `query` without its words, which is empty if it had only words."""
        return self.query.removesuffix(self.words).removesuffix(" + ") if self.words else self.query

    def dimensions_text(self, rank: int) -> str:
        """Return the dimensions of the result at this `rank`, from 0, or "" if they are unknown."""
        return dimensions_text(self.dimensions[rank]) if self.dimensions else ""

    @classmethod
    def of(
        cls, query: str, gallery: Sequence[str], distances: Distances, order: Int[np.ndarray, " _"]
    ) -> "Ranking":
        """Build the ranking of a `query` from its `distances` to all shapes of a `gallery`.

        `order` has the indices of the shapes to keep, nearest first.
        """
        return cls(query, tuple(gallery[i] for i in order), tuple(distances[order].tolist()))
