"""Suggesting labels for the rest of a library, from those that people have given."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geojax.app.library.catalogue import Catalogue, Entry
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.learning.ridge import KernelRidge, class_scores
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run


class Suggestion(NamedTuple):
    """The likeliest `label` of an `entry`, the `runner_up`, and their `margin` in score."""

    entry: Entry
    label: str | None = None
    runner_up: str | None = None
    margin: float | None = None


def suggest(catalogue: Catalogue, labels: Mapping[str, str]) -> list[Suggestion]:
    """A suggestion for each file of a `catalogue` that lacks one of the `labels`, by its id.

    The most doubtful comes first. Scores fall to zero away from all labelled shapes, so that is
    one between two classes, or one of a kind that has no name yet. With fewer than two
    classes the suggestions are empty, in an order that mixes the folders.
    """
    classes = sorted(set(labels.values()))
    rest = [entry for entry in catalogue.files if entry.id not in labels]
    if catalogue.index is None or len(classes) < 2 or not rest:
        return [Suggestion(entry) for entry in sorted(rest)]
    vectors = one_vector_each(catalogue.index.gallery.ranker.gallery.vectors)
    rows = unit_rows(vectors - vectors.mean(axis=0))
    known = rows[np.array([catalogue[key].row for key in labels])]
    targets = np.searchsorted(classes, list(labels.values()))
    scores = class_scores(
        KernelRidge().fit(known, targets, Run()), rows[np.array([e.row for e in rest])]
    )
    best = np.argsort(-scores)[:, :2]
    margins = np.subtract(*np.take_along_axis(scores, best, 1).T)
    return [
        Suggestion(rest[n], classes[best[n, 0]], classes[best[n, 1]], float(margins[n]))
        for n in np.argsort(margins, kind="stable")
    ]
