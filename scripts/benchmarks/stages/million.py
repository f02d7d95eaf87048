"""Estimate what a million shapes need, from what one costs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from geojax._base.files import cache_folder
from geojax._base.settings import leaves
from geojax.data.collection import gather
from geojax.data.records import Member
from geojax.evaluation.queries import LabelledGallery, QueryDistances, score_queries
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.building import make_method
from geojax.methods.contract import Method
from geojax.methods.models.inputs import extract_inputs
from stages.searching import embedding
from stages.shapes import describe_anew
from stages.timing import timed

_MILLION = 10**6  # the size of the collection that is estimated
_GALLERY = 20_000  # the size of the one on which scoring is timed
_QUERIES = 500  # that are timed


def million(path: Path) -> Iterator[list[str]]:
    """Yield the estimated time, cache and memory for `deepgm` and `fused`."""
    yield [
        "Method",
        "Describing, core hours",
        "The cache, GB",
        "Inputs held while fitting, GB",
        "Evaluating all, core hours",
    ]
    deepgm, fused = make_method("deepgm"), make_method("fused")
    codes = np.random.default_rng(0).random((_GALLERY, deepgm.retrieval_layers[-1]), np.float32)
    for method, embedded in ((deepgm, Embedding(codes)), (fused, embedding(_GALLERY, 1))):
        for entry in _entries():
            entry.unlink()
        seconds = timed(partial(describe_anew, path, method.name)).seconds
        stored = sum(entry.stat().st_size for entry in _entries())
        inputs = extract_inputs(method, gather(path), 1, supervised=False).descriptors
        held = sum(array.nbytes for _, array in leaves({"all": inputs.values}))
        hours = seconds * _MILLION / 3600, _seconds_a_pair(method, embedded) * _MILLION**2 / 3600
        sizes = (f"{size * _MILLION / 1e9:.1f}" for size in (stored, held))
        yield [f"`{method.name}`", f"{hours[0]:.0f}", *sizes, f"{hours[1]:.0f}"]


def _entries() -> list[Path]:
    """Return the files of all cache entries. The benchmark has a scratch cache of its own."""
    return list(cache_folder().glob("descriptors/*/*.zip"))


def _seconds_a_pair(method: Method, embedded: Embedding) -> float:
    """Return the time that scoring takes for each pair of a query and a gallery shape."""
    members = [Member(str(number), str(number % 55)) for number in range(_GALLERY)]
    ranker = Ranker.of(embedded, method.pipeline(supervised=False).ranking, exact=False)
    distances = QueryDistances(
        members[:_QUERIES],
        LabelledGallery(members),
        np.arange(_QUERIES),
        lambda i: ranker.rows(embedded.select(i)),
    )
    return timed(partial(score_queries, distances, 1000), 2).seconds / _QUERIES / _GALLERY
