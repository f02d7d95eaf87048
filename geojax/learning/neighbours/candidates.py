"""Candidates for the nearest vectors: by matrix products, or through FAISS in a large gallery."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax._base.progress import progress

LARGE = 20_000

_BLOCK_ENTRIES = 2**24
_TRAINED_PER_CELL = 40
_CELLS_FOR_QUERIES, _CELLS_FOR_GRAPHS = 64, 24
_SPARE = 8
_ROUNDING = 1e-5
_ROWS_AT_ONCE = 1024

Vectors = Float[np.ndarray, "_shapes _features"]
Places = Int[np.ndarray, " _places"]
FaissIndex = Any


def build_faiss_index(vectors: Vectors) -> FaissIndex:
    """An index of the `vectors`: an inverted file of 2√n cells, with a byte for each number."""
    cells = round(2 * len(vectors) ** 0.5)
    # FAISS vectorises only widths that its registers divide.
    index = _faiss().index_factory(-(-vectors.shape[1] // 16) * 16, f"IVF{cells},SQ8")
    index.train(_padded(vectors[:: max(1, len(vectors) // (_TRAINED_PER_CELL * cells))], index))
    for start in range(0, len(vectors), LARGE):
        index.add(_padded(vectors[start : start + LARGE], index))
    return index


def updated_faiss_index(index: FaissIndex, vectors: Vectors, before: Places) -> FaissIndex:
    """A copy of an `index` for these `vectors`, with each one's place in it `before`, or −1."""
    faiss, now = _faiss(), np.full(index.ntotal, -1)
    index, added = faiss.clone_index(index), np.flatnonzero(before < 0)
    now[before[before >= 0]] = np.flatnonzero(before >= 0)
    index.remove_ids(np.flatnonzero(now < 0))
    for cell in range(index.nlist):
        if size := index.invlists.list_size(cell):
            places = faiss.rev_swig_ptr(index.invlists.get_ids(cell), size)
            places[:] = now[places]
    index.add_with_ids(_padded(vectors[added], index), added)
    return index


def write_faiss_index(index: FaissIndex, path: Path) -> None:
    """Store an `index` in the file at `path`."""
    faiss = _faiss()
    faiss.serialize_index(index).tofile(path)  # FAISS cannot open every name that Python can


def read_faiss_index(path: Path) -> FaissIndex:
    """The index that `write_faiss_index` stored at `path`."""
    faiss = _faiss()
    return faiss.deserialize_index(np.fromfile(path, np.uint8))


def candidates(index: FaissIndex, queries: Vectors, count: int) -> Int[np.ndarray, "queries count"]:
    """The places of about the `count` nearest to each query, and then -1 if too few are found."""
    faiss = _faiss()
    reach = faiss.SearchParametersIVF()
    reach.nprobe = _CELLS_FOR_QUERIES
    return index.search(_padded(queries, index), count, params=reach)[1]


def nearest_others(
    vectors: Vectors, count: int, index: FaissIndex | None, asked: Places | None = None
) -> tuple[Int[np.ndarray, "rows count"], Float32[np.ndarray, "rows count"]]:
    """The places of each vector's `count` nearest others, and their Euclidean distances.

    They are exact unless a FAISS `index` of the `vectors` is given. `asked` limits an exact search
    to the vectors at those places.
    """
    asked = np.arange(len(vectors)) if asked is None else asked
    size, wanted = len(asked), min(count + _SPARE, len(vectors))
    places, distances = np.empty((size, count), np.int32), np.empty((size, count), np.float32)
    near = _by_cells(vectors, wanted, index) if index else _by_products(vectors, wanted, asked)
    for start in range(0, size, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        block, found = vectors[asked[rows]], np.sort(near[rows])
        gaps = np.transpose([_lengths(vectors[column] - block) for column in found.T])
        gaps[(found < 0) | (found == asked[rows, None])] = np.inf
        order = np.argsort(gaps, kind="stable")[:, :count]
        places[rows] = np.take_along_axis(found, order, 1).clip(min=0)
        distances[rows] = np.take_along_axis(gaps, order, 1)
    return places, distances


def nearest_distances(vectors: Vectors, others: Vectors) -> Float[np.ndarray, " _shapes"]:
    """From each of the `vectors` to the nearest of a few `others`, rounded down."""
    own, theirs = (np.einsum("ij,ij->i", rows, rows) for rows in (vectors, others))
    squares = (1 - _ROUNDING) * (own[:, None] + theirs) - 2 * (vectors @ others.T)
    return np.sqrt(squares.min(axis=1).clip(min=0))


def _faiss() -> Any:
    """On macOS, its wheel and scikit-learn's each bring an OpenMP library.

    The second to start aborts the process unless both are allowed, and two pools of threads can
    then crash. So FAISS keeps to one thread there.
    """
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
    import faiss

    if sys.platform == "darwin":
        faiss.omp_set_num_threads(1)
    return faiss


def _by_products(vectors: Vectors, count: int, asked: Places) -> Int[np.ndarray, "rows count"]:
    near, step = np.empty((len(asked), count), np.int32), max(1, _BLOCK_ENTRIES // len(vectors))
    halves = np.einsum("ij,ij->i", vectors, vectors) / 2
    for start in range(0, len(asked), step):
        farness = halves - vectors[asked[start : start + step]] @ vectors.T
        near[start : start + step] = np.argpartition(farness, count - 1)[:, :count]
    return near


def _by_cells(vectors: Vectors, count: int, index: FaissIndex) -> Int[np.ndarray, "shapes count"]:
    """A cell meets all who ask for it in one matrix product, which beats a search for each."""
    size, probes = len(vectors), min(_CELLS_FOR_GRAPHS, index.nlist)
    blocks = (_padded(vectors[start : start + LARGE], index) for start in range(0, size, LARGE))
    cells = np.concatenate([index.quantizer.assign(b, probes).astype(np.int32) for b in blocks])
    members, askers = (_by_value(table, index.nlist) for table in (cells[:, :1], cells))
    near, squares = np.full((size, count), -1, np.int32), np.full((size, count), np.inf, np.float32)
    own = np.einsum("ij,ij->i", vectors, vectors)
    with progress("Finding neighbours", index.nlist) as advance:
        for held, asking in zip(members, askers, strict=True):
            doubled = -2 * vectors[held].T
            step = max(1, _BLOCK_ENTRIES // (8 * max(len(held), 512)))
            for rows in np.split(asking, range(step, len(asking), step)):
                farness = vectors[rows] @ doubled + own[held]
                gains = farness.min(axis=1, initial=np.inf) < squares[rows].max(axis=1)
                rows, farness = rows[gains], np.hstack([squares[rows[gains]], farness[gains]])
                best = np.argpartition(farness, count - 1)[:, :count]
                before = np.take_along_axis(near[rows], best.clip(max=count - 1), 1)
                near[rows] = np.where(best < count, before, held[(best - count).clip(min=0)])
                squares[rows] = np.take_along_axis(farness, best, 1)
            advance(1)
    return near


def _by_value(table: Int[np.ndarray, "rows columns"], values: int) -> list[np.ndarray]:
    """For each value, the rows that hold it."""
    ends = np.bincount(table.ravel(), minlength=values).cumsum()[:-1]
    return np.split(np.argsort(table, axis=None) // table.shape[1], ends)


def _lengths(vectors: Vectors) -> Float[np.ndarray, " _shapes"]:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _padded(vectors: Vectors, index: FaissIndex) -> Vectors:
    return np.pad(vectors.astype(np.float32), [(0, 0), (0, index.d - vectors.shape[1])])
