"""Running a protocol: describe once, then fit and score on each split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geojax.data.extraction import Descriptions, extract
from geojax.data.records import Collection, some_of
from geojax.data.splits import Split, shared_content
from geojax.evaluation.measures import RetrievalScores, retrieval_scores
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Conditions, Retrieval
from geojax.methods.contract import Method, Targets
from geojax.methods.model import Model, fit_model
from geojax.neighbours.ranking import Ranked, Ranking, name_rankings, rank
from geojax.progress import progress
from geojax.settings import flatten
from geojax.training.run import Run

_RANKS_KEPT = 10


@dataclass(frozen=True, eq=False)
class _Described:
    found: Descriptions
    classes: tuple[str, ...]
    targets: Targets


def run_protocol(
    collection: Collection, method: Method, protocol: Protocol, run: Run, jobs: int | None
) -> Classification | Retrieval:
    collection = collection.labelled()
    kind = protocol.split_kind(collection)
    protocol.splits(collection, kind, run)  # an impossible split should not wait for descriptors
    found = extract(collection, method.descriptor, jobs)
    found.require_some()
    collection = collection.select(found.indices).labelled()
    splits = protocol.splits(collection, kind, run)

    number = {label: index for index, label in enumerate(collection.classes)}
    targets = np.array([number[str(member.label)] for member in collection.members])
    shapes = _Described(found, collection.classes, targets)
    conditions = Conditions(
        method=method.name,
        settings=flatten(method),
        task=protocol.task,
        seed=run.seed,
        repeats=protocol.repeats,
        split=kind,
        train_shapes=len(splits[0].train),
        test_shapes=len(splits[0].test),
        labels_used=protocol.uses_labels,
        fitted_on_scored_shapes=not protocol.uses_labels,
    )
    notes = found.notes + (
        _split_notes(collection, found, splits) if protocol.uses_labels else _twin_notes(found)
    )
    fits = _fit_each(method, shapes, splits, protocol.uses_labels, run)
    if protocol.task == "classify":
        return Classification(conditions, notes, found.failures, **_classify(shapes, fits))
    return Retrieval(conditions, notes, found.failures, **_retrieve(shapes, fits))


def _fit_each(
    method: Method, shapes: _Described, splits: Sequence[Split], uses_labels: bool, run: Run
) -> Iterator[tuple[Model, Split]]:
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            labels = (
                [shapes.classes[t] for t in shapes.targets[split.train]] if uses_labels else None
            )
            descriptors = shapes.found.descriptors[split.train]
            yield fit_model(method, descriptors, labels, run.stage(f"repeat {repeat}")), split
            advance(1)


def _classify(shapes: _Described, fits: Iterable[tuple[Model, Split]]) -> dict[str, Any]:
    confusion, accuracies = np.zeros((len(shapes.classes),) * 2, np.int64), []
    for model, split in fits:
        chances = model.method.probabilities(model.fitted, shapes.found.descriptors[split.test])
        predicted = np.array([shapes.classes.index(c) for c in model.classes])[chances.argmax(1)]
        np.add.at(confusion, (shapes.targets[split.test], predicted), 1)
        accuracies.append(float(np.mean(predicted == shapes.targets[split.test])))
    return {"accuracies": tuple(accuracies), "classes": shapes.classes, "confusion": confusion}


def _retrieve(shapes: _Described, fits: Iterable[tuple[Model, Split]]) -> dict[str, Any]:
    scores = []
    rankings: tuple[Ranking, ...] = ()
    for model, split in fits:
        embedded = model.method.embed(model.fitted, shapes.found.descriptors[split.test])
        tops: list[Ranked] = []
        blocks = _keeping_tops(rank(embedded, None, model.method.metric), tops)
        scores.append(retrieval_scores(blocks, shapes.targets[split.test]))
        paths = [shapes.found.paths[index] for index in split.test]
        rankings = rankings or name_rankings(tops, paths, paths)
    micro, macro = zip(*scores, strict=True)
    return {
        "micro": RetrievalScores.mean_of(np.array([repeat.as_row() for repeat in micro])),
        "macro": RetrievalScores.mean_of(np.array([repeat.as_row() for repeat in macro])),
        "micro_by_repeat": micro,
        "rankings": rankings,
    }


def _keeping_tops(blocks: Iterable[Ranked], tops: list[Ranked]) -> Iterator[Ranked]:
    for block in blocks:
        tops.append(block.top(_RANKS_KEPT))
        yield block


def _split_notes(
    collection: Collection, found: Descriptions, splits: Sequence[Split]
) -> tuple[str, ...]:
    notes = []
    if unused := len(found.paths) - len(splits[0].train) - len(splits[0].test):
        notes.append(f"left out {unused:,} shapes that are in neither the train nor the test part")
    if shared := {pair for s in splits for pair in shared_content(found.paths, found.digests, s)}:
        notes.append(f"identical files lie on both sides of a split: {some_of(sorted(shared))}")
    if not collection.has_own_split and any(member.split for member in collection.members):
        notes.append(
            "split at random, since the collection does not have both a train and a test part"
        )
    return tuple(notes)


def _twin_notes(found: Descriptions) -> tuple[str, ...]:
    first: dict[str, str] = {}
    pairs = (
        (first.setdefault(d, path), path)
        for d, path in zip(found.digests, found.paths, strict=True)
    )
    twins = [" = ".join(pair) for pair in pairs if pair[0] != pair[1]]
    return (f"identical files find each other first: {some_of(twins)}",) if twins else ()
