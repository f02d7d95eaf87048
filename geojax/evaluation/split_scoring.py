"""Score fitted models on the test parts of their splits, for classification or retrieval."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from geojax.data.extraction.results import Descriptors
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.queries import (
    CopyIds,
    Indices,
    LabelledGallery,
    QueryDistances,
    score_queries,
)
from geojax.evaluation.results import (
    Classification,
    ClassifiedShape,
    Conditions,
    Evaluation,
    Retrieval,
)
from geojax.evaluation.trials import LabelledInputs
from geojax.learning.calibration import with_temperature
from geojax.learning.neighbours.ranker import Ranker
from geojax.learning.neighbours.ranking import Distances, Vectors
from geojax.methods.contract import Method
from geojax.methods.models.model import Model
from geojax.methods.pipeline import Inputs


class FittedSplit(NamedTuple):
    """A fitted model with the shapes that it is to be scored on.

    Attributes:
        model: The model.
        test: The shapes to score.
        learned: The copy ids, as in `test.copies`, of the shapes whose labels the model learned.
        calibrate: Computes the inverse temperature that calibrates the model's probabilities. It
            may have to train again, so it is called only if the probabilities are asked for.
    """

    model: Model
    test: LabelledInputs
    learned: Indices
    calibrate: Callable[[], float] = lambda: 1.0


FittedSplits = Iterable[FittedSplit]  # usually lazy, so that few models are in memory at once


def conditions_of(
    method: Method, protocol: Protocol, seed: int | None, kind: str, train: int, test: int
) -> Conditions:
    """Return the conditions of scoring a `method` on a split of `train` and `test` many shapes.

    `kind` is the kind of split. Every test shape counts as a query, and a method that learns no
    labels counts as fitted on the scored shapes.
    """
    return Conditions(
        method=method.name,
        settings=method.settings,
        up=method.up,
        task=protocol.task,
        seed=seed,
        repeats=protocol.repeats,
        split=kind,
        train_shapes=train,
        test_shapes=test,
        queries=test,
        labels_used=protocol.uses_labels,
        fitted_on_scored_shapes=not protocol.uses_labels,
    )


def score_fitted(
    fitted: FittedSplits, base: Evaluation, queries: LabelledInputs | None, protocol: Protocol
) -> Classification | Retrieval:
    """Score the fitted model of each repeat on the protocol's task: classification or retrieval.

    Args:
        fitted: The model and the test shapes of each repeat.
        base: The conditions, splits, notes and failures, which the result takes over.
        queries: Separate queries for retrieval. Without them, every test shape is a query.
        protocol: The task, and the length of any lists for SHREC's measures.
    """
    if protocol.task == "classify":
        return _score_classification(fitted, base)
    return _score_retrieval(fitted, base, queries, protocol.list_length)


def _score_classification(fitted: FittedSplits, base: Evaluation) -> Classification:
    """Classify each repeat's test shapes, and return `base` with the predictions added."""
    outcomes: list[ClassifiedShape] = []
    classes: set[str] = set()
    weights, first, uncalibrated = [], None, []
    for repeat, split in enumerate(fitted, 1):
        model, test, first = split.model, split.test, first or split
        probabilities = model.probabilities(test.found.descriptors)
        weights.append(model.weights)
        classes |= {*model.classes, *test.labels}
        predicted = (model.classes[best] for best in probabilities.argmax(axis=1))
        copied = np.isin(test.copies, split.learned).tolist()
        columns = test.found.paths, test.labels, predicted, copied
        outcomes += map(partial(ClassifiedShape, repeat), *columns)
        uncalibrated.append((probabilities, split.calibrate))

    def top_probabilities() -> Sequence[float]:
        calibrated = (with_temperature(rows, calibrate()) for rows, calibrate in uncalibrated)
        return np.concatenate([rows.max(axis=1) for rows in calibrated]).tolist()

    return Classification(
        **vars(replace(base, weights=tuple(weights))),
        classes=tuple(sorted(classes)),
        outcomes=tuple(outcomes),
        embed=partial(_test_vectors, cast(FittedSplit, first)),
        probabilities=top_probabilities,
    )


def _score_retrieval(
    fitted: FittedSplits, base: Evaluation, queries: LabelledInputs | None, list_length: int | None
) -> Retrieval:
    """Score retrieval among each repeat's test shapes, and return `base` with those scores added.

    If `queries` is None, each test shape in turn is the query, and the others are ranked.
    """
    first, repeats, weights, notes, failures = None, [], [], base.notes, base.failures
    for model, gallery, learned, _ in fitted:
        distances = _query_distances(model, gallery, queries)
        copies = CopyIds((queries or gallery).copies, gallery.copies, learned)
        repeats.append(score_queries(distances, list_length, copies))
        first = first or distances
        weights.append(model.weights)
    if queries:
        notes += tuple(f"queries: {note}" for note in queries.found.notes)
        failures += queries.found.failures
    base = replace(base, weights=tuple(weights), notes=notes + repeats[0].notes, failures=failures)
    distances = cast(QueryDistances, first)
    return Retrieval(
        **vars(base), repeats=tuple(repeats), distances=distances, list_length=list_length
    )


def _test_vectors(split: FittedSplit) -> Vectors:
    """Return the model's embedding of each test shape of a `split`."""
    return split.model.embed(split.test.found.descriptors).vectors


def _query_distances(
    model: Model, gallery: LabelledInputs, queries: LabelledInputs | None
) -> QueryDistances:
    """Embed the `gallery` and the `queries`, and return their lazily computed distances.

    If `queries` is None, the gallery's own shapes are the queries.
    """
    embedding = query_embedding = model.embed(gallery.found.descriptors)
    own_indices = np.arange(len(gallery.members))
    if queries is not None:
        query_embedding = model.embed(queries.found.descriptors)
        own_indices = _indices_in_gallery(queries.found, gallery.found)
    ranker = Ranker.of(embedding, model.pipeline.ranking)

    def rows(indices: Indices) -> Iterator[Distances]:
        return ranker.rows(query_embedding.select(indices))

    members, reranked = (queries or gallery).members, ranker.graph is not None
    return QueryDistances(
        members, LabelledGallery(gallery.members), own_indices, rows, embedding.vectors, reranked
    )


def _indices_in_gallery(queries: Descriptors[Inputs], gallery: Descriptors[Inputs]) -> Indices:
    """Return for each query the index of the gallery's file with the same content, or -1.

    Of several such files, the one with the query's file name is preferred.
    """
    by_content = {digest: index for index, digest in enumerate(gallery.digests)}
    by_name = {key: index for index, key in enumerate(_file_keys(gallery))}
    return np.array([by_name.get(key, by_content.get(key[0], -1)) for key in _file_keys(queries)])


def _file_keys(found: Descriptors[Inputs]) -> Iterator[tuple[str, str]]:
    """Return the digest and the file name of each shape."""
    return zip(found.digests, (Path(path).name for path in found.paths), strict=True)
