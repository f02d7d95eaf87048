"""Bringing an index up to date with a collection, at the cost of what has changed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax.data.measured import digest_if_readable
from geojax.data.records import Collection
from geojax.data.workers import Jobs
from geojax.errors import DataError, UsageError, some_of
from geojax.mesh.reading import content_of
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model
from geojax.methods.soups import decide_soups
from geojax.neighbours.ranker import Ranker
from geojax.search.coverage import common_folder, locate, mount_points, out_of_reach
from geojax.search.index import Index, inputs_and_radii
from geojax.training.run import Run

_DRIFT = 0.2
_LARGE_SHARE, _FEW = 0.5, 5

# Whether to drop what is out of reach, or a large share; or else a function that asks about that.
Prune = bool | Callable[[str], bool]


class _Entry(NamedTuple):
    digest: str
    vector: np.ndarray
    radius: float


class _Changes(NamedTuple):
    """The entries that serve again, by their new places; and those out of reach, by their paths."""

    unchanged: dict[int, _Entry]
    unreachable: dict[Path, _Entry]
    gone: int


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
    entries, kept, gone = _changes(old, collection, paths, prune) if old else ({}, {}, 0)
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
        new = map(_Entry, found.digests, vectors, radii)
        entries |= dict(zip((wanted[row] for row in found.indices), new, strict=True))

    root, named = _named(collection, paths, entries, kept)
    names = [name for name, _ in named]
    digests, rows, sizes = map(list, zip(*(entry for _, entry in named), strict=True))
    if old and model.fitted is old.model.fitted and digests == old.digests:
        ranker = old.ranker
    else:
        ranker = Ranker.of(np.array(rows, np.float32), model.rules, exact=False)
    notes += (f"{described:,} shapes are new or changed, and {gone:,} are gone",) if old else ()
    if kept:
        notes += (
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{some_of(list(kept), 3)}",
        )
    mounts = mount_points(root, names) if root else []
    if old and old.root and root and kept:
        held = {old.root / name for name in old.mounts} & {up for p in kept for up in p.parents}
        under = (mount.relative_to(root) for mount in held if mount.is_relative_to(root))
        mounts = sorted({*mounts, *(mount.as_posix() for mount in under)})
    own_seed = None if model is recipe else seed
    return Index(
        model,
        own_seed,
        root,
        names,
        digests,
        np.array(sizes),
        ranker,
        mounts=tuple(mounts),
        notes=notes,
        failures=failures,
    )


def _changes(
    old: Index, collection: Collection, paths: list[Path] | None, prune: Prune
) -> _Changes:
    """By content, so a file that is renamed or moved is not described again."""

    def entry(row: int) -> _Entry:
        return _Entry(old.digests[row], old.ranker.vectors[row], old.radii[row])

    rows = {digest: row for row, digest in enumerate(old.digests)}
    digests = [digest_if_readable(member.shape) for member in collection.members]
    unchanged = {place: entry(rows[d]) for place, d in enumerate(digests) if d and d in rows}
    contents = {content_of(digest) for digest in digests if digest}
    readable = {path for path, digest in zip(paths or (), digests, strict=False) if digest}
    # An edited file is not lost, and nor is one that its reader now reads otherwise.
    lost = {
        Path(old.path(row)): row
        for row, digest in enumerate(old.digests)
        if content_of(digest) not in contents and Path(old.path(row)) not in readable
    }
    if prune is True:
        return _Changes(unchanged, {}, len(lost))

    unreachable = {}
    if old.root and paths:
        judged = out_of_reach(list(lost), [old.root / name for name in old.mounts])
        unreachable = {p: entry(lost[p]) for p, absent in zip(lost, judged, strict=True) if absent}
    gone = [path for path in lost if path not in unreachable]
    moved = (common_folder([*paths, *unreachable]) if paths else None) != old.root
    if moved and lost and (len(lost) == len(old) or any(path.exists() for path in gone)):
        raise UsageError(
            f"the index is of another collection ({old.root or 'shapes in memory'}), and would "
            f"lose {len(lost):,} shapes: choose another folder, or pass --overwrite"
        )
    if len(gone) >= max(_FEW, _LARGE_SHARE * len(old)):
        loss = f"{len(gone):,} of the index's {len(old):,} shapes are gone ({some_of(gone, 2)})"
        if not (prune and prune(f"{loss}. Drop them?")):
            raise UsageError(f"{loss}, so it is left as it is: pass --prune to drop them")
    return _Changes(unchanged, unreachable, len(gone))


def _named(
    collection: Collection,
    paths: list[Path] | None,
    entries: dict[int, _Entry],
    kept: dict[Path, _Entry],
) -> tuple[Path | None, list[tuple[str, _Entry]]]:
    """The deepest folder that holds all the files, and each entry with its name under that."""
    if paths is None:
        names = collection.names
        return None, [(names[place], entries[place]) for place in sorted(entries)]
    root = common_folder([*paths, *kept])
    placed = [(paths[place], entries[place]) for place in sorted(entries)]
    if kept:  # in the order of a listing, so that an absent disk changes nothing
        placed = sorted([*placed, *kept.items()], key=lambda pair: pair[0])
    return root, [(path.relative_to(root).as_posix(), entry) for path, entry in placed]
