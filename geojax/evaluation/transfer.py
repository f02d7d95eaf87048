"""Scoring a model that is already fitted, on shapes whose labels it has not learned."""

from dataclasses import replace

import numpy as np

from geojax._base.errors import DataError, StorageError, UsageError, some_of
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import are_among, find_copy_sets
from geojax.data.records import Collection
from geojax.evaluation.preparation import copy_notes, with_copies
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.regression import Regression, regress, with_numbers
from geojax.evaluation.results import Classification, Conditions, Evaluation, Retrieval
from geojax.evaluation.scoring import score_trials
from geojax.evaluation.trials import Trial
from geojax.mesh.loading import is_path
from geojax.methods.models.model import Model


def score_model(
    collection: Collection,
    queries: Collection | None,
    model: Model,
    protocol: Protocol,
    jobs: Jobs,
) -> Classification | Retrieval | Regression:
    """Score a `model` on a labelled `collection`: see `geojax.evaluate`.

    With `queries`, they alone must be unseen: the gallery may be what the model learned from.
    """
    if protocol.task == "regress" and not model.regressor:
        raise UsageError("this model estimates no number: train one with --task regress")
    if protocol.task != "regress" and protocol.uses_labels and not model.classes:
        cause = "estimates a number" if model.regressor else "was fitted without labels"
        tasks = "regress or retrieve" if model.regressor else "retrieve"
        raise UsageError(f"this model {cause}, so it can only --task {tasks}")
    if not model.seen:
        raise StorageError("the model does not record the shapes that it has seen: train it again")
    protocol = replace(protocol, supervised=bool(model.classes))
    if model.classes and queries:
        queries = _unseen(model, queries, None, jobs)
    elif protocol.uses_labels:
        collection = _unseen(model, collection, protocol.part, jobs)
    collection = protocol.narrow(collection, least=1 if protocol.task == "classify" else 2)
    if protocol.task == "classify":
        collection = _noting_unknown_classes(model, collection)
    if protocol.task == "regress":
        collection = with_numbers(collection, least=2)

    parts = [
        (part, model.inputs_of(part, jobs, fingerprints=True))
        for part in (collection, queries)
        if part
    ]
    shapes, *others = with_copies(parts, model.method, jobs)
    asked, digests = others[0] if others else None, [d for _, found in parts for d in found.digests]
    conditions = Conditions(
        method=model.method.name,
        settings=model.method.settings,
        up=model.method.up,
        task=protocol.task,
        seed=None,
        repeats=1,
        split="model",
        train_shapes=len(model.seen),
        test_shapes=len(shapes.members),
        queries=len((asked or shapes).members),
        labels_used=protocol.uses_labels,
        fitted_on_scored_shapes=any(map(model.has_seen, digests)),
    )
    about = Evaluation(
        conditions, (), shapes.found.notes + copy_notes(shapes), shapes.found.failures
    )
    trials = [Trial(model, shapes, shapes.copies[:0])]
    if protocol.task == "regress":
        return regress([trials], about)
    return score_trials(trials, about, asked, protocol)


def _unseen(model: Model, collection: Collection, part: str | None, jobs: Jobs) -> Collection:
    """Unless a part is asked for, a test part that the model has kept away from is the one."""
    firsts, fingerprints, digests = find_copy_sets(collection, model.method.loading.units, jobs)
    files = zip(collection.members, digests, strict=True)
    collection = collection.knowing({str(m.shape): d for m, d in files if d and is_path(m.shape)})
    seen = list(map(model.has_seen, digests))
    members = list(zip(collection.members, seen, strict=True))
    known = np.array(seen, bool)
    if model.fingerprints is not None:
        known |= are_among(fingerprints, model.fingerprints)
    else:
        collection = collection.with_notes(
            "this model knows its training files only by their bytes"
        )
    known = np.isin(firsts, firsts[known])
    groups = {m.group for m, learned in zip(collection.members, known, strict=True) if learned} - {
        None
    }
    tested = any(learned and member.split == "test" for member, learned in members)
    if not part and collection.has_own_split and not tested:
        part, collection = "test", collection.with_notes("scored the collection's test part alone")
    wanted = [index for index, (member, _) in enumerate(members) if part in (None, member.split)]
    kept = [index for index in wanted if not (known[index] or members[index][0].group in groups)]
    if wanted and not kept:
        raise DataError("the model learned the labels of all these shapes, so none can be scored")
    count = len(wanted) - len(kept)
    note = f"left out the {count:,} shapes that the model learned, their copies and their groups"
    return collection.select(kept).with_notes(*[note] * (len(kept) < len(wanted)))


def _noting_unknown_classes(model: Model, collection: Collection) -> Collection:
    unknown = sorted(set(collection.classes) - set(model.classes))
    if len(unknown) == len(collection.classes):
        raise DataError(
            f"the model has none of the classes {some_of(unknown)}: try --task retrieve"
        )
    note = f"the model has no class {some_of(unknown)}, so those count as wrong"
    return collection.with_notes(note) if unknown else collection
