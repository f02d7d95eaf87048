"""The public functions for finding things: index, duplicates and cluster."""

from pathlib import Path

import numpy as np

from geojax.data.collection import Data, Labels, open_collection
from geojax.data.workers import Jobs
from geojax.errors import UsageError, check_count, refuse_with_model
from geojax.files import PathLike
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model, method_inputs
from geojax.methods.registry import DEFAULT_METHOD, make_method
from geojax.methods.storage import opened
from geojax.search.clusters import Clustering, find_clusters
from geojax.search.duplicates import Duplicates, find_duplicates
from geojax.search.index import Index
from geojax.search.storage import is_index, open_index, updating, write_index
from geojax.search.updating import updated
from geojax.settings import Changes, configure, flatten, leaves
from geojax.training.run import Run


def index(
    data: Data,
    method: str | None = None,
    *,
    out: PathLike,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: Changes = None,
    overwrite: bool = False,
    seed: int | None = None,
    jobs: Jobs = None,
) -> Index:
    """Make an index in the folder `out`, or bring the one that is there up to date.

    An update keeps the index's own method, settings and seed. `overwrite` starts afresh.
    """
    if model is not None:
        refuse_with_model(method=method, settings=settings or None)
    recipe: Method | Model | None = None if model is None else opened(model)
    if method is not None:
        recipe = make_method(method, settings)
    collection, folder = open_collection(data, labels), Path(out)
    with updating(folder, overwrite):
        old = open_index(folder) if is_index(folder) and not overwrite else None
        if old is not None:
            recipe = _own_recipe(old, recipe, settings, seed, folder)
            seed = old.seed
        recipe = recipe or make_method(DEFAULT_METHOD, settings)
        new = updated(old, collection, recipe, Run(seed or 0).seed, jobs)
        if old is None or _state(new) != _state(old):
            write_index(new, folder)
    return new


def duplicates(
    data: Data,
    *,
    labels: Labels = None,
    mirrored: bool = True,
    size_within: float | None = None,
    tolerance: float = 1.0,
    jobs: Jobs = None,
) -> Duplicates:
    """Groups of the same shape, however it was moved, scaled, mirrored or remeshed.

    `mirrored=False` keeps left and right parts apart, and `size_within` those whose sizes differ by
    more than that factor. `tolerance` multiplies the distances that are allowed.
    """
    return find_duplicates(open_collection(data, labels), mirrored, size_within, tolerance, jobs)


def cluster(
    data: Data,
    method: str | None = None,
    *,
    k: int | None = None,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: Changes = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Clustering:
    """Sort shapes into `k` clusters, or into as many as suit them. Labels are only for scoring."""
    check_count("k", k)
    collection, run = open_collection(data, labels), Run(seed)
    if model is None:
        chosen = make_method(method or DEFAULT_METHOD, settings)
        found = method_inputs(chosen, collection, jobs)
        model = fit_model(chosen, found, None, run)
    else:
        refuse_with_model(method=method, settings=settings or None)
        model = opened(model)
        found = model.inputs_of(collection, jobs)
        found.require_some()
    if model.classes and any(map(model.has_seen, found.digests)):
        found = found.noting("no ARI or NMI: the model has learned the labels of these shapes")
        collection = collection.unlabelled()
    embedded = found.holding(model.method.embed(model.fitted, found.descriptors))
    return find_clusters(collection, embedded, k, run.stage("clusters").seed)


def _state(held: Index) -> tuple[object, ...]:
    return held.ranker, held.root, held.names, held.seed, flatten(held.model.method)


def _own_recipe(
    old: Index, asked: Method | Model | None, settings: Changes, seed: int | None, folder: Path
) -> Method | Model:
    """What the index was made with, if nothing else is asked for."""
    own = old.model.method
    if isinstance(asked, Model):
        arrays = dict(leaves(asked.fitted)), dict(leaves(old.model.fitted))
        same = asked.method == own and arrays[0].keys() == arrays[1].keys()
        same = same and all(np.array_equal(arrays[0][name], arrays[1][name]) for name in arrays[0])
    else:
        same = (asked is None or asked.name == own.name) and configure(own, settings or {}) == own
    if not same or (old.seed is not None and seed not in (None, old.seed)):
        raise UsageError(
            f"{folder}: was made with another method, model, setting or seed ({own.name}); "
            "leave those out to update it, or pass --overwrite"
        )
    return (
        old.model
        if old.seed is None or isinstance(asked, Model)
        else configure(own, settings or {})
    )
