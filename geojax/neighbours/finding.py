"""Candidates for the nearest vectors: by matrix products, or through FAISS in a large gallery."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax.progress import progress

LARGE = 20_000

_BLOCK_ENTRIES = 2**24
_TRAINED_PER_CELL = 40
_CELLS_FOR_QUERIES, _CELLS_FOR_GRAPHS = 64, 16
_SPARE = 8
_ROWS_AT_ONCE = 1024

Vectors = Float[np.ndarray, "_shapes _features"]
Places = Int[np.ndarray, " _places"]
Finder = Any  # a FAISS index


def build_finder(vectors: Vectors) -> Finder:
    """An inverted file of 2√n cells, with a byte for each number."""
    import faiss

    cells = round(2 * len(vectors) ** 0.5)
    finder = faiss.index_factory(vectors.shape[1], f"IVF{cells},SQ8")
    finder.train(_single(vectors[:: max(1, len(vectors) // (_TRAINED_PER_CELL * cells))]))
    for start in range(0, len(vectors), LARGE):
        finder.add(_single(vectors[start : start + LARGE]))
    return finder


def write_finder(finder: Finder, path: Path) -> None:
    import faiss

    faiss.serialize_index(finder).tofile(path)  # FAISS cannot open every name that Python can


def read_finder(path: Path) -> Finder:
    import faiss

    return faiss.deserialize_index(np.fromfile(path, np.uint8))


def candidates(
    finder: Finder, queries: Vectors, count: int, cells: int = _CELLS_FOR_QUERIES
) -> Int[np.ndarray, "queries count"]:
    """Nearest first, and then -1 if the cells that were searched hold too few."""
    import faiss

    reach = faiss.SearchParametersIVF()
    reach.nprobe = cells
    return finder.search(_single(queries), count, params=reach)[1]


def nearest_others(
    vectors: Vectors, count: int, finder: Finder | None
) -> tuple[Int[np.ndarray, "shapes count"], Float32[np.ndarray, "shapes count"]]:
    """Each vector's nearest others and their Euclidean distances, nearest first."""
    size, wanted = len(vectors), min(count + _SPARE, len(vectors))
    places, distances = np.empty((size, count), np.int32), np.empty((size, count), np.float32)
    step = _ROWS_AT_ONCE if finder else min(_ROWS_AT_ONCE, max(1, _BLOCK_ENTRIES // size))
    halves = np.einsum("ij,ij->i", vectors, vectors) / 2
    with progress("Finding neighbours", size) as advance:
        for start in range(0, size, step):
            block = vectors[start : start + step]
            if finder:
                found = np.sort(candidates(finder, block, wanted, _CELLS_FOR_GRAPHS))
            else:
                found = np.sort(np.argpartition(halves - block @ vectors.T, wanted - 1)[:, :wanted])
            gaps = np.transpose([_lengths(vectors[column] - block) for column in found.T])
            gaps[(found < 0) | (found == np.arange(start, start + len(block))[:, None])] = np.inf
            order = np.argsort(gaps, kind="stable")[:, :count]
            places[start : start + step] = np.take_along_axis(found, order, 1).clip(min=0)
            distances[start : start + step] = np.take_along_axis(gaps, order, 1)
            advance(len(block))
    return places, distances


def _lengths(vectors: Vectors) -> Float[np.ndarray, " _shapes"]:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _single(vectors: Vectors) -> Vectors:
    return np.ascontiguousarray(vectors, np.float32)
