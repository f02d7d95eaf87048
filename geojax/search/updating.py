"""Bringing an index up to date with a collection, at the cost of what has changed."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from geojax.datasets.records import Collection
from geojax.errors import DataError, some_of
from geojax.extraction.workers import Jobs
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model
from geojax.methods.soups import decide_soups
from geojax.neighbours.ranker import Ranker
from geojax.search.changes import Changes, Entry, Prune, confirm_loss, find_changes
from geojax.search.coverage import common_folder, locate, mount_points
from geojax.search.index import Index, inputs_and_radii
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
    """A method is fitted again once the shapes added and removed pass 20% of those fitted on.

    `folder` is the one that the collection was listed from, if any.
    """
    model = recipe if isinstance(recipe, Model) else old.model if old else None
    method = recipe.method if isinstance(recipe, Model) else decide_soups(recipe, collection, jobs)
    paths = locate(collection, folder)
    changes = (
        find_changes(old, collection, paths, prune is True) if old else Changes({}, {}, [], {})
    )
    entries, kept = changes.unchanged, changes.unreachable
    if isinstance(recipe, Model):
        recipe.check_versions()
    elif model:  # the weights may have moved
        model = replace(model, method=method)
        if kept:  # what is out of reach cannot be described again
            model.check_versions()
        elif model.versions != method.versions:
            model, entries = None, {}

    wanted = [place for place in range(len(collection.members)) if place not in entries]
    found, radii = inputs_and_radii(method, collection.select(wanted), jobs)
    notes, failures, described = found.notes, found.failures, len(found.paths)
    digests = [entry.digest for entry in entries.values()] + list(found.digests)
    if not digests and not kept:
        raise DataError(f"none of the {len(collection.members):,} shapes could be described")
    done = {wanted[row] for row in found.indices}
    gone = changes.gone + [path for place, path in changes.edited.items() if place not in done]
    if old and prune is not True:
        confirm_loss(gone, len(old), prune)
    may_refit = model is not recipe and len(digests) > 1 and not kept
    if model is None or (may_refit and model.drift(digests) > _DRIFT):
        if entries:
            wanted = sorted([*entries, *(wanted[row] for row in found.indices)])
            rest = replace(collection.select(wanted), failures=())
            found, radii = inputs_and_radii(method, rest, jobs)
            entries, failures = {}, failures + found.failures
        model = fit_model(method, found, None, Run(seed))
        notes += (f"fitted {method.name} on {len(found.paths):,} shapes, without labels",)
    if found.paths:
        vectors = method.embed(model.fitted, found.descriptors)
        new = map(Entry, found.digests, vectors, radii)
        entries |= dict(zip((wanted[row] for row in found.indices), new, strict=True))

    root, named = _named(collection, paths, entries, kept)
    names = [name for name, _ in named]
    digests, rows, sizes = map(list, zip(*(entry for _, entry in named), strict=True))
    if old and model.fitted is old.model.fitted and digests == old.digests:
        ranker = old.ranker
    else:
        ranker = Ranker.of(np.array(rows, np.float32), model.rules, exact=False)
    notes += (
        (f"{described:,} shapes are new or changed, and {len(gone):,} are gone",) if old else ()
    )
    if kept:
        notes += (
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{some_of(list(kept), 3)}",
        )
    own_seed = None if model is recipe else seed
    return Index(
        model,
        own_seed,
        root,
        names,
        digests,
        np.array(sizes),
        ranker,
        mounts=_mounts(old, root, names, kept),
        notes=notes,
        failures=failures,
    )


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
    if old and old.root:
        above = {up for path in unreachable for up in path.parents if up.is_relative_to(root)}
        expected = above.intersection(old.root / name for name in old.mounts)
        mounts.update(mount.relative_to(root).as_posix() for mount in expected)
    return tuple(sorted(mounts))
