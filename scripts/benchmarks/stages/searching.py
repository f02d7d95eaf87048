"""Time a stored index of generated vectors, as wide as those of `fused`, against an exact
search.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np

import geojax
from geojax.descriptors import fingerprint
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.pipeline import PipelineState
from geojax.retrieval.gallery import Gallery
from geojax.retrieval.storage import write_index
from stages.timing import timed

_WIDTH = 256  # of a vector
_LATENT = 12  # the dimension of a class
_QUERIES = 100  # that are timed
# Above this size an exact neighbour graph takes too long, so the check uses the stored one.
_EXACT_GRAPH = 100_000


def embedding(count: int, seed: int) -> Embedding:
    """Generate `count` noisy vectors in a thousand overlapping classes of uneven size.

    Each class lies near a low-dimensional plane of its own.
    """
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    fall = np.arange(1, _WIDTH + 1) ** -0.5
    centres, shares = fixed.normal(size=(1000, _WIDTH)), fixed.lognormal(size=1000)
    rows = np.empty((count, _WIDTH), np.float32)
    labels = rng.choice(1000, count, p=shares / shares.sum())
    for label, centre in enumerate(centres):
        sheet, members = fixed.normal(size=(_LATENT, _WIDTH)) / _LATENT**0.5, labels == label
        spread = rng.normal(size=(members.sum(), _LATENT)) @ sheet
        drawn = (centre + 0.8 * spread + 0.3 * rng.normal(size=spread.shape)) * fall
        rows[members] = drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
    return Embedding(rows, rng.random((count, fingerprint.LENGTH), np.float32))


def search(counts: list[int]) -> Iterator[list[str]]:
    """Yield the costs of building, updating and querying an index of each of these `counts`."""
    yield [
        "Shapes",
        "Building, s",
        "Peak GB",
        "Adding 10, s",
        "Query, ms",
        f"Slowest of {_QUERIES}",
        "Peak GB",
        "Recall at 10",
        "Flat FAISS, ms",
    ]
    for count in counts:
        # Each step has a process of its own, so that its peak is its own.
        with (
            tempfile.TemporaryDirectory() as folder,
            multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
        ):
            built = pool.apply(_build, (Path(folder), count))
            asked, found = pool.apply(_ask, (Path(folder),))
            yield [f"{count:,}", *built, *asked, *pool.apply(_check, (Path(folder), found))]


def _build(folder: Path, count: int) -> list[str]:
    """Build and store an index of `count` vectors, and return the costs of that and of an
    update.
    """
    model = geojax.Model(
        geojax.make_method("fused"), PipelineState((), 0, None), (), {}, frozenset()
    )
    rows = embedding(count, 1)
    built = timed(lambda: Ranker.of(rows, model.pipeline.ranking, exact=False), 1)
    names, digests = [f"parts/{n}.stl" for n in range(count)], [f"{n:064}" for n in range(count)]
    write_index(
        geojax.Index(model, 0, Gallery(None, names, np.ones(count), built.result), digests), folder
    )
    more = Embedding(*map(np.vstack, zip(rows, embedding(10, 3), strict=True)))
    added = timed(lambda: built.result.updated(more, np.append(np.arange(count), [-1] * 10)), 1)
    return [f"{built.seconds:.1f}", built.peak, f"{added.seconds:.2f}"]


def _ask(folder: Path) -> tuple[list[str], list[np.ndarray]]:
    """Query the stored index, and return the times and the results."""

    def one(query: Embedding) -> tuple[float, np.ndarray]:
        start, members = time.perf_counter(), ranker.nearest(query, 10)[0]
        return 1000 * (time.perf_counter() - start), members

    ranker, queries = geojax.open_index(folder).gallery.ranker, embedding(_QUERIES, 2)
    one(ranker.gallery.select([0]))  # loads the compiled kernel
    run = timed(lambda: [one(queries.select([row])) for row in range(_QUERIES)], 1)
    times, found = zip(*run.result, strict=True)
    return [f"{np.median(times):.1f}", f"{max(times):.1f}", run.peak], list(found)


def _check(folder: Path, found: list[np.ndarray]) -> list[str]:
    """Return the recall of the results that were `found`, and the time of a flat FAISS search."""
    stored, queries = geojax.open_index(folder).gallery.ranker, embedding(_QUERIES, 2)
    exact = Ranker(stored.gallery, stored.settings, stored.graph, None)
    if stored.faiss_index and len(stored.gallery.vectors) <= _EXACT_GRAPH:
        exact = Ranker.of(stored.gallery, stored.settings)
    wanted = (np.argsort(row, kind="stable")[:10] for row in exact.rows(queries))
    recall = np.mean([np.isin(*pair) for pair in zip(found, wanted, strict=True)])
    flat = timed(lambda: faiss.knn(queries.vectors[:1], stored.gallery.vectors, 10))
    return [f"{recall:.3f}", f"{1000 * flat.seconds:.1f}"]
