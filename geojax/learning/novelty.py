"""Novelty detection: flagging a shape that is far from all the training shapes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets
from geojax.learning.neighbours.ranking import distance_rows

# The most training shapes that a model keeps as references, which bounds its size.
MAX_REFERENCES = 4096
# The share of shapes like the training set that are flagged as unfamiliar. It is a convention, and
# is not tuned.
FALSE_ALARM_RATE = 0.02

# Rows count as duplicates within this share of the root of the features' total variance. No tuning
# is on record.
_DUPLICATE_DISTANCE = 1e-3


class Novelty(NamedTuple):
    """A fitted detector. It flags a shape that is farther than `threshold` from all
    `references`.
    """

    references: Rows
    threshold: float


def fit_novelty(features: Rows, subjects: Targets) -> Novelty:
    """Fit a detector that flags about 2% of new shapes like those with these `features`.

    The threshold is a conformal quantile of each shape's distance to the nearest shape of other
    `subjects`. Duplicates are skipped, since they say nothing of how far a new shape may lie.
    """
    references = features.astype(np.float32)
    min_distance = _DUPLICATE_DISTANCE * np.sqrt(references.var(axis=0).sum())
    nearest, rows = [], distance_rows(references, references, "euclidean")
    for subject, distances in zip(subjects, rows, strict=True):
        others = distances[(subjects != subject) & (distances > min_distance)]
        nearest.append(others.min() if len(others) else distances.max())
    return Novelty(references, float(np.quantile(nearest, 1 - FALSE_ALARM_RATE, method="higher")))


def novelty_margins(novelty: Novelty, features: Rows) -> Float[np.ndarray, " _shapes"]:
    """Return each row's distance to its nearest reference, less the `novelty`'s threshold."""
    rows = distance_rows(features.astype(np.float32), novelty.references, "euclidean")
    return np.array([row.min() for row in rows]) - novelty.threshold
