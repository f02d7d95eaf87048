"""Score a model that is already fitted, on shapes whose labels it has not learned."""

from dataclasses import replace
from itertools import compress

import numpy as np

from geojax._base.errors import DataError, StorageError, UsageError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import find_copy_sets, has_known_copy
from geojax.data.records import Collection
from geojax.evaluation.part_scores import PartScores
from geojax.evaluation.preparation import attach_labels_and_copies, copy_notes
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.regression import Regression, score_estimates, with_numbers
from geojax.evaluation.results import Classification, Evaluation, Retrieval
from geojax.evaluation.segmentation import FittedSegmenter, score_parts, with_part_labels
from geojax.evaluation.split_scoring import FittedSplit, conditions_of, score_fitted
from geojax.mesh.loading import is_path
from geojax.methods.models.model import Model


def score_model(
    collection: Collection,
    queries: Collection | None,
    model: Model,
    protocol: Protocol,
    jobs: Jobs,
) -> Classification | Retrieval | Regression | PartScores:
    """Score a fitted `model` on a labelled `collection`, as `geojax.evaluate` describes.

    With `queries`, only they must be unseen: the gallery may be what the model learned from.
    """
    _check_model(model, protocol)
    protocol = replace(protocol, supervised=bool(model.classes))
    if model.classes and queries:
        queries = _drop_learned_shapes(model, queries, None, jobs)
    elif protocol.uses_labels:
        collection = _drop_learned_shapes(model, collection, protocol.part, jobs)
    collection = protocol.select_members(collection, least=1 if protocol.task == "classify" else 2)
    if protocol.task == "classify":
        collection = _note_unknown_classes(model, collection)
    if protocol.task == "regress":
        collection = with_numbers(collection, least=2)

    collections = filter(None, (collection, queries))
    parts = [(part, model.inputs_of(part, jobs, fingerprints=True)) for part in collections]
    shapes, query_inputs = attach_labels_and_copies(parts, model.method.loading.units, jobs)
    shapes = with_part_labels(shapes) if protocol.task == "segment" else shapes
    conditions = replace(
        conditions_of(model.method, protocol, None, "model", len(model.seen), len(shapes.members)),
        queries=len((query_inputs or shapes).members),
        fitted_on_scored_shapes=any(model.has_seen(d) for _, found in parts for d in found.digests),
    )
    notes = shapes.found.notes + copy_notes(shapes)
    base = Evaluation(conditions, (), notes, shapes.found.failures)
    if protocol.task == "segment":
        return score_parts([FittedSegmenter(model, shapes)], base)
    fitted = [FittedSplit(model, shapes, shapes.copies[:0])]
    if protocol.task == "regress":
        return score_estimates([fitted], base)
    return score_fitted(fitted, base, query_inputs, protocol)


def _check_model(model: Model, protocol: Protocol) -> None:
    """Raise an error if the `model` cannot do the task, or does not record its training shapes."""
    if protocol.task == "segment" and not model.segments:
        raise UsageError("this model knows no parts: train one with --task segment")
    if protocol.task != "segment" and model.segments:
        raise UsageError("this model gives the parts of a shape, so it can only --task segment")
    if protocol.task == "regress" and not model.regressor:
        raise UsageError("this model estimates no number: train one with --task regress")
    if protocol.task != "regress" and protocol.uses_labels and not model.classes:
        cause = "estimates a number" if model.regressor else "was fitted without labels"
        tasks = "regress or retrieve" if model.regressor else "retrieve"
        raise UsageError(f"this model {cause}, so it can only --task {tasks}")
    if not model.seen:
        raise StorageError("the model does not record the shapes that it has seen: train it again")


def _drop_learned_shapes(
    model: Model, collection: Collection, part: str | None, jobs: Jobs
) -> Collection:
    """Remove the shapes that the `model` was trained on, their copies, and their whole groups.

    Only the given `part` is kept. Without one, a collection with its own split is reduced to its
    test part, unless the model was trained on a file in that part.
    """
    members = collection.members
    copy_ids, fingerprints, digests = find_copy_sets(collection, model.method.loading.units, jobs)
    files = zip(members, digests, strict=True)
    collection = collection.knowing({str(m.shape): d for m, d in files if d and is_path(m.shape)})
    learned = np.array(list(map(model.has_seen, digests)), bool)
    learned_test_file = any(member.split == "test" for member in compress(members, learned))
    if model.fingerprints is not None:
        learned |= has_known_copy(fingerprints, model.fingerprints)
    else:
        note = "this model knows its training files only by their bytes"
        collection = collection.with_notes(note)
    learned = np.isin(copy_ids, copy_ids[learned])
    groups = {member.group for member in compress(members, learned)} - {None}
    if not part and collection.has_own_split and not learned_test_file:
        part, collection = "test", collection.with_notes("scored the collection's test part alone")
    wanted = [index for index, member in enumerate(members) if part in (None, member.split)]
    kept = [index for index in wanted if not (learned[index] or members[index].group in groups)]
    if wanted and not kept:
        raise DataError("the model learned the labels of all these shapes, so none can be scored")
    count = len(wanted) - len(kept)
    note = f"left out the {count:,} shapes that the model learned, their copies and their groups"
    return collection.select(kept).with_notes(*[note] * (count > 0))


def _note_unknown_classes(model: Model, collection: Collection) -> Collection:
    """Add a note on the classes that the `model` lacks, or raise an error if it lacks them all."""
    unknown = sorted(set(collection.classes) - set(model.classes))
    if len(unknown) == len(collection.classes):
        raise DataError(
            f"the model has none of the classes {abbreviate(unknown)}: try --task retrieve"
        )
    note = f"the model has no class {abbreviate(unknown)}, so those count as wrong"
    return collection.with_notes(note) if unknown else collection
