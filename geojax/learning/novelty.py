"""Novelty detection: telling a shape that is unlike all the training shapes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows
from geojax.neighbours.candidates import nearest_others
from geojax.neighbours.ranking import distance_rows

MOST_REFERENCES = 4096
FALSE_ALARM_RATE = 0.02

_NEIGHBOURS = 8  # among which a shape's nearest that is no copy is sought
_COPY_DISTANCE = 1e-3  # of the features' spread


class Novelty(NamedTuple):
    """A shape is unfamiliar if it is farther than `limit` from all the `references`."""

    references: Rows
    limit: float


def fit_novelty(features: Rows) -> Novelty:
    """The conformal limit that about 2% of shapes like those with these `features` exceed.

    Copies are passed over, since they say nothing of how far a new shape may lie.
    """
    references = features.astype(np.float32)
    gaps = nearest_others(references, min(_NEIGHBOURS, len(references) - 1), None)[1]
    distinct = gaps > _COPY_DISTANCE * np.sqrt(references.var(axis=0).sum())
    nearest = np.where(distinct, gaps, gaps[:, -1:]).min(axis=1)
    return Novelty(references, float(np.quantile(nearest, 1 - FALSE_ALARM_RATE, method="higher")))


def past_limit(novelty: Novelty, features: Rows) -> Float[np.ndarray, " _shapes"]:
    """For each row of `features`, how far it lies past the limit of a fitted `novelty`."""
    rows = distance_rows(features.astype(np.float32), novelty.references, "euclidean")
    return np.array([row.min() for row in rows]) - novelty.limit
