"""The heat and wave kernel signatures, for NumPy and JAX alike.

Each is Σ_i w_i φ_i(x)² at a point x, with a weight w_i for each eigenpair and channel. Times and
energies are in the units of a surface of unit area, where λ_i is near 4πi on any shape. The
defaults span what 64 eigenpairs resolve, and no tuning of them is on record.
"""

import numpy as np

from geojax._base.arrays import ArrayT

HEAT_TIMES = (0.012, 1.0)  # the default first and last time of the heat kernel signature
WAVE_ENERGIES = (4.0, 400.0)  # the default first and last energy of the wave kernel signature
CHANNELS = 16  # the default number of times or energies


def heat_weights(values: ArrayT, times: tuple[float, float], channels: int) -> ArrayT:
    """Return exp(−λt) for each eigenvalue λ, at `channels` times t evenly spaced in log t."""
    xp = values.__array_namespace__()
    return xp.exp(-values[:, None] * xp.asarray(np.geomspace(*times, channels), dtype=values.dtype))


def wave_weights(values: ArrayT, energies: tuple[float, float], channels: int) -> ArrayT:
    """Return Gaussians in log λ around `channels` energies, each summing to one over the `values`.

    Each Gaussian is as wide as the step between the energies in log λ.
    """
    xp = values.__array_namespace__()
    centres = xp.asarray(np.log(np.geomspace(*energies, channels)), dtype=values.dtype)
    logits = -(((xp.log(values)[:, None] - centres) / (centres[1] - centres[0])) ** 2) / 2
    weights = xp.exp(logits - xp.max(logits, axis=0))
    return weights / xp.sum(weights, axis=0)
