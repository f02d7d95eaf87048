"""Readings of the moment matrix M as p × p images, and as networks for similarity network fusion.

P_k = (μ_k / k)^(1/(k−1)) is the power mean of the distances from a point: a length, which grows
with k from the mean distance towards the greatest. P_1 is taken to be the unit length.
"""

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from geojax.descriptors.bands import band_means, quantiles
from geojax.descriptors.moments import Shares, Signatures

Images = Float[np.ndarray, "_views _p _p"]

PROFILES = ("lengths", "steps", "steps by place")

_ORDERS_IN_A_VIEW = 4


def profiles(signatures: Signatures, weights: Shares) -> Images:
    """M as three images, with a row for each of p orders and a column for each of p area bands.

    They hold the quantiles of log P_k, the quantiles of its step from one row to the next, and
    the same steps averaged over bands of rising P_2.
    """
    count = signatures.shape[1]
    lengths = _log_lengths(signatures, count + 1)
    steps = np.diff(lengths, axis=1)
    by_place = band_means(steps, weights, lengths[:, 0], count)
    return np.array(
        [quantiles(lengths[:, :-1], weights, count), quantiles(steps, weights, count), by_place]
    )


def band_distances(signatures: Signatures, weights: Shares) -> Images:
    """Two networks of four orders each, whose p nodes are quantiles of log P_k.

    Node 0 is the unit length. Affinities are free of scale, so without it they could not tell a
    stretched shape from a compact one.
    """
    lengths = _log_lengths(signatures, 2 * _ORDERS_IN_A_VIEW).reshape(len(weights), -1, 2)
    groups = np.array_split(np.arange(1, signatures.shape[1]), _ORDERS_IN_A_VIEW)
    nodes = np.zeros((2, signatures.shape[1]))
    for order, group in enumerate(groups):
        nodes[:, group] = quantiles(lengths[:, order], weights, len(group))
    return np.abs(nodes[:, :, None] - nodes[:, None])


def order_distances(signatures: Signatures, weights: Shares) -> Images:
    """Networks whose nodes are the orders: between P_k, between the same centred, and log μ_k."""
    means = _power_means(signatures)
    views = np.array([means, means - weights @ means, np.log(signatures)]).mT * np.sqrt(weights)
    return np.array([cdist(view, view) for view in views])


def _log_lengths(signatures: Signatures, count: int) -> Signatures:
    """log P_k at `count` orders from 2 to p, evenly spaced in log k: high orders are much alike."""
    known = np.log(np.arange(1, signatures.shape[1] + 1))
    wanted = np.linspace(known[1], known[-1], count)
    blend = np.array([np.interp(wanted, known, unit) for unit in np.eye(len(known))])
    return np.log(_power_means(signatures)) @ blend


def _power_means(signatures: Signatures) -> Signatures:
    orders = np.arange(1, signatures.shape[1] + 1)
    return (signatures / orders) ** (1 / np.maximum(orders - 1, 1))
