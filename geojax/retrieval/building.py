"""The middle steps of indexing: describe the planned files, and assemble the new index."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.files import common_folder
from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.extract import with_digests
from geojax.data.records import Failure
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.model import Model
from geojax.retrieval.aspects import has_two_orders
from geojax.retrieval.changes import Prune, confirm_loss
from geojax.retrieval.failures import failure_record
from geojax.retrieval.gallery import Gallery
from geojax.retrieval.index import Index
from geojax.retrieval.locations import mount_points
from geojax.retrieval.planning import IndexPlan
from geojax.retrieval.rows import DescribedFiles, FileRows, IndexRow, describe_files
from geojax.retrieval.rules import SearchRules

# The method is fitted again when the shapes added and removed pass this share of those that it
# was fitted on. Set by judgement, not tuned.
_MAX_DRIFT = 0.2


class IndexContents(NamedTuple):
    """What goes into the new index, once the planned files have been described.

    Attributes:
        described: The files that were described in this run.
        reused: The stored rows of the other files, by each file's index in the collection.
        method: The method that described them.
        model: The model to keep, or None if one must be fitted on `described`.
        changed_count: How many files are new or changed.
        gone_count: How many files of the old index are gone or damaged.
    """

    described: DescribedFiles
    reused: dict[int, FileRows]
    method: Method
    model: Model | None
    changed_count: int
    gone_count: int


def describe_planned(plan: IndexPlan, prune: Prune, jobs: Jobs) -> IndexContents:
    """Describe the new and changed files, and all the others too if the method must be refitted.

    Raises:
        DataError: The index would be empty.
        UsageError: It would lose a large share of its shapes, and `prune` does not allow that.
    """
    method, collection, model, changes = plan.method, plan.collection, plan.model, plan.changes
    supervised = bool(model and model.classes)
    new = describe_files(method, collection, plan.to_describe, plan.scope, supervised, jobs)
    reused, changed = changes.unchanged, set(new.owners)
    digests = [*(row.digest for rows in reused.values() for row in rows), *new.found.digests]
    if not digests and not changes.unreachable:
        raise DataError(f"none of the {len(collection.members):,} shapes could be described")
    gone = changes.gone + [path for file, path in changes.edited.items() if file not in changed]
    if plan.old and prune is not True:
        confirm_loss(gone, len(plan.old), prune)

    may_refit = not plan.is_model_given and len(digests) > 1 and not changes.unreachable
    if model and may_refit and model.drift(digests) > _MAX_DRIFT:
        model = None
    if model is None and plan.old:  # the index holds only vectors, and a fit needs all the inputs
        collection = replace(with_digests(collection, new.found), failures=(), notes=())
        files = sorted({*reused, *changed})
        if plan.adaptive:
            undecided = configure(method, dict.fromkeys(plan.adaptive, "collection"))
            method, collection = adapt(undecided, collection, jobs, collection.select(files))
        every = describe_files(method, collection, files, plan.scope, supervised, jobs)
        failures = new.found.failures + every.found.failures
        notes = new.found.notes + collection.notes
        new = every._replace(found=replace(every.found, notes=notes, failures=failures))
        reused = {}
    return IndexContents(new, reused, method, model, len(changed), len(gone))


def assemble_index(plan: IndexPlan, contents: IndexContents, model: Model, seed: int) -> Index:
    """Embed the described files with the `model`, and join them to the rows that are kept."""
    old, collection, found = plan.old, plan.collection, contents.described.found
    root, names, rows = _ordered_rows(plan, contents.reused | contents.described.embed(model))
    # Rows of an earlier version that are out of reach lack some arrays, which are then left out.
    shared = [name for name in rows[0].additions if all(name in row.additions for row in rows)]
    additions = {name: np.array([row.additions[name] for row in rows]) for name in shared}
    gallery = Gallery(
        root,
        names,
        np.array([row.radius for row in rows]),
        _build_ranker(old, model, rows, has_new_rows=contents.changed_count > 0),
        {number: row.part for number, row in enumerate(rows) if row.part is not None},
        additions,
        has_two_orders(additions),
        old.gallery.rules if old else SearchRules.of(model),
    )
    causes, all_names = old.failed if old else {}, collection.names
    still_failing = {key: causes[key] for key in plan.skipped.values()}
    skipped = tuple(Failure(all_names[file], causes[key]) for file, key in plan.skipped.items())
    return Index(
        model=model,
        seed=None if plan.is_model_given else seed,
        gallery=gallery,
        digests=[row.digest for row in rows],
        scope=plan.scope,
        mounts=_expected_mounts(plan, root, names) if root else (),
        failed=still_failing | failure_record(collection, found.failures),
        versions=plan.versions,
        adaptive=plan.adaptive,
        notes=found.notes + _summary_notes(plan, contents, skipped) + gallery.order_notes(None),
        failures=found.failures,
        skipped=skipped,
    )


def has_changed(old: Index, new: Index) -> bool:
    """Return whether anything that is stored differs between an `old` index and its update."""

    def stored(index: Index) -> tuple[object, ...]:
        gallery = index.gallery
        files = gallery.root, gallery.names, index.scope, index.mounts, index.failed
        return gallery.ranker, files, index.versions, index.seed, index.model.method.settings

    return stored(old) != stored(new)


def _ordered_rows(
    plan: IndexPlan, files: dict[int, FileRows]
) -> tuple[Path | None, list[str], list[IndexRow]]:
    """Sort the new index's rows by file: those of the `files`, and those kept from absent disks.

    Returns:
        The deepest folder that holds all the files, each row's file name in it, and the rows.
    """
    unreachable = plan.changes.unreachable
    if plan.paths is None:
        root, names = None, plan.collection.names
        named = [(names[file], files[file]) for file in sorted(files)]
    else:
        root = common_folder([*plan.paths, *unreachable])
        located = [(plan.paths[file], files[file]) for file in sorted(files)]
        if unreachable:  # sorted as a listing is, so that an absent disk does not change the order
            located = sorted([*located, *unreachable.items()], key=lambda pair: pair[0])
        named = [(path.relative_to(root).as_posix(), rows) for path, rows in located]
    return root, [n for n, rows in named for _ in rows], [r for _, rows in named for r in rows]


def _build_ranker(
    old: Index | None, model: Model, rows: list[IndexRow], *, has_new_rows: bool
) -> Ranker:
    """Return a ranker for these `rows`, by updating the `old` one unless the model is new."""
    digests = [row.digest for row in rows]
    reusable = old if old and model.state is old.model.state else None
    if reusable and not has_new_rows and digests == reusable.digests:
        return reusable.gallery.ranker
    fingerprints = None if rows[0].fingerprint is None else np.array([r.fingerprint for r in rows])
    embedding = Embedding(np.array([row.vector for row in rows], np.float32), fingerprints)
    if reusable:
        return reusable.gallery.ranker.updated(embedding, _old_rows(reusable.digests, digests))
    return Ranker.of(embedding, model.pipeline.ranking, exact=False)


def _old_rows(old: list[str], new: list[str]) -> np.ndarray:
    """Return the row among the `old` digests of each `new` one, or −1. No row is given twice."""
    rows = defaultdict(list)
    for row in reversed(range(len(old))):
        rows[old[row]].append(row)
    return np.array([rows[digest].pop() if rows[digest] else -1 for digest in new])


def _expected_mounts(plan: IndexPlan, root: Path, names: list[str]) -> tuple[str, ...]:
    """Return the mount points under `root`, including those that are now unmounted."""
    mounts = set(mount_points(root, names))
    if plan.old and (old_root := plan.old.gallery.root):
        parents = {parent for path in plan.changes.unreachable for parent in path.parents}
        absent = parents.intersection(old_root / name for name in plan.old.mounts)
        mounts.update(m.relative_to(root).as_posix() for m in absent if m.is_relative_to(root))
    return tuple(sorted(mounts))


def _summary_notes(
    plan: IndexPlan, contents: IndexContents, skipped: tuple[Failure, ...]
) -> tuple[str, ...]:
    """Return the notes that tell the user what this run fitted, changed, kept and skipped."""
    notes = []
    if contents.model is None:
        count = len(contents.described.owners)
        notes.append(f"fitted {plan.method.name} on {count:,} shapes, without labels")
    if plan.old:
        changed, gone = contents.changed_count, contents.gone_count
        notes.append(f"{changed:,} shapes are new or changed, and {gone:,} are gone")
    if kept := list(plan.changes.unreachable):
        notes.append(
            f"kept {len(kept):,} shapes that are out of reach, which --prune drops: "
            f"{abbreviate(kept, 3)}"
        )
    if paths := [failure.path for failure in skipped]:
        notes.append(
            f"left out {len(paths):,} unchanged files that failed before: {abbreviate(paths, 3)}; "
            "`geojax inspect` gives the causes"
        )
    return tuple(notes)
