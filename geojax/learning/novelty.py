"""Novelty detection: telling a shape that is unlike all the training shapes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets
from geojax.learning.neighbours.ranking import distance_rows

MOST_REFERENCES = 4096
FALSE_ALARM_RATE = 0.02

_COPY_DISTANCE = 1e-3  # of the features' spread


class Novelty(NamedTuple):
    """A shape is unfamiliar if it is farther than `limit` from all the `references`."""

    references: Rows
    limit: float


def fit_novelty(features: Rows, subjects: Targets) -> Novelty:
    """Find the distance that about 2% of new shapes like those with these `features` exceed.

    It is a conformal quantile of the distance from each shape to its nearest one of another of the
    `subjects`. Copies are passed over too, since they say nothing of how far a new shape may lie.
    """
    references = features.astype(np.float32)
    least = _COPY_DISTANCE * np.sqrt(references.var(axis=0).sum())
    nearest = []
    for subject, gaps in zip(
        subjects, distance_rows(references, references, "euclidean"), strict=True
    ):
        others = gaps[(subjects != subject) & (gaps > least)]
        nearest.append(others.min() if len(others) else gaps.max())
    return Novelty(references, float(np.quantile(nearest, 1 - FALSE_ALARM_RATE, method="higher")))


def past_limit(novelty: Novelty, features: Rows) -> Float[np.ndarray, " _shapes"]:
    """For each row of `features`, how far it lies past the limit of a fitted `novelty`."""
    rows = distance_rows(features.astype(np.float32), novelty.references, "euclidean")
    return np.array([row.min() for row in rows]) - novelty.limit
