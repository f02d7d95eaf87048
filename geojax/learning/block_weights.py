"""How much each block of features should count, judged on the training shapes themselves."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets
from geojax.learning.neighbours.ranking import squared_distances
from geojax.learning.ridge import GAMMA, leave_one_out_calibration
from geojax.learning.sampling import bounded_sample

_MOST_JUDGED = 1500  # shapes
_ENOUGH_LABELLED, _ENOUGH_UNLABELLED = 150, 800  # from so many shapes on, the best is trusted
_NEIGHBOURHOODS = (2, 4, 8, 16)

Weights = Mapping[str, float]  # each block's share of the squared distance
Distances = Float[np.ndarray, "_shapes _shapes"]


def choose_weights(
    blocks: Mapping[str, Rows],
    candidates: Sequence[Weights],
    targets: Targets | None,
    subjects: Targets,
    rng: np.random.Generator,
) -> Weights:
    """Choose among candidate weights.

    With labels, a candidate's loss is the leave-one-out cross-entropy of kernel ridge. Without,
    it is how little neighbours agree on who their neighbours are.

    Args:
        blocks: Rows of length 1, by the name of their block.
        candidates: The weights to choose from, the preferred first.
        targets: The shapes' classes, if labels are used.
        subjects: Their subjects. With labels, each subject is left out as a whole.
        rng: Draws the shapes that are judged, if there are many.

    Returns:
        The first candidate within a standard error of the best; with many shapes, the best.
    """
    if len(candidates) == 1:
        return candidates[0]
    size = len(next(iter(blocks.values())))
    sample = (
        np.sort(rng.permutation(size)[:_MOST_JUDGED])
        if targets is None
        else bounded_sample(targets, _MOST_JUDGED, rng)
    )
    squares = {name: squared_distances(rows[sample], rows[sample]) for name, rows in blocks.items()}

    def loss(weights: Weights) -> Float[np.ndarray, " _shapes"]:
        joined = np.sum([w * squares[name] for name, w in weights.items() if w], axis=0)
        if targets is None:
            return -neighbour_overlap(joined)
        kernel = np.exp(-GAMMA * joined)
        return leave_one_out_calibration(kernel, targets[sample], subjects[sample]).losses

    losses = np.array([loss(weights) for weights in candidates])
    best = int(losses.mean(axis=1).argmin())
    if size >= _ENOUGH_UNLABELLED if targets is None else len(set(subjects)) >= _ENOUGH_LABELLED:
        return candidates[best]
    excess = losses - losses[best]
    # Neighbours share their overlap, so there are about a quarter as many independent losses.
    errors = excess.std(axis=1) / np.sqrt(excess.shape[1] / (4 if targets is None else 1))
    close = excess.mean(axis=1) <= errors
    if targets is None:  # overlap flatters blocks of few dimensions, so doubt never favours them
        widest = max(blocks, key=lambda name: blocks[name].shape[1])
        least = min(candidates[best][widest], candidates[0][widest])
        close &= [weights[widest] >= least for weights in candidates]
    return candidates[int(close.argmax())]


def neighbour_overlap(distances: Distances) -> Float[np.ndarray, " _shapes"]:
    """The share of each shape's nearest that its nearest have too, averaged over several sizes."""
    order = np.argsort(distances, kind="stable")
    sizes = [size for size in _NEIGHBOURHOODS if 3 * size <= len(order)]
    shares, own = np.zeros(len(order)), np.arange(len(order))[:, None, None]
    for size in sizes:
        near, is_near = order[:, : size + 1], np.zeros(distances.shape, bool)
        np.put_along_axis(is_near, near, True, axis=1)
        shares += is_near[own, near[near[:, 1:]]].mean(axis=(1, 2)) / len(sizes)
    return shares
