"""One fitted model and the shapes that it is scored on, and what comes of several such trials."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from geojax.data.extraction import Descriptions
from geojax.data.records import Collection, Member
from geojax.evaluation.comparison import Comparison, Gallery, Indices, score_comparison
from geojax.evaluation.results import Prediction
from geojax.methods.contract import Inputs
from geojax.methods.model import Model
from geojax.methods.safeguards import calibrated
from geojax.neighbours.ranker import Ranker
from geojax.neighbours.ranking import Distances


@dataclass(frozen=True, eq=False)
class Described:
    """A method's inputs for labelled shapes. `members` go by their names, in the same order."""

    found: Descriptions[Inputs]
    members: tuple[Member, ...]

    @classmethod
    def of(cls, collection: Collection, found: Descriptions[Inputs]) -> Self:
        found.require_some()
        kept = collection.select(found.indices).members
        named = tuple(replace(m, shape=path) for m, path in zip(kept, found.paths, strict=True))
        return cls(found, named)

    @property
    def labels(self) -> list[str]:
        return [str(member.label) for member in self.members]

    def select(self, rows: Indices) -> Self:
        return replace(
            self, found=self.found.select(rows), members=tuple(self.members[r] for r in rows)
        )


Trial = tuple[Model, Described]


def classify(trials: Iterable[Trial]) -> dict[str, Any]:
    """The fields of a `Classification`."""
    predictions: list[Prediction] = []
    classes: set[str] = set()
    weights, embed = [], None
    for repeat, (model, shapes) in enumerate(trials, 1):
        chances = calibrated(model.method, model.fitted, shapes.found.descriptors)
        weights.append(model.weights)
        embed = embed or partial(model.method.embed, model.fitted, shapes.found.descriptors)
        classes |= {*model.classes, *shapes.labels}
        predictions += [
            Prediction(repeat, path, label, model.classes[row.argmax()], float(row.max()))
            for path, label, row in zip(shapes.found.paths, shapes.labels, chances, strict=True)
        ]
    fields = {"predictions": tuple(predictions), "weights": tuple(weights), "embed": embed}
    return {"classes": tuple(sorted(classes)), **fields}


def retrieve(
    trials: Iterable[Trial], queries: Described | None, list_length: int | None
) -> dict[str, Any]:
    """The fields of a `Retrieval`. Without `queries`, each shape of the gallery is one."""
    first, repeats, weights = None, [], []
    for model, gallery in trials:
        comparison = _compare(model, gallery, queries)
        repeats.append(score_comparison(comparison, list_length))
        first = first or comparison
        weights.append(model.weights)
    fields = {"comparison": first, "list_length": list_length, "weights": tuple(weights)}
    return {"repeats": tuple(repeats), **fields}


def _compare(model: Model, gallery: Described, queries: Described | None) -> Comparison:
    known = asked = model.method.embed(model.fitted, gallery.found.descriptors)
    places = np.arange(len(known))
    if queries is not None:
        asked = model.method.embed(model.fitted, queries.found.descriptors)
        places = _places(queries.found, gallery.found)

    ranker = Ranker.of(known, model.rules)

    def rows(indices: Indices) -> Iterator[Distances]:
        return ranker.rows(asked[indices])

    return Comparison(
        (queries or gallery).members,
        Gallery(gallery.members),
        places,
        rows,
        known,
        ranker.graph is not None,
    )


def _places(queries: Descriptions[Inputs], gallery: Descriptions[Inputs]) -> Indices:
    """A query is the gallery's shape that has its content, and of several the one of its name."""
    by_content = {digest: place for place, digest in enumerate(gallery.digests)}
    by_name = {key: place for place, key in enumerate(_keys(gallery))}
    return np.array([by_name.get(key, by_content.get(key[0], -1)) for key in _keys(queries)])


def _keys(found: Descriptions[Inputs]) -> list[tuple[str, str]]:
    return [
        (digest, Path(path).name) for digest, path in zip(found.digests, found.paths, strict=True)
    ]
