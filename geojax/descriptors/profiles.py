"""The inputs of `snf` and `deepsnf`: p × p images and distance matrices from the moments M.

P_k = (μ_k / k)^(1/(k−1)) is the power mean of the distances from a point. It is a length, which
grows with k from the mean distance towards the greatest. P_1 is defined as 1.
"""

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from geojax.descriptors.bands import band_means, quantiles
from geojax.descriptors.moments import Shares, Signatures

Images = Float[np.ndarray, "_views _p _p"]

# What the three images of `profiles` hold.
PROFILES = ("lengths", "steps", "steps by mean distance")

# The number of moment orders in each network of `band_distances`. It is part of the definition of
# those networks, and no tuning of it is on record.
_ORDERS_IN_A_VIEW = 4


def profiles(signatures: Signatures, weights: Shares) -> Images:
    """Summarise the moments as three images, with a row for each order and a column for each band.

    The first image holds the quantiles of log P_k over the surface. The second holds the quantiles
    of its difference from one order to the next. The third holds those differences averaged over
    bands of equal area, sorted by the mean distance P_2.
    """
    count = signatures.shape[1]
    lengths = _log_lengths(signatures, count + 1)
    steps = np.diff(lengths, axis=1)
    by_value = [quantiles(values, weights, count) for values in (lengths[:, :-1], steps)]
    return np.array([*by_value, band_means(steps, weights, lengths[:, 0], count)])


def band_distances(signatures: Signatures, weights: Shares) -> Images:
    """Return two distance matrices between p nodes, which are quantiles of log P_k at four orders.

    Node 0 is the unit length. Affinities ignore scale, so without that node they could not tell a
    stretched shape from a compact one.
    """
    lengths = _log_lengths(signatures, 2 * _ORDERS_IN_A_VIEW).reshape(len(weights), -1, 2)
    groups = np.array_split(np.arange(1, signatures.shape[1]), _ORDERS_IN_A_VIEW)
    nodes = np.zeros((2, signatures.shape[1]))
    for order, group in enumerate(groups):
        nodes[:, group] = quantiles(lengths[:, order], weights, len(group))
    return np.abs(nodes[:, :, None] - nodes[:, None])


def order_distances(signatures: Signatures, weights: Shares) -> Images:
    """Return three distance matrices between the p moment orders, as functions on the surface.

    They compare P_k, P_k less its mean, and log μ_k, each by area-weighted Euclidean distance.
    """
    means = _power_means(signatures)
    views = np.array([means, means - weights @ means, np.log(signatures)]).mT * np.sqrt(weights)
    return np.array([cdist(view, view) for view in views])


def _log_lengths(signatures: Signatures, count: int) -> Signatures:
    """Return the logarithm of each vertex's power mean distance, at `count` orders from 2 to p.

    The spacing is logarithmic because high orders differ little from each other.
    """
    known = np.log(np.arange(1, signatures.shape[1] + 1))
    wanted = np.linspace(known[1], known[-1], count)
    blend = np.array([np.interp(wanted, known, unit) for unit in np.eye(len(known))])
    return np.log(_power_means(signatures)) @ blend


def _power_means(signatures: Signatures) -> Signatures:
    """Return the power mean P_k of the distances from each point, for every order k."""
    orders = np.arange(1, signatures.shape[1] + 1)
    return (signatures / orders) ** (1 / np.maximum(orders - 1, 1))
