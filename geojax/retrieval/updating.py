"""Bringing an index up to date with a collection, at the cost of what has changed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geojax._base.errors import DataError, some_of
from geojax._base.files import common_folder, real_path
from geojax._base.processes.workers import Jobs
from geojax.data.exclusions import Exclusions
from geojax.data.extraction.extract import with_digests
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Failure
from geojax.learning.neighbours.ranker import Ranker
from geojax.mesh.loading import is_path
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.fitting import fit_model
from geojax.methods.models.gallery import Gallery
from geojax.methods.models.inputs import feature_table
from geojax.methods.models.model import Model, check_versions
from geojax.retrieval.additions import further_descriptors, versions_of
from geojax.retrieval.changes import IndexChanges, Prune, confirm_loss, find_changes
from geojax.retrieval.coverage import locate, mount_points
from geojax.retrieval.entries import (
    Entry,
    Row,
    describe_files,
    embedding_of,
    part_names,
    stacked_additions,
)
from geojax.retrieval.failures import failure_record, known_failures, skipped_note
from geojax.retrieval.index import Index
from geojax.retrieval.scope import Scope
from geojax.training.run import Run

_DRIFT = 0.2


def updated(
    old: Index | None,
    collection: Collection,
    folder: Path | None,
    scope: Scope,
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
        scope: What was taken of it.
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
    changes = IndexChanges({}, {}, [], {})
    if old:
        collection = _knowing_all(collection)
        exclusions = Exclusions(
            real_path(folder) if folder else old.gallery.root or Path(), scope.exclude
        )
        changes = find_changes(old, collection, paths, exclusions.holds, prune is True)
    versions = versions_of(further_descriptors(method, scope))
    is_renewed = has_new_features or (
        old is not None and (old.scope.parts, old.versions) != (scope.parts, versions)
    )
    entries, kept = {} if is_renewed else changes.unchanged, changes.unreachable
    if old and kept and old.versions != versions:
        raise DataError(
            f"{len(kept):,} shapes are out of reach, and cannot be described anew: "
            "bring them back, or pass --prune"
        )
    if model:
        model = replace(model, method=method)  # the weights may have moved
        if is_given or kept:  # what is out of reach cannot be described again
            check_versions(model.versions, method)
        elif not method.versions.items() <= model.versions.items() or has_new_features:
            model, entries = None, {}

    describe = partial(
        describe_files,
        method,
        jobs=jobs,
        scope=scope,
        supervised=bool(model and model.classes),
    )
    wanted = [place for place in range(len(collection.members)) if place not in entries]
    skipped = known_failures(collection, wanted, failed := old.failed if old else {})
    new = describe(collection, [place for place in wanted if place not in skipped])
    notes, failures, done = new.found.notes, new.found.failures, set(new.owners)
    digests = [row.digest for entry in entries.values() for row in entry] + list(new.found.digests)
    if not digests and not kept:
        raise DataError(f"none of the {len(collection.members):,} shapes could be described")
    gone = changes.gone + [path for place, path in changes.edited.items() if place not in done]
    if old and prune is not True:
        confirm_loss(gone, len(old), prune)
    may_refit = not is_given and len(digests) > 1 and not kept
    if model is None or (may_refit and model.drift(digests) > _DRIFT):
        if entries:
            rest = replace(with_digests(collection, new.found), failures=())
            new = describe(rest, sorted({*entries, *done}))
            entries, failures = {}, failures + new.found.failures
        model = fit_model(method, new.found, None, Run(seed))
        notes += (f"fitted {method.name} on {len(new.owners):,} shapes, without labels",)

    root, names, rows = _named(collection, paths, entries | new.entries(model), kept)
    ranker = _ranker(old, model, rows, is_same=not done)
    if old:
        notes += (f"{len(done):,} shapes are new or changed, and {len(gone):,} are gone",)
    if kept:
        notes += (
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{some_of(list(kept), 3)}",
        )
    notes += skipped_note([str(collection.members[place].shape) for place in skipped])
    return Index(
        model,
        None if is_given else seed,
        Gallery(
            root,
            names,
            np.array([row.radius for row in rows]),
            ranker,
            part_names(rows),
            stacked_additions(rows),
        ),
        [row.digest for row in rows],
        scope,
        _mounts(old, root, names, kept),
        {key: failed[key] for key in skipped.values()} | failure_record(collection, failures),
        versions,
        notes,
        failures,
        tuple(Failure(str(collection.members[p].shape), failed[key]) for p, key in skipped.items()),
    )


def has_changed(old: Index, new: Index) -> bool:
    """Whether anything that is stored differs between an `old` index and its update."""

    def stored(index: Index) -> tuple[object, ...]:
        places = (
            index.gallery.root,
            index.gallery.names,
            index.scope,
            index.mounts,
            index.failed,
            index.versions,
        )
        return index.gallery.ranker, places, index.seed, index.model.method.settings

    return stored(old) != stored(new)


def _knowing_all(collection: Collection) -> Collection:
    named = zip(collection.names, collection.members, strict=True)
    files = (name for name, member in named if is_path(member.shape))
    digests = {name: collection.digests.get(name) or digest_if_readable(name) for name in files}
    return collection.knowing({name: digest for name, digest in digests.items() if digest})


def _ranker(old: Index | None, model: Model, rows: list[Row], *, is_same: bool) -> Ranker:
    """As much of the `old` one as still holds. If `is_same`, no shape was described anew."""
    if old is None or model.state is not old.model.state:
        return Ranker.of(embedding_of(rows), model.pipeline.ranking, exact=False)
    digests = [row.digest for row in rows]
    if is_same and digests == old.digests:
        return old.gallery.ranker
    return old.gallery.ranker.updated(embedding_of(rows), _places_before(old.digests, digests))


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
) -> tuple[Path | None, list[str], list[Row]]:
    """The deepest folder that holds all the files, and all rows, with their files' names in it."""
    if paths is None:
        root, names = None, collection.names
        named = [(names[place], entries[place]) for place in sorted(entries)]
    else:
        root = common_folder([*paths, *kept])
        placed = [(paths[place], entries[place]) for place in sorted(entries)]
        if kept:  # in the order of a listing, so that an absent disk changes nothing
            placed = sorted([*placed, *kept.items()], key=lambda pair: pair[0])
        named = [(path.relative_to(root).as_posix(), entry) for path, entry in placed]
    return (
        root,
        [name for name, entry in named for _ in entry],
        [row for _, entry in named for row in entry],
    )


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
