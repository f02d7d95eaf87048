"""Whether a block of features sorts shapes into groups, and whether two blocks sort them alike."""

import numpy as np
from jaxtyping import Float

from geojax.learning.block_weights import neighbour_overlap
from geojax.learning.contract import Rows
from geojax.learning.kernels import precise_squared_distances
from geojax.learning.sampling import random_sample

# The most shapes that are compared, which bounds the time that this takes.
_MAX_SAMPLE = 1000

# The numbers below were chosen on the first 80 bodies of FAUST, whose two orders disagree, and on
# SHREC 2007, everyday objects and printer parts, both whole and in small samples.

# A block forms groups if its `consistency` is at least this,
LOOSE_GROUPS = 0.6
# and tight ones if it is at least this.
TIGHT_GROUPS = 0.7
# The number of nearest neighbours by which two blocks are compared.
_NEIGHBOURS = 4
# Two blocks disagree if their `disagreement` is above this.
_MIN_DISAGREEMENT = 0.15
# The fewest shapes whose groups can be told from chance.
_MIN_SHAPES = 40


def consistency(rows: Rows) -> float:
    """Return the mean `neighbour_overlap` of some `rows`, which is high if they form groups."""
    return float(neighbour_overlap(_sample_distances(rows)).mean())


def disagreement(first: Rows, second: Rows) -> float:
    """Return how far down one block's ranking a shape's nearest neighbours by the other lie.

    It is the median rank as a share of all shapes, in the direction in which that is less. It is
    near 0 for blocks that agree, and a half for unrelated ones.
    """
    orders = [np.argsort(_sample_distances(rows), kind="stable") for rows in (first, second)]
    ranks = (
        np.take_along_axis(np.argsort(other), order[:, 1 : 1 + _NEIGHBOURS], axis=1)
        for order, other in (orders, orders[::-1])
    )
    return min(float(np.median(own)) for own in ranks) / len(orders[0])


def orders_disagree(views: Rows, spectra: Rows) -> bool:
    """Return whether the `views` and the `spectra` of shapes both form groups, but different ones.

    Spectra have few dimensions, which raises their consistency, so they must form tight groups.
    """
    return (
        len(views) >= _MIN_SHAPES
        and consistency(spectra) >= TIGHT_GROUPS
        and consistency(views) >= LOOSE_GROUPS
        and disagreement(views, spectra) > _MIN_DISAGREEMENT
    )


def _sample_distances(rows: Rows) -> Float[np.ndarray, "sample sample"]:
    """Return the squared distances within a sample of the `rows`, the same one for any block."""
    sample = rows[random_sample(len(rows), _MAX_SAMPLE, np.random.default_rng(0))]
    return precise_squared_distances(*[sample.astype(np.float32)] * 2)
