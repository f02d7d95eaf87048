"""Bringing an index up to date with a collection, at the cost of what has changed."""

import os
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
from geojax.search.coverage import common_folder, locate, mount_points, moved_root, out_of_reach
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
    """What became of an index's entries.

    Some serve again, by their new places, and some are out of reach, by their paths. The files of
    others are `gone`, or were `edited`, by their new places.
    """

    unchanged: dict[int, _Entry]
    unreachable: dict[Path, _Entry]
    gone: list[Path]
    edited: dict[int, Path]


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
    changes = _changes(old, collection, paths, prune is True) if old else _Changes({}, {}, [], {})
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
        _confirm(gone, len(old), prune)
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
    notes += (
        (f"{described:,} shapes are new or changed, and {len(gone):,} are gone",) if old else ()
    )
    if kept:
        notes += (
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{some_of(list(kept), 3)}",
        )
    mounts = mount_points(root, names) if root else []
    if old and old.root and root:  # a disk that is away is still expected where it was
        expected = {old.root / name for name in old.mounts} & {up for p in kept for up in p.parents}
        under = (mount.relative_to(root) for mount in expected if mount.is_relative_to(root))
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
    old: Index, collection: Collection, paths: list[Path] | None, drop_all: bool
) -> _Changes:
    """By content, so a file that is renamed or moved is not described again."""

    def entry(row: int) -> _Entry:
        return _Entry(old.digests[row], old.ranker.vectors[row], old.radii[row])

    rows = {digest: row for row, digest in enumerate(old.digests)}
    digests = [digest_if_readable(member.shape) for member in collection.members]
    unchanged = {place: entry(rows[d]) for place, d in enumerate(digests) if d and d in rows}
    now = paths or list(map(Path, collection.names))
    readable = {now[place]: place for place, digest in enumerate(digests) if digest}
    root = old.root and moved_root(
        old.root, ((old.names[rows[e.digest]], now[p]) for p, e in unchanged.items())
    )
    before = {(root or Path()) / name: row for row, name in enumerate(old.names)}
    # A shape has moved if its content is in a file that is new, and not just in another copy.
    arrived = {
        content_of(d)
        for path, d in zip(now, digests, strict=True)
        if d and (path not in before or not paths)
    }
    absent = (path for path in before if path not in readable or not paths)
    lost = [path for path in absent if content_of(old.digests[before[path]]) not in arrived]
    edited = {
        p: path for path, p in readable.items() if paths and path in before and p not in unchanged
    }
    if drop_all:
        return _Changes(unchanged, {}, lost, edited)

    unreachable = {}
    if root and paths:
        judged = out_of_reach(lost, [root / name for name in old.mounts])
        unreachable = {p: entry(before[p]) for p, away in zip(lost, judged, strict=True) if away}
    gone = [path for path in lost if path not in unreachable]
    elsewhere = (common_folder([*paths, *unreachable]) if paths else None) != old.root
    left_behind = any(os.path.lexists(old.path(before[path])) for path in gone)
    if elsewhere and (len(lost) == len(old) or left_behind):
        raise UsageError(
            f"the index is of another collection ({old.root or 'shapes in memory'}), and would "
            f"lose {len(lost):,} shapes: choose another folder, or pass --overwrite"
        )
    return _Changes(unchanged, unreachable, gone, edited)


def _confirm(gone: list[Path], size: int, ask: Prune) -> None:
    if len(gone) >= max(_FEW, _LARGE_SHARE * size):
        loss = (
            f"{len(gone):,} of the index's {size:,} shapes are gone or damaged ({some_of(gone, 2)})"
        )
        if not (callable(ask) and ask(f"{loss}. Drop them?")):
            raise UsageError(f"{loss}, so it is left as it is: pass --prune to drop them")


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
