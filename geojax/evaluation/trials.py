"""One fitted model and the shapes that it is scored on, and the result of several such trials."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np

from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, Member
from geojax.data.splits import Split, Subjects, subjects_of
from geojax.evaluation.queries import (
    Copies,
    Indices,
    LabelledGallery,
    QueryDistances,
    score_queries,
)
from geojax.evaluation.results import Classification, Evaluation, Outcome, Retrieval
from geojax.learning.calibration import with_temperature
from geojax.learning.neighbours.ranker import Ranker
from geojax.learning.neighbours.ranking import Distances, Vectors
from geojax.methods.models.model import Model
from geojax.methods.pipeline import Inputs


@dataclass(frozen=True, eq=False)
class LabelledInputs:
    """A method's inputs for labelled shapes.

    Attributes:
        found: The inputs.
        members: Each shape's label, split and group, with its name in place of the shape.
        copies: A number for each shape, which its copies share.
    """

    found: Descriptors[Inputs]
    members: tuple[Member, ...]
    copies: Indices

    @classmethod
    def of(cls, collection: Collection, found: Descriptors[Inputs], copies: Indices) -> Self:
        """For the shapes of a `collection` that were `found`, each with its number in `copies`."""
        kept = collection.select(found.indices).members
        named = tuple(replace(m, shape=path) for m, path in zip(kept, found.paths, strict=True))
        return cls(found, named, copies)

    @property
    def labels(self) -> list[str]:
        """The label of each shape."""
        return [str(member.label) for member in self.members]

    @cached_property
    def subjects(self) -> Subjects:
        """A number from 0 for each shape, which its group and its copies share."""
        return subjects_of(self.members, self.copies.tolist())

    def select(self, rows: Indices) -> Self:
        """The shapes at these `rows`."""
        members = tuple(self.members[row] for row in rows)
        return type(self)(self.found.select(rows), members, self.copies[rows])

    def sides(self, split: Split) -> list[Member]:
        """The members, each marked with its side of a `split`."""
        side = dict.fromkeys(split.train.tolist(), "train")
        side |= dict.fromkeys(split.test.tolist(), "test")
        return [replace(member, split=side.get(row)) for row, member in enumerate(self.members)]


class Trial(NamedTuple):
    """A model, and the shapes that it is scored on.

    Attributes:
        model: The model.
        shapes: The shapes.
        learned: The numbers, among `shapes.copies`, of the shapes whose labels it knows.
        calibrate: Gives the inverse temperature that the model still lacks. That may be slow.
    """

    model: Model
    shapes: LabelledInputs
    learned: Indices
    calibrate: Callable[[], float] = lambda: 1.0


def classify(trials: Iterable[Trial], about: Evaluation) -> Classification:
    """The classification that the `trials` make, under the conditions and notes in `about`."""
    outcomes: list[Outcome] = []
    classes: set[str] = set()
    weights, first, uncalibrated = [], None, []
    for repeat, trial in enumerate(trials, 1):
        model, shapes, first = trial.model, trial.shapes, first or trial
        chances = model.probabilities(shapes.found.descriptors)
        weights.append(model.weights)
        classes |= {*model.classes, *shapes.labels}
        named = (model.classes[best] for best in chances.argmax(axis=1))
        leaked = np.isin(shapes.copies, trial.learned).tolist()
        outcomes += map(partial(Outcome, repeat), shapes.found.paths, shapes.labels, named, leaked)
        uncalibrated.append((chances, trial.calibrate))

    def probabilities() -> Sequence[float]:
        rows = (with_temperature(chances, calibrate()) for chances, calibrate in uncalibrated)
        return np.concatenate([chances.max(axis=1) for chances in rows]).tolist()

    return Classification(
        **vars(replace(about, weights=tuple(weights))),
        classes=tuple(sorted(classes)),
        outcomes=tuple(outcomes),
        embed=partial(_vectors, cast(Trial, first)),
        probabilities=probabilities,
    )


def retrieve(
    trials: Iterable[Trial],
    about: Evaluation,
    queries: LabelledInputs | None,
    list_length: int | None,
) -> Retrieval:
    """The retrieval that the `trials` make, under the conditions and notes in `about`.

    Without `queries`, each of a trial's shapes is one. `list_length` adds SHREC's measures.
    """
    first, repeats, weights = None, [], []
    for model, gallery, learned, _ in trials:
        ranked = _distances(model, gallery, queries)
        copies = Copies((queries or gallery).copies, gallery.copies, learned)
        repeats.append(score_queries(ranked, list_length, copies))
        first = first or ranked
        weights.append(model.weights)
    return Retrieval(
        **vars(replace(about, weights=tuple(weights), notes=about.notes + repeats[0].notes)),
        repeats=tuple(repeats),
        distances=cast(QueryDistances, first),
        list_length=list_length,
    )


def _vectors(trial: Trial) -> Vectors:
    return trial.model.embed(trial.shapes.found.descriptors).vectors


def _distances(
    model: Model, gallery: LabelledInputs, queries: LabelledInputs | None
) -> QueryDistances:
    known = asked = model.embed(gallery.found.descriptors)
    places = np.arange(len(gallery.members))
    if queries is not None:
        asked = model.embed(queries.found.descriptors)
        places = _places(queries.found, gallery.found)
    ranker = Ranker.of(known, model.pipeline.ranking)

    def rows(indices: Indices) -> Iterator[Distances]:
        return ranker.rows(asked.select(indices))

    members, reranked = (queries or gallery).members, ranker.graph is not None
    return QueryDistances(
        members, LabelledGallery(gallery.members), places, rows, known.vectors, reranked
    )


def _places(queries: Descriptors[Inputs], gallery: Descriptors[Inputs]) -> Indices:
    """A query is the gallery's shape that has its content, and of several the one of its name."""
    by_content = {digest: place for place, digest in enumerate(gallery.digests)}
    by_name = {key: place for place, key in enumerate(_keys(gallery))}
    return np.array([by_name.get(key, by_content.get(key[0], -1)) for key in _keys(queries)])


def _keys(found: Descriptors[Inputs]) -> list[tuple[str, str]]:
    return [
        (digest, Path(path).name) for digest, path in zip(found.digests, found.paths, strict=True)
    ]
