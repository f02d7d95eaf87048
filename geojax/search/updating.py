"""Bringing an index up to date with a collection, at the cost of what has changed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geojax.datasets.records import Collection
from geojax.errors import DataError, some_of
from geojax.extraction.extract import with_digests
from geojax.extraction.workers import Jobs
from geojax.files import common_folder
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.models.adapting import adapt
from geojax.models.fitting import fit_model
from geojax.models.gallery import Gallery
from geojax.models.inputs import extract_inputs, feature_table
from geojax.models.model import Model, check_versions
from geojax.neighbours.ranker import Embedding, Ranker
from geojax.search.changes import Entry, IndexChanges, Prune, confirm_loss, find_changes
from geojax.search.coverage import locate, mount_points
from geojax.search.index import Index
from geojax.training.run import Run

_DRIFT = 0.2


def updated(
    old: Index | None,
    collection: Collection,
    folder: Path | None,
    recipe: Method | Model,
    seed: int,
    prune: Prune,
    jobs: Jobs,
) -> Index:
    """Bring an index up to date, or make one.

    A method is fitted again once the shapes added and removed pass 20% of those fitted on.

    Args:
        old: The index as it was, or None.
        collection: The shapes now.
        folder: The folder that the collection was listed from, if any.
        recipe: A method to fit, or a model to use as it is.
        seed: Decides the fit.
        prune: As for `geojax.index`.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The new index, which is not yet stored.
    """
    is_given = isinstance(recipe, Model)
    model = recipe if isinstance(recipe, Model) else old.model if old else None
    asked = recipe.method if isinstance(recipe, Model) else recipe
    method, collection = bind_features(asked, collection)
    has_new_features = method is not asked and feature_table(method) is not None
    if model is None:
        method, collection = adapt(method, collection, jobs)
    paths = locate(collection, folder)
    changes = (
        find_changes(old, collection, paths, prune is True) if old else IndexChanges({}, {}, [], {})
    )
    entries, kept = {} if has_new_features else changes.unchanged, changes.unreachable
    if model:
        model = replace(model, method=method)  # the weights may have moved
        if is_given or kept:  # what is out of reach cannot be described again
            check_versions(model.versions, method)
        elif not method.versions.items() <= model.versions.items() or has_new_features:
            model, entries = None, {}

    describe = partial(
        extract_inputs,
        method,
        jobs=jobs,
        supervised=bool(model and model.classes),
        fingerprints=True,
    )
    wanted = [place for place in range(len(collection.members)) if place not in entries]
    found = describe(collection.select(wanted))
    notes, failures, described = found.notes, found.failures, len(found.paths)
    digests = [entry.digest for entry in entries.values()] + list(found.digests)
    if not digests and not kept:
        raise DataError(f"none of the {len(collection.members):,} shapes could be described")
    done = {wanted[row] for row in found.indices}
    gone = changes.gone + [path for place, path in changes.edited.items() if place not in done]
    if old and prune is not True:
        confirm_loss(gone, len(old), prune)
    may_refit = not is_given and len(digests) > 1 and not kept
    if model is None or (may_refit and model.drift(digests) > _DRIFT):
        if entries:
            wanted = sorted([*entries, *(wanted[row] for row in found.indices)])
            rest = replace(collection.select(wanted), failures=())
            found = describe(with_digests(rest, found))
            entries, failures = {}, failures + found.failures
        model = fit_model(method, found, None, Run(seed))
        notes += (f"fitted {method.name} on {len(found.paths):,} shapes, without labels",)
    if found.paths:
        vectors, fingerprints = model.embed(found.descriptors)
        marks = [None] * len(vectors) if fingerprints is None else list(fingerprints)
        new = map(Entry, found.digests, vectors, marks, np.asarray(found.descriptors.radii))
        entries |= dict(zip((wanted[row] for row in found.indices), new, strict=True))

    root, named = _named(collection, paths, entries, kept)
    names = [name for name, _ in named]
    digests, rows, marks, radii = map(list, zip(*(entry for _, entry in named), strict=True))
    if old and model.state is old.model.state and digests == old.digests and not described:
        ranker = old.gallery.ranker
    else:
        embedding = Embedding(
            np.array(rows, np.float32), None if marks[0] is None else np.array(marks)
        )
        if old and model.state is old.model.state:
            ranker = old.gallery.ranker.updated(embedding, _places_before(old.digests, digests))
        else:
            ranker = Ranker.of(embedding, model.pipeline.ranking, exact=False)
    notes += (
        (f"{described:,} shapes are new or changed, and {len(gone):,} are gone",) if old else ()
    )
    if kept:
        notes += (
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{some_of(list(kept), 3)}",
        )
    return Index(
        model,
        None if is_given else seed,
        Gallery(root, names, np.array(radii), ranker),
        digests,
        mounts=_mounts(old, root, names, kept),
        notes=notes,
        failures=failures,
    )


def has_changed(old: Index, new: Index) -> bool:
    """Whether anything that is stored differs between an `old` index and its update."""

    def stored(index: Index) -> tuple[object, ...]:
        places = index.gallery.root, index.gallery.names, index.labels, index.mounts
        return index.gallery.ranker, places, index.seed, index.model.method.settings

    return stored(old) != stored(new)


def _places_before(old: list[str], new: list[str]) -> np.ndarray:
    """The place among the `old` digests of each `new` one, or −1. Each old one serves once."""
    places = defaultdict(list)
    for place in reversed(range(len(old))):
        places[old[place]].append(place)
    return np.array([places[digest].pop() if places[digest] else -1 for digest in new])


def _named(
    collection: Collection,
    paths: list[Path] | None,
    entries: dict[int, Entry],
    kept: dict[Path, Entry],
) -> tuple[Path | None, list[tuple[str, Entry]]]:
    """The deepest folder that holds all the files, and each entry with its name under that."""
    if paths is None:
        names = collection.names
        return None, [(names[place], entries[place]) for place in sorted(entries)]
    root = common_folder([*paths, *kept])
    placed = [(paths[place], entries[place]) for place in sorted(entries)]
    if kept:  # in the order of a listing, so that an absent disk changes nothing
        placed = sorted([*placed, *kept.items()], key=lambda pair: pair[0])
    return root, [(path.relative_to(root).as_posix(), entry) for path, entry in placed]


def _mounts(
    old: Index | None, root: Path | None, names: list[str], unreachable: Iterable[Path]
) -> tuple[str, ...]:
    """A disk that is away is still expected where it was."""
    if root is None:
        return ()
    mounts = set(mount_points(root, names))
    if old and old.gallery.root:
        above = {up for path in unreachable for up in path.parents if up.is_relative_to(root)}
        expected = above.intersection(old.gallery.root / name for name in old.mounts)
        mounts.update(mount.relative_to(root).as_posix() for mount in expected)
    return tuple(sorted(mounts))
