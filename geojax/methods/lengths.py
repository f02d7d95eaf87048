"""Scaling rows of features to length 1, so that only their direction counts."""

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Rows

_TINY = 1e-9


def unit_rows(rows: Rows) -> Rows:
    """Each row at length 1, unless it is zero."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=_TINY)


def unit_groups(groups: Float[np.ndarray, "shapes groups features"]) -> Rows:
    """Rows of length 1, in which each group has an equal part."""
    lengths = np.linalg.norm(groups, axis=2, keepdims=True) * groups.shape[1] ** 0.5
    return (groups / lengths.clip(min=_TINY)).reshape(len(groups), -1)
