"""Absolute size as one more feature, for methods whose own features are free of it.

The other features are scaled to a usual length of 1, so a shape that is e times as large counts
about as much as a shape of another kind.
"""

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Arrays, Rows
from geojax.methods.contract import Fitted

_TINY = 1e-6


def log_size(arrays: Arrays) -> float:
    """A shape's size is the root of its area."""
    return float(np.log(arrays["area"]) / 2)


def split_size(rows: Rows, keep_size: bool) -> tuple[Rows, Float[np.ndarray, "_shapes _sizes"]]:
    """The features, and the last column if it is the size, or else no column."""
    features, sizes = np.hsplit(rows, [rows.shape[1] - keep_size])
    return features, sizes


def fit_scale(features: Rows, sizes: Rows) -> Fitted:
    length = max(np.sqrt(features.var(axis=0).sum()), _TINY)
    factors = np.append(np.full(features.shape[1], 1 / length), np.ones(sizes.shape[1]))
    return {"centre": np.hstack([features, sizes]).mean(axis=0), "factors": factors}


def scaled(scale: Fitted, features: Rows, sizes: Rows) -> Rows:
    return (np.hstack([features, sizes]) - scale["centre"]) * scale["factors"]
