"""Choosing the weight of each block of features, from the training shapes alone."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets, row_count
from geojax.learning.kernels import precise_squared_distances
from geojax.learning.ridge import KernelRidge, leave_one_out_calibration
from geojax.learning.sampling import bounded_sample, random_sample

# The most shapes on which the candidates are compared, which bounds the time that this takes.
_MAX_SAMPLE = 1500
# With labels, the best candidate is taken outright from this many subjects on. No tuning is on
# record.
_MIN_TRUSTED_SUBJECTS = 150
# Without labels, it is taken outright from this many shapes on. No tuning is on record.
_MIN_TRUSTED_SHAPES = 800
# The sizes of neighbourhood over which the overlap is averaged, to suit small and large classes.
_NEIGHBOURHOOD_SIZES = (2, 4, 8, 16)

Weights = Mapping[str, float]  # each block's share of the squared distance


def choose_weights(
    blocks: Mapping[str, Rows],
    candidates: Sequence[Weights],
    targets: Targets | None,
    subjects: Targets,
    rng: np.random.Generator,
    ridge: KernelRidge,
) -> Weights:
    """Choose among candidate weights for the blocks.

    With labels, a candidate's loss is the leave-one-out cross-entropy of kernel ridge. Without, it
    is the negative of the `neighbour_overlap`.

    Args:
        blocks: Rows of length 1, by the name of their block.
        candidates: The weights to choose from, the preferred first.
        targets: The shapes' classes, if labels are used.
        subjects: Their subjects. With labels, each subject is left out as a whole.
        rng: Draws a sample, if there are many shapes.
        ridge: The classifier whose loss is compared.

    Returns:
        With many shapes, the candidate with the least loss. With few, the first candidate whose
        loss is within a standard error of the least.
    """
    if len(candidates) == 1:
        return candidates[0]
    size = row_count(blocks)
    if targets is None:
        sample, is_trusted = random_sample(size, _MAX_SAMPLE, rng), size >= _MIN_TRUSTED_SHAPES
    else:
        sample = bounded_sample(targets, _MAX_SAMPLE, rng)
        is_trusted = len(set(subjects)) >= _MIN_TRUSTED_SUBJECTS
    squares = {n: precise_squared_distances(b[sample], b[sample]) for n, b in blocks.items()}

    def loss(weights: Weights) -> Float[np.ndarray, " _shapes"]:
        joined = np.sum([w * squares[name] for name, w in weights.items() if w], axis=0)
        if targets is None:
            return -neighbour_overlap(joined)
        kernel = np.exp(-ridge.kernel_gamma * joined)
        return leave_one_out_calibration(ridge, kernel, targets[sample], subjects[sample]).losses

    losses = np.array([loss(weights) for weights in candidates])
    best = int(losses.mean(axis=1).argmin())
    if is_trusted:
        return candidates[best]
    excess = losses - losses[best]
    # Neighbours share their overlap, so there are about a quarter as many independent losses.
    errors = excess.std(axis=1) / np.sqrt(excess.shape[1] / (4 if targets is None else 1))
    close = excess.mean(axis=1) <= errors
    # Overlap is biased towards blocks of few dimensions. So a candidate is ruled out if it gives
    # the widest block less weight than both the best candidate and the preferred one do.
    if targets is None:
        widest = max(blocks, key=lambda name: blocks[name].shape[1])
        min_weight = min(candidates[best][widest], candidates[0][widest])
        close &= [weights[widest] >= min_weight for weights in candidates]
    return candidates[int(close.argmax())]


def neighbour_overlap(distances: Float[np.ndarray, "n n"]) -> Float[np.ndarray, " n"]:
    """Return, for each shape, the share of its neighbours' neighbours that are its own too.

    It is high where the shapes form tight groups. It is averaged over several neighbourhood sizes.
    """
    order = np.argsort(distances, kind="stable")
    sizes = [size for size in _NEIGHBOURHOOD_SIZES if 3 * size <= len(order)]
    shares, own = np.zeros(len(order)), np.arange(len(order))[:, None, None]
    for size in sizes:
        near, is_near = order[:, : size + 1], np.zeros(distances.shape, bool)
        np.put_along_axis(is_near, near, True, axis=1)
        shares += is_near[own, near[near[:, 1:]]].mean(axis=(1, 2)) / len(sizes)
    return shares
