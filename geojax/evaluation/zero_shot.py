"""Score classification by the names of the classes, alone or with a few labelled examples."""

from dataclasses import replace
from functools import partial

import numpy as np

from geojax._base.errors import DataError
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import find_copy_sets
from geojax.data.extraction.extract import with_digests
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.results import Classification, ClassifiedShape
from geojax.evaluation.split_scoring import conditions_of
from geojax.methods.contract import Method
from geojax.methods.models.word_views import describe_views, ready_for_words, word_descriptor
from geojax.pretrained.labelling import check_classes, name_probabilities, pooled
from geojax.training.run import Run


def score_names(
    collection: Collection, method: Method, protocol: Protocol, shots: int, run: Run, jobs: Jobs
) -> Classification:
    """Classify a labelled collection by its class names, as `geojax.evaluate` describes.

    Args:
        collection: The shapes. If it has a split of its own, its test part is scored.
        method: Gives the settings of the views.
        protocol: The part to use, and how many times the labelled examples are drawn.
        shots: The number of labelled examples of each class, which may be 0.
        run: The seed that the examples are drawn with.
        jobs: The number of worker processes, or the address of a Dask scheduler.
    """
    collection = protocol.select_members(collection)
    check_classes(classes := collection.classes)
    repeats = protocol.repeats if shots else 1
    draws = [_draw_shots(collection, shots, repeat_run(run, repeat)) for repeat in range(repeats)]
    wanted = np.unique(np.concatenate([part for draw in draws for part in (draw.train, draw.test)]))
    method, chosen = ready_for_words(method, collection.select(wanted.tolist()), jobs)
    found = describe_views(method, chosen, jobs)
    found.require_some()
    described = with_digests(chosen.select(found.indices), found)
    members = [replace(m, shape=p) for m, p in zip(described.members, found.paths, strict=True)]
    targets = np.array([classes.index(str(member.label)) for member in members])
    copies = np.arange(len(members))
    if shots:
        copies = find_copy_sets(described, method.loading.units, jobs).firsts
    views, indices = found.descriptors, wanted[list(found.indices)]
    encoder = word_descriptor(method).encoder

    outcomes, top_probabilities, splits = list[ClassifiedShape](), list[float](), []
    for repeat, draw in enumerate(draws, 1):
        train, test = (np.flatnonzero(np.isin(indices, part)) for part in (draw.train, draw.test))
        is_copied = np.isin(copies[test], copies[train])
        if not collection.has_own_split:  # as in any random split, copies stay on one side
            test, is_copied = test[~is_copied], is_copied[~is_copied]
        if not len(test):
            raise DataError(f"no shape is left to score once {shots} of each class are labelled")
        rows = name_probabilities(encoder, classes, views[test], (views[train], targets[train]))
        for row, best, copied in zip(test, rows.argmax(axis=1), is_copied.tolist(), strict=True):
            label, predicted = classes[targets[row]], classes[best]
            outcomes.append(ClassifiedShape(repeat, found.paths[row], label, predicted, copied))
        top_probabilities += rows.max(axis=1).tolist()
        splits.append(Split(train, test))

    first, protocol = splits[0], replace(protocol, task="classify", repeats=repeats)
    usual = conditions_of(method, protocol, run.seed, "names", len(first.train), len(first.test))
    conditions = replace(usual, labels_used=bool(shots), fitted_on_scored_shapes=bool(shots))
    base = conditions, tuple(split.mark(members) for split in splits), found.notes, found.failures
    embed = partial(pooled, views[first.test])
    return Classification(*base, classes, tuple(outcomes), embed, top_probabilities.copy)


def _draw_shots(collection: Collection, shots: int, run: Run) -> Split:
    """Return a few-shot split, with `shots` random training examples of each class.

    The test set is the other shapes, except those that share a group with an example. If the
    collection has its own split, the examples come from its training part, and the test shapes from
    its test part.
    """
    members, is_own, rng = collection.members, collection.has_own_split, run.generator("shots")
    trainable, testable = (
        [n for n, m in enumerate(members) if not is_own or m.split == part]
        for part in ("train", "test")
    )
    train: list[int] = []
    for label in collection.classes:
        of_class = [n for n in trainable if members[n].label == label]
        train += rng.permutation(of_class)[:shots].tolist()
    groups, taken = {members[n].group for n in train} - {None}, set(train)
    test = [n for n in testable if n not in taken and members[n].group not in groups]
    return Split(np.array(train, int), np.array(test, int))
