"""Exact rankings, a block of queries at a time so that no N×N matrix is ever held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float, Int, Real

from geojax._base.compiled import kernel

Metric = Literal["cityblock", "euclidean", "light-field"]
# A vector for each shape, or for each view of each shape.
Vectors = Float[np.ndarray, "_shapes *_views _features"]
Distances = Real[np.ndarray, " _gallery"]

_BLOCK_ENTRIES = 2**22
_CACHED_ENTRIES = 2**18
_ROUNDING = 16
_CANCELLED = 1e-6


def distances_between(
    queries: Vectors, gallery: Vectors, metric: Metric
) -> Float[np.ndarray, "queries gallery"]:
    """From each of the `queries` to each of the `gallery`.

    Sets of views are compared by `view_distances`, unless the `metric` says they are light fields.
    """
    if queries.ndim > 2 and metric == "light-field":
        from geojax.learning.neighbours.light_fields import (
            light_field_distances,
        )  # SciPy loads slowly

        return np.array([light_field_distances(query, gallery) for query in queries])
    if queries.ndim > 2:
        return np.array([view_distances(query, gallery) for query in queries])
    if metric == "cityblock" or len(queries) == 1:
        arrays = np.ascontiguousarray(queries), np.ascontiguousarray(gallery)
        return _direct(*arrays, metric == "euclidean")
    size = max(1, _BLOCK_ENTRIES // (4 * gallery.shape[1]))
    blocks = (gallery[start : start + size].astype(float) for start in range(0, len(gallery), size))
    return np.hstack([_euclidean(queries.astype(float), block) for block in blocks])


@kernel
def _direct(queries: np.ndarray, gallery: np.ndarray, euclidean: bool) -> np.ndarray:
    """SciPy's is not vectorised. Each shape of the gallery is loaded once for all the queries."""
    distances = np.empty((len(queries), len(gallery)))
    for shape in range(len(gallery)):
        for query in range(len(queries)):
            total = gallery.dtype.type(0)
            for feature in range(gallery.shape[1]):
                step = queries[query, feature] - gallery[shape, feature]
                total += step * step if euclidean else abs(step)
            distances[query, shape] = np.sqrt(total) if euclidean else total
    return distances


def _euclidean(queries: Vectors, gallery: Vectors) -> Float[np.ndarray, "queries gallery"]:
    """By a matrix product, rounded so that equal vectors tie, and copies are at zero."""
    lengths = np.add.outer(*(np.einsum("ij,ij->i", rows, rows) for rows in (queries, gallery)))
    squares = lengths - 2 * queries @ gallery.T
    for row, column in np.argwhere(squares < _CANCELLED * lengths):
        squares[row, column] = np.sum((queries[row] - gallery[column]) ** 2)
    return np.sqrt(squares).astype(np.float32).astype(float)


def squared_distances(rows: Vectors, others: Vectors) -> Float[np.ndarray, "rows others"]:
    """The squared Euclidean distance from each of the `rows` to each of the `others`."""
    rows, others = rows.astype(float), others.astype(float)
    lengths = np.add.outer(*(np.einsum("ij,ij->i", each, each) for each in (rows, others)))
    return (lengths - 2 * rows @ others.T).clip(min=0)


def view_distances(
    query: Float[np.ndarray, "views features"], gallery: Float[np.ndarray, "gallery _ features"]
) -> Float[np.ndarray, " gallery"]:
    """The mean distance from a view to the other shape's nearest, both ways (thesis, 1.36).

    >>> view_distances(np.array([[0.0], [4]]), np.array([[[0.0], [1]]])).round(6).tolist()
    [1.0]
    """
    size = max(1, _CACHED_ENTRIES // (len(query) * gallery.shape[1]))
    means, own = [], np.einsum("ij,ij->i", query, query)
    # Rounding would leave a copy of the query a little way off.
    own -= _ROUNDING * np.finfo(own.dtype).eps * own
    for start in range(0, len(gallery), size):
        others = gallery[start : start + size]
        squares = np.tensordot(others, -2 * query, (2, 1))
        squares += own
        squares += np.einsum("sij,sij->si", others, others)[..., None]
        there, back = (np.sqrt(squares.min(axis).clip(min=0)).mean(axis=1) for axis in (1, 2))
        means.append((there + back) / 2)
    return np.concatenate(means)


def distance_rows(queries: Vectors, gallery: Vectors, metric: Metric) -> Iterator[Distances]:
    """From each query in turn, to all of the gallery."""
    size = max(1, _BLOCK_ENTRIES // len(gallery))
    for start in range(0, len(queries), size):
        yield from distances_between(queries[start : start + size], gallery, metric)


def one_vector_each(vectors: Vectors) -> Float[np.ndarray, "shapes features"]:
    """The mean over the views, where each view has a vector."""
    return vectors if vectors.ndim == 2 else vectors.mean(axis=1)


def nearest_first(distances: Distances) -> Int[np.ndarray, " ranks"]:
    """Ties keep the gallery's order. NumPy vectorises its unstable sort only, so that runs twice.

    >>> nearest_first(np.array([2.0, 1, np.inf, 1, np.inf])).tolist()
    [1, 3, 0, 2, 4]
    """
    order = np.argsort(distances)
    rising = distances[order]
    levels = np.zeros(len(order), np.int64)
    np.cumsum(rising[1:] != rising[:-1], out=levels[1:])
    return np.sort(levels << 32 | order) & 0xFFFFFFFF


def distance_text(distance: float) -> str:
    """Three decimals, unless that would round to zero what is more than float32's rounding.

    >>> distance_text(1.23456), distance_text(0.0002), distance_text(1e-9)
    ('1.235', '2.0e-04', '0.000')
    """
    return f"{distance:.1e}" if 1e-6 < distance < 5e-4 else f"{distance:.3f}"


@dataclass(frozen=True)
class Ranking:
    """The shapes nearest to a query, nearest first.

    Attributes:
        query: The query's path, or its place such as `query 0` for a shape in memory.
        paths: The shapes that were found.
        distances: Their distances from the query.
        parts: From a search: for each, the name of the part of that file, or None for the whole.
        fits: False if even the first is a poor fit for these words, this picture or this scan.
        words: The words of the query, if it had any. `query` ends in them.
        tops: For each, the direction that is up, if the index knows. Else it is empty.
    """

    query: str
    paths: tuple[str, ...]
    distances: tuple[float, ...]
    parts: tuple[str | None, ...] = ()
    fits: bool = True
    words: str | None = None
    tops: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", self.parts or (None,) * len(self.paths))

    @property
    def query_shape(self) -> str:
        """The `query` without its words: empty if there was nothing else."""
        return self.query.removesuffix(self.words).removesuffix(" + ") if self.words else self.query

    @classmethod
    def of(
        cls, query: str, gallery: Sequence[str], distances: Distances, order: Int[np.ndarray, " _"]
    ) -> "Ranking":
        """From the `distances` to all of a `gallery`, and the `order` of those to keep."""
        return cls(query, tuple(gallery[i] for i in order), tuple(distances[order].tolist()))
