"""Suggesting labels for a library's unlabelled files, by kernel ridge on the labelled ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.learning.ridge import KernelRidge, class_scores
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run


class LabelSuggestion(NamedTuple):
    """The likeliest `label` of an `entry`, the `runner_up`, and the `margin` in their scores."""

    entry: CatalogueEntry
    label: str | None = None
    runner_up: str | None = None
    margin: float | None = None


def suggest(catalogue: Catalogue, labels: Mapping[str, str]) -> list[LabelSuggestion]:
    """Return a suggestion for each file whose id is not in `labels`, the smallest margin first.

    Scores fall to zero far from all labelled shapes. So a small margin means that a shape lies
    between two classes, or is of a kind that has no label yet. With fewer than two classes the
    suggestions name no label, and come in the order of their ids, which mixes the folders.
    """
    classes = sorted(set(labels.values()))
    rest = [entry for entry in catalogue.files if entry.id not in labels]
    if catalogue.index is None or len(classes) < 2 or not rest:
        return [LabelSuggestion(entry) for entry in sorted(rest)]
    vectors = one_vector_each(catalogue.index.gallery.ranker.gallery.vectors)
    rows = unit_rows(vectors - vectors.mean(axis=0))
    known = rows[np.array([catalogue[key].row for key in labels])]
    targets = np.searchsorted(classes, list(labels.values()))
    classifier = KernelRidge().fit(known, targets, Run())
    scores = class_scores(classifier, rows[np.array([entry.row for entry in rest])])
    best = np.argsort(-scores)[:, :2]
    margins = np.subtract(*np.take_along_axis(scores, best, 1).T)
    return [
        LabelSuggestion(rest[n], classes[best[n, 0]], classes[best[n, 1]], float(margins[n]))
        for n in np.argsort(margins, kind="stable")
    ]
