"""The views around an upright shape in their order, which tells a desk's front from its back."""

import numpy as np
from jaxtyping import Float
from sklearn.utils.extmath import randomized_svd

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted
from geojax.methods.lengths import unit_rows

_DIMENSIONS = 128
_EXAMPLES = 1024
_BLOCK = 1024

Views = Float[np.ndarray, "_shapes _views _features"]


def fit_ring(views: Views, seed: int) -> Fitted:
    """The views' principal directions, and some shapes as examples of which way to face."""
    sample = views[np.sort(np.random.default_rng(seed).permutation(len(views))[:_EXAMPLES])]
    flat = sample.reshape(-1, views.shape[2]).astype(np.float32)
    centre = flat.mean(axis=0)
    axes = randomized_svd(flat - centre, min(_DIMENSIONS, *flat.shape), random_state=seed)[2].T
    fitted = {"centre": centre, "axes": axes}
    return fitted | {"examples": facing_alike(fitted, sample, turn=False)}


def facing_alike(fitted: Fitted, views: Views, turn: bool) -> Rows:
    """With `turn`, a ring starts at the view that makes it most like some example.

    So a new shape need not face the way that the training shapes do.
    """
    rows = []
    for block in np.array_split(views, -(-len(views) // _BLOCK)):
        reduced = (block - fitted["centre"]) @ fitted["axes"]
        starts = range(views.shape[1] if turn else 1)
        turned = np.array([np.roll(reduced, s, axis=1).reshape(len(block), -1) for s in starts])
        best = np.argmax([(t @ fitted["examples"].T).max(axis=1) for t in turned], 0) if turn else 0
        rows.append(unit_rows(turned[best, np.arange(len(block))]))
    return np.concatenate(rows)
