"""Scoring a model that is already fitted, on shapes whose labels it has not learned."""

from dataclasses import replace

from geojax.data.measured import digest_if_readable
from geojax.data.records import Collection
from geojax.data.workers import Jobs
from geojax.errors import DataError, StorageError, UsageError, some_of
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.scoring import score_trials, twin_notes
from geojax.evaluation.trials import Described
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
        queries = _unseen(model, queries, None)
    elif model.classes:
        collection = _unseen(model, collection, protocol.part)
    collection = protocol.narrow(collection, least=1 if protocol.task == "classify" else 2)
    if protocol.task == "classify":
        collection = _noting_unknown_classes(model, collection)

    asked = Described.of(queries, model.inputs_of(queries, jobs)) if queries else None
    shapes = Described.of(collection, model.inputs_of(collection, jobs))
    digests = shapes.found.digests + (asked.found.digests if asked else ())
    fitting = {
        "seed": None,
        "repeats": 1,
        "split": "model",
        "train_shapes": len(model.seen),
        "test_shapes": len(shapes.members),
        "fitted_on_scored_shapes": any(map(model.has_seen, digests)),
    }
    notes = twin_notes(shapes) if protocol.task == "retrieve" else ()
    return score_trials(
        model.method, protocol, [(model, shapes)], shapes, asked, fitting, (), notes
    )


def _unseen(model: Model, collection: Collection, part: str | None) -> Collection:
    """Unless a part is asked for, a test part that the model has kept away from is the one."""
    seen = [model.has_seen(digest_if_readable(member.shape) or "") for member in collection.members]
    members = list(zip(collection.members, seen, strict=True))
    groups = {member.group for member, learned in members if learned and member.group}
    tested = any(learned and member.split == "test" for member, learned in members)
    if not part and collection.has_own_split and not tested:
        part, collection = "test", collection.noting("scored the collection's test part alone")
    wanted = [index for index, (member, _) in enumerate(members) if part in (None, member.split)]
    kept = [index for index in wanted if not (seen[index] or members[index][0].group in groups)]
    if wanted and not kept:
        raise DataError("the model learned the labels of all these shapes, so none can be scored")
    note = (
        f"left out the {len(wanted) - len(kept):,} shapes that the model learned, or their groups"
    )
    return collection.select(kept).noting(*[note] * (len(kept) < len(wanted)))


def _noting_unknown_classes(model: Model, collection: Collection) -> Collection:
    unknown = sorted(set(collection.classes) - set(model.classes))
    if len(unknown) == len(collection.classes):
        raise DataError(
            f"the model has none of the classes {some_of(unknown)}: try --task retrieve"
        )
    note = f"the model has no class {some_of(unknown)}, so those count as wrong"
    return collection.noting(note) if unknown else collection
