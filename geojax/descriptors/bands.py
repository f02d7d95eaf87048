"""Pooling values at surface points over bands of equal area, which ignores the points' order."""

import numpy as np
from jaxtyping import Float


def band_means(
    values: Float[np.ndarray, "points channels"],
    weights: Float[np.ndarray, " points"],
    key: Float[np.ndarray, " points"],
    count: int,
) -> Float[np.ndarray, "channels count"]:
    """Sort the points by `key`, cut them into `count` bands of equal area, and average each band.

    The `weights` are the points' shares of the area, and add up to 1.
    """
    order = np.argsort(key, kind="stable")
    channels = values.T[:, order]
    return _sorted_band_means(channels, np.broadcast_to(weights[order], channels.shape), count)


def quantiles(
    values: Float[np.ndarray, "points channels"], weights: Float[np.ndarray, " points"], count: int
) -> Float[np.ndarray, "channels count"]:
    """Return each channel's means over `count` bands of equal area, from its lowest values up.

    This is `band_means` with each channel as its own key. Unlike plain quantiles, the result
    changes continuously with the weights.

    >>> quantiles(np.array([[4.0], [0]]), np.array([0.75, 0.25]), 2).tolist()
    [[2.0, 4.0]]
    """
    order = np.argsort(values.T, axis=1)
    return _sorted_band_means(np.take_along_axis(values.T, order, axis=1), weights[order], count)


def _sorted_band_means(
    values: Float[np.ndarray, "channels points"],
    weights: Float[np.ndarray, "channels points"],
    count: int,
) -> Float[np.ndarray, "channels count"]:
    """Return each channel's weighted means over `count` consecutive bands of equal weight."""
    sums = np.pad(np.cumsum([weights, weights * values], axis=2), [(0, 0), (0, 0), (1, 0)])
    borders = np.linspace(0, 1, count + 1)
    integrals = [np.interp(borders, areas, integral) for areas, integral in zip(*sums, strict=True)]
    return np.diff(integrals) * count
