"""Scoring a model that is already fitted, on shapes whose labels it has not learned."""

from dataclasses import replace

import numpy as np

from geojax.copies.sets import are_among, find_copy_sets
from geojax.datasets.records import Collection
from geojax.errors import DataError, StorageError, UsageError, some_of
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.scoring import copy_notes, describe_both, score_trials
from geojax.evaluation.trials import Trial
from geojax.extraction.tasks import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.methods.model import Model


def score_model(
    collection: Collection,
    queries: Collection | None,
    model: Model,
    protocol: Protocol,
    jobs: Jobs,
) -> Classification | Retrieval:
    """With `queries`, they alone must be unseen: the gallery may be what the model learned from."""
    if protocol.uses_labels and not model.classes:
        raise UsageError("this model was fitted without labels, so it can only --task retrieve")
    if not model.seen:
        raise StorageError("the model does not record the shapes that it has seen: train it again")
    protocol = replace(protocol, supervised=bool(model.classes))
    if model.classes and queries:
        queries = _unseen(model, queries, None, jobs)
    elif model.classes:
        collection = _unseen(model, collection, protocol.part, jobs)
    collection = protocol.narrow(collection, least=1 if protocol.task == "classify" else 2)
    if protocol.task == "classify":
        collection = _noting_unknown_classes(model, collection)

    asked, shapes = describe_both(collection, queries, model.inputs_of, jobs)
    digests = shapes.found.digests + (asked.found.digests if asked else ())
    fitting = {
        "seed": None,
        "repeats": 1,
        "split": "model",
        "train_shapes": len(model.seen),
        "test_shapes": len(shapes.members),
        "fitted_on_scored_shapes": any(map(model.has_seen, digests)),
    }
    trials, notes = [Trial(model, shapes, shapes.copies[:0])], copy_notes(shapes)
    return score_trials(model.method, protocol, trials, shapes, asked, fitting, (), notes)


def _unseen(model: Model, collection: Collection, part: str | None, jobs: Jobs) -> Collection:
    """Unless a part is asked for, a test part that the model has kept away from is the one."""
    seen = [model.has_seen(digest_if_readable(member.shape) or "") for member in collection.members]
    members = list(zip(collection.members, seen, strict=True))
    firsts, fingerprints = find_copy_sets(collection, jobs)
    known = np.array(seen, bool)
    if "fingerprints" in model.fitted:
        known |= are_among(fingerprints, model.fitted["fingerprints"])
    else:
        collection = collection.noting("this model knows its training files only by their bytes")
    known = np.isin(firsts, firsts[known])
    groups = {m.group for m, learned in zip(collection.members, known, strict=True) if learned} - {
        None
    }
    tested = any(learned and member.split == "test" for member, learned in members)
    if not part and collection.has_own_split and not tested:
        part, collection = "test", collection.noting("scored the collection's test part alone")
    wanted = [index for index, (member, _) in enumerate(members) if part in (None, member.split)]
    kept = [index for index in wanted if not (known[index] or members[index][0].group in groups)]
    if wanted and not kept:
        raise DataError("the model learned the labels of all these shapes, so none can be scored")
    count = len(wanted) - len(kept)
    note = f"left out the {count:,} shapes that the model learned, their copies and their groups"
    return collection.select(kept).noting(*[note] * (len(kept) < len(wanted)))


def _noting_unknown_classes(model: Model, collection: Collection) -> Collection:
    unknown = sorted(set(collection.classes) - set(model.classes))
    if len(unknown) == len(collection.classes):
        raise DataError(
            f"the model has none of the classes {some_of(unknown)}: try --task retrieve"
        )
    note = f"the model has no class {some_of(unknown)}, so those count as wrong"
    return collection.noting(note) if unknown else collection
