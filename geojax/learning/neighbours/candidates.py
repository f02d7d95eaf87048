"""Nearest-neighbour search: exact by matrix products, or approximate through FAISS.

FAISS is imported only when a large gallery needs it.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax._base.arrays import squared_distances
from geojax._base.optional import require
from geojax._base.progress import progress

# From this many shapes on, an index's gallery is searched through FAISS. It is also the number of
# vectors that are handed to FAISS at once.
LARGE = 20_000

# The most distances that are held in memory at once.
_BATCH_ENTRIES = 2**24
# The number of vectors whose candidates are measured exactly at once.
_BATCH_ROWS = 1024
# The number of vectors for each cell on which k-means is trained. FAISS asks for at least 39.
_TRAINING_PER_CELL = 40
# The number of cells that a query searches. A FAISS index stores it, so a new value changes only
# new indexes. It trades time for recall.
_QUERY_PROBES = 64
# The number of cells that each vector searches when a neighbour graph is built.
_GRAPH_PROBES = 24
# The number of extra candidates that are measured exactly, in case rounding misordered them.
_EXTRA_CANDIDATES = 8
# A bound on the float32 error of a squared distance, as a share of the two squared lengths.
_ROUNDING = 1e-5

Vectors = Float[np.ndarray, "_shapes _features"]
Indices = Int[np.ndarray, " _indices"]
FaissIndex = Any


def build_faiss_index(vectors: Vectors) -> FaissIndex:
    """Build a FAISS index of the `vectors`: an inverted file of 2√n cells, with 8-bit codes."""
    cells = round(2 * len(vectors) ** 0.5)
    # FAISS vectorises only widths that its registers divide, so the width is padded to 16.
    index = _import_faiss().index_factory(-(-vectors.shape[1] // 16) * 16, f"IVF{cells},SQ8")
    index.nprobe = _QUERY_PROBES
    index.train(_pad(vectors[:: max(1, len(vectors) // (_TRAINING_PER_CELL * cells))], index))
    for start in range(0, len(vectors), LARGE):
        index.add(_pad(vectors[start : start + LARGE], index))
    return index


def update_faiss_index(index: FaissIndex, vectors: Vectors, old_rows: Indices) -> FaissIndex:
    """Return a copy of an `index` that holds these `vectors`, without training it again.

    `old_rows` has each vector's row in the old index, or −1 if it is new.
    """
    faiss, new_rows = _import_faiss(), np.full(index.ntotal, -1)
    index, added = faiss.clone_index(index), np.flatnonzero(old_rows < 0)
    new_rows[old_rows[old_rows >= 0]] = np.flatnonzero(old_rows >= 0)
    index.remove_ids(np.flatnonzero(new_rows < 0))
    for cell in range(index.nlist):
        if size := index.invlists.list_size(cell):
            ids = faiss.rev_swig_ptr(index.invlists.get_ids(cell), size)
            ids[:] = new_rows[ids]
    index.add_with_ids(_pad(vectors[added], index), added)
    return index


def write_faiss_index(index: FaissIndex, path: Path) -> None:
    """Store an `index` in the file at `path`."""
    _import_faiss().serialize_index(index).tofile(path)  # FAISS cannot open every name itself


def read_faiss_index(path: Path) -> FaissIndex:
    """Read the index that `write_faiss_index` stored at `path`."""
    index = _import_faiss().deserialize_index(np.fromfile(path, np.uint8))
    if index.nprobe == 1:  # indexes of formats 1 and 3 kept FAISS's default, and searched 64 cells
        index.nprobe = 64
    return index


def search_faiss_index(index: FaissIndex, query: Vectors, count: int) -> Indices:
    """Return the rows of about the `count` nearest vectors to one `query`, in rising order."""
    (found,) = index.search(_pad(query, index), count)[1]
    return np.sort(found[found >= 0])


def nearest_others(
    vectors: Vectors, count: int, index: FaissIndex | None, asked: Indices | None = None
) -> tuple[Int[np.ndarray, "rows count"], Float32[np.ndarray, "rows count"]]:
    """Return the indices of each vector's `count` nearest others, and their Euclidean distances.

    They are exact unless a FAISS `index` of the `vectors` is given. `asked` limits an exact search
    to the vectors at those indices. A neighbour that was not found has an infinite distance.
    """
    asked = np.arange(len(vectors)) if asked is None else asked
    size, wanted = len(asked), min(count + _EXTRA_CANDIDATES, len(vectors))
    indices, distances = np.empty((size, count), np.int32), np.empty((size, count), np.float32)
    near = _knn_by_cell(vectors, wanted, index) if index else _exact_knn(vectors, wanted, asked)
    for start in range(0, size, _BATCH_ROWS):
        rows = slice(start, start + _BATCH_ROWS)
        batch, found = vectors[asked[rows]], np.sort(near[rows])
        exact = np.transpose([_norms(vectors[column] - batch) for column in found.T])
        exact[(found < 0) | (found == asked[rows, None])] = np.inf
        order = np.argsort(exact, kind="stable")[:, :count]
        indices[rows] = np.take_along_axis(found, order, 1).clip(min=0)
        distances[rows] = np.take_along_axis(exact, order, 1)
    return indices, distances


def nearest_distance_bounds(vectors: Vectors, others: Vectors) -> Float[np.ndarray, " _shapes"]:
    """Return a lower bound on the distance from each of the `vectors` to the nearest of `others`.

    It falls short only by rounding. All the distances are held at once, so `others` must be few.
    """
    error = _ROUNDING * np.add.outer(np.vecdot(vectors, vectors), np.vecdot(others, others))
    return np.sqrt((squared_distances(vectors, others) - error).min(axis=1).clip(min=0))


def _import_faiss() -> Any:
    """Import FAISS, and on macOS limit it to one thread.

    There, its wheel and scikit-learn's each bring an OpenMP library. The second to start aborts
    the process unless duplicates are allowed, and two pools of threads can then crash.
    """
    if sys.platform != "darwin":
        return require("faiss")
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
    faiss = require("faiss")
    faiss.omp_set_num_threads(1)
    return faiss


def _exact_knn(vectors: Vectors, count: int, asked: Indices) -> Int[np.ndarray, "rows count"]:
    """Find the `count` nearest `vectors` to each of `vectors[asked]`, by brute force.

    Return their indices, with a row for each query. A row is not sorted by distance.
    """
    near, step = np.empty((len(asked), count), np.int32), max(1, _BATCH_ENTRIES // len(vectors))
    for start in range(0, len(asked), step):
        squares = squared_distances(vectors[asked[start : start + step]], vectors)
        near[start : start + step] = np.argpartition(squares, count - 1)[:, :count]
    return near


def _knn_by_cell(vectors: Vectors, count: int, index: FaissIndex) -> Int[np.ndarray, "rows count"]:
    """Return the indices of each vector's `count` approximate nearest neighbours.

    A row is padded with −1 if fewer are found.

    The search is batched by the cells of the inverted file. One matrix product compares a cell's
    members with all the vectors that probe it, which is faster than a FAISS search for each.
    """
    size, probes = len(vectors), min(_GRAPH_PROBES, index.nlist)
    batches = (_pad(vectors[start : start + LARGE], index) for start in range(0, size, LARGE))
    cells = np.concatenate([index.quantizer.assign(b, probes).astype(np.int32) for b in batches])
    by_cell = (_rows_by_value(table, index.nlist) for table in (cells[:, :1], cells))
    near, squares = np.full((size, count), -1, np.int32), np.full((size, count), np.inf, np.float32)
    with progress("Finding neighbours", index.nlist) as advance:
        for members, probing in zip(*by_cell, strict=True):
            step = max(1, _BATCH_ENTRIES // (8 * max(len(members), 512)))
            for rows in np.split(probing, range(step, len(probing), step)):
                new = squared_distances(vectors[rows], vectors[members])
                improves = new.min(axis=1, initial=np.inf) < squares[rows].max(axis=1)
                rows, merged = rows[improves], np.hstack([squares[rows[improves]], new[improves]])
                best = np.argpartition(merged, count - 1)[:, :count]
                known = np.take_along_axis(near[rows], best.clip(max=count - 1), 1)
                near[rows] = np.where(best < count, known, members[(best - count).clip(min=0)])
                squares[rows] = np.take_along_axis(merged, best, 1)
            advance(1)
    return near


def _rows_by_value(table: Int[np.ndarray, "rows columns"], count: int) -> list[np.ndarray]:
    """Return, for each value below `count`, the rows of the `table` that hold it."""
    ends = np.bincount(table.ravel(), minlength=count).cumsum()[:-1]
    return np.split(np.argsort(table, axis=None) // table.shape[1], ends)


def _norms(vectors: Vectors) -> Float[np.ndarray, " _shapes"]:
    """Return the Euclidean length of each vector, without a temporary array of squares."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _pad(vectors: Vectors, index: FaissIndex) -> Vectors:
    """Convert the `vectors` to float32, and pad them with zeros to the width of the `index`."""
    return np.pad(vectors.astype(np.float32), [(0, 0), (0, index.d - vectors.shape[1])])
