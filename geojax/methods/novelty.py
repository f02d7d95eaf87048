"""Telling a shape that is unlike all the training shapes, by its distance from the nearest."""

import numpy as np
from jaxtyping import Bool

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted
from geojax.neighbours.candidates import nearest_others
from geojax.neighbours.ranking import distance_rows

REFERENCES = 4096

_FALSE_ALARMS = 0.02
_LOOKED_AT = 8
_COPY = 1e-3  # of the features' spread


def fit_novelty(features: Rows) -> Fitted:
    """A conformal limit: about 2% of shapes like these lie farther than it from their nearest.

    Copies are passed over, since they say nothing of how far a new shape may lie.
    """
    references = features.astype(np.float32)
    gaps = nearest_others(references, min(_LOOKED_AT, len(references) - 1), None)[1]
    distinct = gaps > _COPY * np.sqrt(references.var(axis=0).sum())
    nearest = np.where(distinct, gaps, gaps[:, -1:]).min(axis=1)
    limit = np.quantile(nearest, 1 - _FALSE_ALARMS, method="higher")
    return {"references": references, "limit": np.array(limit)}


def is_unfamiliar(fitted: Fitted, features: Rows) -> Bool[np.ndarray, " _shapes"]:
    rows = distance_rows(features.astype(np.float32), fitted["references"], "euclidean")
    return np.array([row.min() for row in rows]) > fitted["limit"]
