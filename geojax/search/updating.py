"""Bringing an index up to date with a collection, at the cost of what has changed."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax.data.measured import digest_if_readable
from geojax.data.records import Collection
from geojax.data.workers import Jobs
from geojax.errors import DataError, UsageError
from geojax.mesh.loading import is_path
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model
from geojax.neighbours.ranker import Ranker
from geojax.search.index import Index, inputs_and_radii
from geojax.training.run import Run

_DRIFT = 0.2


class _Entry(NamedTuple):
    digest: str
    vector: np.ndarray
    radius: float


def updated(
    old: Index | None, collection: Collection, recipe: Method | Model, seed: int, jobs: Jobs
) -> Index:
    """A method is fitted again once the shapes added and removed pass 20% of those fitted on."""
    model = recipe if isinstance(recipe, Model) else old.model if old else None
    method = recipe.method if isinstance(recipe, Model) else recipe
    if isinstance(recipe, Model):
        recipe.check_versions()
    elif model:  # the weights may have moved
        model = replace(model, method=method) if model.versions == method.versions else None
    entries = _unchanged(old, collection) if old else {}
    if model is None:
        entries = {}

    wanted = [place for place in range(len(collection.members)) if place not in entries]
    found, radii = inputs_and_radii(method, collection.select(wanted), jobs)
    notes, failures, described = found.notes, found.failures, len(found.paths)
    digests = [entry.digest for entry in entries.values()] + list(found.digests)
    if not digests:
        raise DataError(f"none of the {len(collection.members):,} shapes could be described")
    if model is None or (
        model is not recipe and len(digests) > 1 and model.drift(digests) > _DRIFT
    ):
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

    places = sorted(entries)
    root, names = _names(collection, places)
    digests, rows, sizes = map(list, zip(*(entries[place] for place in places), strict=True))
    if old and model.fitted is old.model.fitted and digests == old.digests:
        ranker = old.ranker
    else:
        ranker = Ranker.of(np.array(rows, np.float32), model.rules, exact=False)
    gone = len(set(old.digests) - set(digests)) if old else 0
    notes += (f"{described:,} shapes are new or changed, and {gone:,} are gone",) if old else ()
    own_seed = None if model is recipe else seed
    return Index(model, own_seed, root, names, digests, np.array(sizes), ranker, notes, failures)


def _unchanged(old: Index, collection: Collection) -> dict[int, _Entry]:
    """By content, so a file that is renamed or moved is not described again."""
    rows = {digest: row for row, digest in enumerate(old.digests)}
    digests = (digest_if_readable(member.shape) for member in collection.members)
    known = {place: rows[digest] for place, digest in enumerate(digests) if digest in rows}
    root = _names(collection, list(range(len(collection.members))))[0]
    lost = set(rows.values()) - set(known.values())
    if root != old.root and (
        2 * len(lost) > len(rows) or any(Path(old.path(r)).exists() for r in lost)
    ):
        raise UsageError(
            f"the index is of another collection ({old.root or 'shapes in memory'}), and would "
            f"lose {len(lost):,} shapes: choose another folder, or pass --overwrite"
        )
    return {
        p: _Entry(old.digests[r], old.ranker.vectors[r], old.radii[r]) for p, r in known.items()
    }


def _names(collection: Collection, places: list[int]) -> tuple[Path | None, list[str]]:
    """The deepest folder that holds all the files, and the names under it of those chosen."""
    if not all(is_path(member.shape) for member in collection.members):
        names = collection.names
        return None, [names[place] for place in places]
    paths = [Path(os.path.abspath(member.shape)) for member in collection.members]  # noqa: PTH100
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return root.resolve(), [paths[place].relative_to(root).as_posix() for place in places]
