"""Descriptors that are functions of the Laplace-Beltrami eigenvalues λ_1, λ_2, … at unit area."""

from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import jn_zeros

from geojax._base.arrays import namespace

Values = Float[Any, " _count"]


def weyl_line(count: int) -> Values:
    """Return 4πi for i from 1 to `count`, which every surface's λ_i approach (Weyl's law)."""
    return 4 * np.pi * np.arange(1, count + 1)


def compact_shape_dna(eigenvalues: Values, count: int) -> Values:
    """Return the lowest `count` Fourier magnitudes of λ_i − 4πi (Gao et al. 2014)."""
    xp = namespace(eigenvalues)
    return xp.abs(xp.fft.rfft(eigenvalues - weyl_line(len(eigenvalues))))[:count]


@cache
def disc_ratios(count: int) -> Values:
    """Return λ_1 / λ_i of a disc with Dirichlet boundary conditions, for i from 2 to `count`.

    A disc's eigenvalues are the squared zeros of Bessel functions.

    >>> disc_ratios(4).round(4).tolist()
    [0.3939, 0.3939, 0.2193]
    """
    reach = int(2 * np.sqrt(count)) + 3
    zeros = np.sort([jn_zeros(abs(order), reach) for order in range(-reach, reach + 1)], axis=None)
    return (zeros[0] / zeros[1:count]) ** 2
