"""The public functions for finding things: index, duplicates and cluster."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from geojax.copies.duplicates import find_duplicates
from geojax.copies.results import Duplicates
from geojax.datasets.collection import Data, Labels, open_collection
from geojax.datasets.records import Collection
from geojax.errors import DataError, UsageError, check_count, refuse_with_model
from geojax.extraction.workers import Jobs
from geojax.files import PathLike, real_path
from geojax.mesh.loading import Loading, is_path
from geojax.mesh.units import Unit
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model, method_inputs
from geojax.methods.registry import DEFAULT_METHOD, make_method
from geojax.methods.soups import decide_soups
from geojax.methods.storage import opened
from geojax.search.changes import Prune
from geojax.search.clusters import Clustering, find_clusters
from geojax.search.index import Index
from geojax.search.storage import is_index, open_index, updating, write_index
from geojax.search.updating import updated
from geojax.settings import Changes, configure, flatten, leaves, unused_notes
from geojax.training.run import Run


def index(
    data: Data,
    method: str | None = None,
    *,
    out: PathLike,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: Changes = None,
    units: Unit | None = None,
    overwrite: bool = False,
    prune: Prune = False,
    seed: int | None = None,
    jobs: Jobs = None,
) -> Index:
    """Make an index in the folder `out`, or bring the one that is there up to date.

    An update keeps the index's own method, settings, units, seed and label file, and the shapes
    that are out of reach. It stops if half of the shapes are gone. `prune=True` drops both sorts;
    a function in its place is asked about the second. `overwrite` starts afresh.
    """
    if model is not None:
        refuse_with_model(method=method, settings=settings or None)
    recipe: Method | Model | None = None if model is None else opened(model, units)
    if method is not None:
        recipe = make_method(method, settings).in_units(units)
    folder, source = Path(out), Path(data) if is_path(data) else None
    collection = open_collection(data, labels)
    with updating(folder, overwrite):
        old = open_index(folder) if is_index(folder) and not overwrite else None
        if old is not None:
            recipe = _own_recipe(old, recipe, settings, units, seed, folder)
            seed = old.seed
        if old and old.labels and source and labels is None:
            labels, collection = old.labels, _selected(source, old.labels)
        recipe = recipe or make_method(DEFAULT_METHOD, settings).in_units(units)
        new = updated(old, collection, source, recipe, Run(seed or 0).seed, prune, jobs)
        notes = unused_notes(new.model.method, settings, "without labels") if settings else ()
        label_file = real_path(labels) if is_path(labels) else None
        new = replace(new, labels=label_file, notes=notes + new.notes)
        if old is None or _state(new) != _state(old):
            write_index(new, folder)
    return new


def duplicates(
    data: Data,
    *,
    labels: Labels = None,
    mirrored: bool = False,
    size_within: float | None = None,
    tolerance: float = 1.0,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Duplicates:
    """The `groups` of files with the same surface, size and hand, and the `related` pairs.

    `mirrored` lets mirror images into groups, and `size_within` sizes that differ by up to that
    factor. `tolerance` multiplies the distances that are allowed. `units` is the unit of the
    files that declare none.
    """
    collection = open_collection(data, labels)
    return find_duplicates(collection, Loading(units), mirrored, size_within, tolerance, jobs)


def cluster(
    data: Data,
    method: str | None = None,
    *,
    k: int | None = None,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: Changes = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Clustering:
    """Sort shapes into `k` clusters, or into as many as suit them. Labels are only for scoring."""
    check_count("k", k)
    collection, run = open_collection(data, labels), Run(seed)
    if model is None:
        chosen = make_method(method or DEFAULT_METHOD, settings).in_units(units)
        collection = collection.noting(*unused_notes(chosen, settings, "without labels"))
        chosen = decide_soups(chosen, collection, jobs)
        found = method_inputs(chosen, collection, jobs)
        model = fit_model(chosen, found, None, run)
    else:
        refuse_with_model(method=method, settings=settings or None)
        model = opened(model, units)
        found = model.inputs_of(collection, jobs)
        found.require_some()
    if model.classes and any(map(model.has_seen, found.digests)):
        found = found.noting("no ARI or NMI: the model has learned the labels of these shapes")
        collection = collection.unlabelled()
    embedded = found.holding(model.method.embed(model.fitted, found.descriptors))
    return find_clusters(collection, embedded, k, run.stage("clusters").seed)


def _state(held: Index) -> tuple[object, ...]:
    places = held.root, held.names, held.labels, held.mounts
    return held.ranker, places, held.seed, flatten(held.model.method)


def _selected(source: Path, label_file: Path) -> Collection:
    if not label_file.is_file():
        raise DataError(
            f"{label_file}: selects this index's shapes, and is no longer there: "
            "pass --labels with its new place, or --overwrite to index all"
        )
    return open_collection(source, label_file).noting(f"selected by {label_file}, as before")


def _own_recipe(
    old: Index,
    asked: Method | Model | None,
    settings: Changes,
    units: Unit | None,
    seed: int | None,
    folder: Path,
) -> Method | Model:
    """What the index was made with, if nothing else is asked for."""
    own = old.model.method
    # The index holds what was decided for its collection.
    settings = {name: value for name, value in leaves(settings or {}) if value != "collection"}
    if isinstance(asked, Model):
        arrays = dict(leaves(asked.fitted)), dict(leaves(old.model.fitted))
        same = (
            asked.method.in_units(own.loading.units) == own and arrays[0].keys() == arrays[1].keys()
        )
        same = same and all(np.array_equal(arrays[0][name], arrays[1][name]) for name in arrays[0])
    else:
        same = (asked is None or asked.name == own.name) and configure(own, settings) == own
    same = same and units in (None, own.loading.units or "mm")
    if not same or (old.seed is not None and seed not in (None, old.seed)):
        raise UsageError(
            f"{folder}: was made with another method, model, setting, unit or seed ({own.name}); "
            "leave those out to update it, or pass --overwrite"
        )
    return old.model if old.seed is None or isinstance(asked, Model) else configure(own, settings)
