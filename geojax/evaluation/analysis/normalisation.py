"""Recognising specimens that were all scaled to one size.

Their radius of gyration then follows from their shape alone. A test of it would find an allometry
that is not there, and allowing for it would remove real differences in shape.
"""

import numpy as np
from jaxtyping import Float

from geojax.descriptors.sizes import MEASURES

_SHARE = 0.9  # of the specimens must agree, so that a few unscaled ones hide nothing
_ROUNDING = 1e-4  # relative: what a file's precision and repair leave of an exact scaling
# Smoothing or decimating after the scaling leaves more. Up to this much still counts, if shape
# alone makes the measure vary several times as much against the radius of gyration.
_REMESHING, _MARGIN = 0.01, 5


def normalised_by(lengths: Float[np.ndarray, "shapes measures"]) -> str | None:
    """Return the name of the measure of size that the shapes have in common, or None.

    Args:
        lengths: Each shape's size by each of `sizes.MEASURES`.
    """
    radii = lengths[:, [MEASURES.index("radius of gyration")]]
    is_defined = np.median(lengths / radii, axis=0) > _REMESHING  # a sheet has no thickness
    logs = np.log(np.where(lengths > 0, lengths, radii))
    spreads, of_shape = _spread(logs), _spread(logs - np.log(radii))
    is_fixed = is_defined & (spreads < np.clip(of_shape / _MARGIN, _ROUNDING, _REMESHING))
    return MEASURES[np.where(is_fixed, spreads, np.inf).argmin()] if is_fixed.any() else None


def _spread(logs: Float[np.ndarray, "shapes measures"]) -> Float[np.ndarray, " measures"]:
    """Return how far from its median each column lies, for all but a few of the shapes."""
    return np.quantile(np.abs(logs - np.median(logs, axis=0)), _SHARE, axis=0, method="lower")
