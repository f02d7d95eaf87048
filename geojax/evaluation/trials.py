"""One fitted model and the shapes that it is scored on, and what comes of several such trials."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from geojax.datasets.records import Collection, Member
from geojax.evaluation.comparison import Comparison, Copies, Gallery, Indices, score_comparison
from geojax.evaluation.results import Outcome
from geojax.extraction.extract import Descriptions
from geojax.methods.contract import Fitted, Inputs
from geojax.methods.model import Model
from geojax.methods.safeguards import calibrated, tempered
from geojax.neighbours.ranker import Ranker
from geojax.neighbours.ranking import Distances


@dataclass(frozen=True, eq=False)
class Described:
    """A method's inputs for labelled shapes. `members` go by their names, in the same order.

    Copies of one shape have the same number in `copies`.
    """

    found: Descriptions[Inputs]
    members: tuple[Member, ...]
    copies: Indices

    @classmethod
    def of(cls, collection: Collection, found: Descriptions[Inputs], copies: Indices) -> Self:
        """`copies` has a number for each member of the collection."""
        found.require_some()
        kept = collection.select(found.indices).members
        named = tuple(replace(m, shape=path) for m, path in zip(kept, found.paths, strict=True))
        return cls(found, named, copies[list(found.indices)])

    @property
    def labels(self) -> list[str]:
        return [str(member.label) for member in self.members]

    def select(self, rows: Indices) -> Self:
        members = tuple(self.members[row] for row in rows)
        return type(self)(self.found.select(rows), members, self.copies[rows])


class Trial(NamedTuple):
    """A model and the shapes that it is scored on. `learned` numbers those whose labels it knows.

    `calibrate`, if there is one, gives what the model needs for honest probabilities.
    """

    model: Model
    shapes: Described
    learned: Indices
    calibrate: Callable[[], Fitted] | None = None


def classify(trials: Iterable[Trial]) -> dict[str, Any]:
    """The fields of a `Classification`."""
    outcomes: list[Outcome] = []
    classes: set[str] = set()
    weights, embed, pending = [], None, []
    for repeat, (model, shapes, learned, calibrate) in enumerate(trials, 1):
        chances = calibrated(model.method, model.fitted, shapes.found.descriptors)
        weights.append(model.weights)
        embed = embed or partial(model.method.embed, model.fitted, shapes.found.descriptors)
        classes |= {*model.classes, *shapes.labels}
        named = (model.classes[best] for best in chances.argmax(axis=1))
        leaked = np.isin(shapes.copies, learned).tolist()
        outcomes += map(partial(Outcome, repeat), shapes.found.paths, shapes.labels, named, leaked)
        pending.append((chances, calibrate))

    def probabilities() -> list[float]:
        rows = (tempered(chances, fit() if fit else {}) for chances, fit in pending)
        return np.concatenate([chances.max(axis=1) for chances in rows]).tolist()

    fields = {"outcomes": tuple(outcomes), "weights": tuple(weights), "embed": embed}
    return {"classes": tuple(sorted(classes)), "probabilities": probabilities, **fields}


def retrieve(
    trials: Iterable[Trial], queries: Described | None, list_length: int | None
) -> dict[str, Any]:
    """The fields of a `Retrieval`. Without `queries`, each shape of the gallery is one."""
    first, repeats, weights = None, [], []
    for model, gallery, learned, _ in trials:
        comparison, asked = _compare(model, gallery, queries), (queries or gallery).copies
        copies = Copies(asked, gallery.copies, learned)
        repeats.append(score_comparison(comparison, list_length, copies))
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
