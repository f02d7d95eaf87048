"""Detect specimens that were all scaled to one size.

Their radius of gyration then follows from their shape alone. A test of it would find an allometry
that is not there, and allowing for it would remove real differences in shape.
"""

import numpy as np
from jaxtyping import Float

from geojax.descriptors.sizes import MEASURES

# The constants here are set by judgement; no tuning on data is on record.
# The share of the specimens that must agree in size. A few may have been left unscaled.
_AGREEING_SHARE = 0.9
# A relative spread below this always counts as one size. It covers the rounding in a file.
_ROUNDING_SPREAD = 1e-4
# A relative spread above this never does. It covers smoothing or decimation after the scaling.
_REMESHING_SPREAD = 0.01
# A spread between the two counts if differences in shape alone would cause this many times more.
_SHAPE_MARGIN = 5
# A measure under this share of the radius of gyration, such as a sheet's thickness, is ignored.
_MIN_RELATIVE_LENGTH = 0.01


def normalised_by(lengths: Float[np.ndarray, "shapes measures"]) -> str | None:
    """Return the name of the measure of size that the shapes have in common, or None.

    Args:
        lengths: Each shape's size by each of `sizes.MEASURES`.
    """
    radii = lengths[:, [MEASURES.index("radius of gyration")]]
    is_defined = np.median(lengths / radii, axis=0) > _MIN_RELATIVE_LENGTH
    logs = np.log(np.where(lengths > 0, lengths, radii))
    spreads, of_shape = _spread(logs), _spread(logs - np.log(radii))
    limits = np.clip(of_shape / _SHAPE_MARGIN, _ROUNDING_SPREAD, _REMESHING_SPREAD)
    is_fixed = is_defined & (spreads < limits)
    return MEASURES[np.where(is_fixed, spreads, np.inf).argmin()] if is_fixed.any() else None


def has_one_size(sizes: Float[np.ndarray, " shapes"]) -> bool:
    """Return whether nearly all the `sizes` are equal, up to the rounding in a file."""
    return bool(_spread(np.log(sizes)[:, None])[0] < _ROUNDING_SPREAD)


def _spread(logs: Float[np.ndarray, "shapes measures"]) -> Float[np.ndarray, " measures"]:
    """Return how far from its median each column lies, for all but a few of the shapes."""
    return np.quantile(abs(logs - np.median(logs, 0)), _AGREEING_SHARE, axis=0, method="lower")
