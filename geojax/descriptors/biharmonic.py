"""The reduced biharmonic distance matrix (Ye, Yan and Yu 2013)."""

import numpy as np
from jaxtyping import Float

from geojax.geometry.spectral.laplacian import Spectrum


def reduced_biharmonic_matrix(spectrum: Spectrum) -> Float[np.ndarray, "modes modes"]:
    """Return the squared biharmonic distance, projected onto the constant and the eigenfunctions.

    With d²(x, y) = Σ (φ_i(x) − φ_i(y))² / λ_i², its entries are ∫∫ φ_i(x) d²(x, y) φ_j(y). Only
    the diagonal and the constant's row and column are not zero.
    """
    factors = spectrum.values**-2.0
    matrix = np.diag([2 * factors.sum(), *(-2 * factors)])
    squares = spectrum.functions**2 @ factors
    centred = spectrum.weights * (squares - spectrum.weights @ squares)
    matrix[0, 1:] = matrix[1:, 0] = centred @ spectrum.functions
    return matrix


def biharmonic_signature(spectrum: Spectrum, count: int) -> Float[np.ndarray, " count"]:
    """Return the magnitudes of the reduced matrix's `count` most negative eigenvalues.

    Each is divided by the matrix's one positive eigenvalue.
    """
    values = np.linalg.eigvalsh(reduced_biharmonic_matrix(spectrum))
    return -values[:count] / values[-1]
