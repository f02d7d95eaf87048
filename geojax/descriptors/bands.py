"""Pooling what is known at each point over bands of equal area, whatever the points' order."""

import numpy as np
from jaxtyping import Float


def band_means(
    values: Float[np.ndarray, "points channels"],
    weights: Float[np.ndarray, " points"],
    key: Float[np.ndarray, " points"],
    count: int,
) -> Float[np.ndarray, "channels count"]:
    """Each column's mean over `count` equal shares of the area, from the lowest `key` upwards."""
    order = np.argsort(key, kind="stable")
    return _means_in_order(
        values.T[:, order], np.broadcast_to(weights[order], values.T.shape), count
    )


def quantiles(
    values: Float[np.ndarray, "points channels"], weights: Float[np.ndarray, " points"], count: int
) -> Float[np.ndarray, "channels count"]:
    """`band_means` with each column as its own key. Unlike a plain quantile, this is continuous.

    >>> quantiles(np.array([[4.0], [0]]), np.array([0.75, 0.25]), 2).tolist()
    [[2.0, 4.0]]
    """
    order = np.argsort(values.T, axis=1)
    return _means_in_order(np.take_along_axis(values.T, order, axis=1), weights[order], count)


def _means_in_order(
    values: Float[np.ndarray, "channels points"],
    weights: Float[np.ndarray, "channels points"],
    count: int,
) -> Float[np.ndarray, "channels count"]:
    areas, integrals = np.pad(
        np.cumsum([weights, weights * values], axis=2), [(0, 0), (0, 0), (1, 0)]
    )
    levels = np.linspace(0, 1, count + 1)
    return (
        np.diff([np.interp(levels, *curve) for curve in zip(areas, integrals, strict=True)]) * count
    )
