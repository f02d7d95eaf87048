"""How much each block of features should count, judged on the collection itself."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from sklearn.metrics.pairwise import euclidean_distances

from geojax.descriptors.contract import Rows
from geojax.methods.calibration import bounded_sample
from geojax.methods.contract import Targets
from geojax.methods.ridge import GAMMA, left_out_losses

_SAMPLE, _ENOUGH = 1500, 150
_NEIGHBOURHOODS = (2, 4, 8, 16)

Shares = Mapping[str, float]
Squares = Float[np.ndarray, "_shapes _shapes"]


def choose_shares(
    blocks: Mapping[str, Rows],
    options: Sequence[Shares],
    targets: Targets | None,
    rng: np.random.Generator,
) -> Shares:
    """The first option within a standard error of the best; with many labels, the best itself.

    With labels, an option's loss is the leave-one-out cross-entropy. Without, it is how little
    neighbours agree on who their neighbours are.
    """
    if len(options) == 1:
        return options[0]
    size = len(next(iter(blocks.values())))
    sample = (
        np.sort(rng.permutation(size)[:_SAMPLE])
        if targets is None
        else bounded_sample(targets, _SAMPLE, rng)
    )
    squares = {
        name: euclidean_distances(rows[sample].astype(float), squared=True)
        for name, rows in blocks.items()
    }

    def loss(shares: Shares) -> Float[np.ndarray, " _shapes"]:
        joined = np.sum([share * squares[name] for name, share in shares.items()], axis=0)
        if targets is None:
            return -agreement(joined)
        return left_out_losses(np.exp(-GAMMA * joined), targets[sample])[1]

    losses = np.array([loss(shares) for shares in options])
    best = int(losses.mean(axis=1).argmin())
    if targets is not None and size >= _ENOUGH:
        return options[best]
    excess = losses - losses[best]
    # Neighbours share their agreement, so there are about a quarter as many independent losses.
    errors = excess.std(axis=1) / np.sqrt(excess.shape[1] / (4 if targets is None else 1))
    close = excess.mean(axis=1) <= errors
    if targets is None:  # agreement flatters blocks of few dimensions, so they gain by no doubt
        widest = max(blocks, key=lambda name: blocks[name].shape[1])
        close &= [shares[widest] >= options[best][widest] for shares in options]
    return options[int(close.argmax())]


def agreement(distances: Squares) -> Float[np.ndarray, " _shapes"]:
    """The share of each shape's neighbourhood that its neighbours have too, at several sizes."""
    order = np.argsort(distances, kind="stable")
    sizes = [size for size in _NEIGHBOURHOODS if 3 * size <= len(order)]
    shares, own = np.zeros(len(order)), np.arange(len(order))[:, None, None]
    for size in sizes:
        near, is_near = order[:, : size + 1], np.zeros(distances.shape, bool)
        np.put_along_axis(is_near, near, True, axis=1)
        shares += is_near[own, near[near[:, 1:]]].mean(axis=(1, 2)) / len(sizes)
    return shares
