"""Solving (K − λM) x = b at the eigenvalues λ themselves, as derivatives of eigenvectors need.

The solution is x = Σ_j φ_j φ_jᵀ b / (λ_j − λ), over all eigenpairs but the copies of λ. This is the
reduced resolvent of perturbation theory (Kato 1966). The sum is taken term by term over the lowest
eigenpairs, and conjugate gradients give the rest of it. So one sparse factorisation serves every λ.
"""

import numpy as np
from jaxtyping import Bool

from geojax._base.errors import ShapeError
from geojax.geometry.spectral.cholesky import Vectors
from geojax.geometry.spectral.lanczos import MULTIPLICITY_TOLERANCE, ShiftInverted, Values
from geojax.geometry.spectral.laplacian import operators, solver_shift
from geojax.geometry.spectral.matrices import Mass
from geojax.mesh.records import Mesh

# Further eigenpairs are computed, because conjugate gradients converge by the gap between λ and the
# first eigenvalue that is left to them. These four were set by judgement, not tuned.
_MIN_EXTRA_PAIRS = 8  # there are at least this many, and a quarter of those that were asked for
_MIN_GAP = 0.05  # their number doubles until that gap is this share of the eigenvalue
_TOLERANCE = 1e-6  # the relative residual at which a system counts as solved
_MAX_ITERATIONS = 200  # the gap bounds the condition number by 20, which needs about 35


def are_repeated(values: Values, others: Values) -> Bool[np.ndarray, "_values _others"]:
    """Return whether each of the eigenvalues `values` counts as a copy of each of the `others`."""
    scale = np.maximum(values[:, None], others)
    return np.abs(values[:, None] - others) <= MULTIPLICITY_TOLERANCE * scale


def reduced_resolvents(mesh: Mesh, mass: Mass, loads: Vectors) -> Vectors:
    """Apply the reduced resolvent at a mesh's i-th eigenvalue to column i of `loads`.

    Args:
        mesh: A connected mesh, which is taken at unit area.
        mass: The kind of mass matrix.
        loads: A right-hand side for each of the lowest eigenvalues after the zero.

    Returns:
        The solutions as columns. The map from `loads` to them is linear and symmetric.
    """
    if not np.isfinite(loads).all():  # as any other derivative would, pass a NaN on
        return np.full_like(loads, np.nan)
    size, count = loads.shape
    shift = solver_shift(mesh)
    operator = ShiftInverted(*operators(mesh, mass), shift)
    extra = max(_MIN_EXTRA_PAIRS, count // 4)
    while True:
        inverses, basis = operator.largest_pairs(min(count + 1 + extra, size))
        if len(inverses) == size or inverses[-1] < (1 - _MIN_GAP) * inverses[count]:
            break
        extra *= 2

    # With T for the operator and μ = 1 / (λ + σ), the matrix K − λM is C (I − T / μ) Cᵀ.
    own, values = inverses[1 : count + 1], 1 / inverses - shift
    loads = operator.factor.solve(loads[operator.factor.order])
    coefficients = basis.T @ loads
    gaps = np.where(
        are_repeated(values, values[1 : count + 1]), np.inf, 1 - inverses[:, None] / own
    )
    solutions = basis @ (coefficients / gaps)
    if len(inverses) < size:
        solutions += _solve_outside(operator, basis, own, loads - basis @ coefficients)
    return operator.at_vertices(solutions)


def _solve_outside(operator: ShiftInverted, basis: Vectors, own: Values, loads: Vectors) -> Vectors:
    """Solve (I − T / μ) y = b by conjugate gradients, orthogonally to T's eigenvectors in `basis`.

    Each column b of `loads` has its μ in `own`. It leaves the block once it has converged.
    """
    solutions, active = np.zeros_like(loads), np.arange(len(own))
    partial, residuals, directions = np.zeros_like(loads), loads, loads
    squares = np.einsum("vc,vc->c", loads, loads)
    limits = _TOLERANCE**2 * squares
    for _ in range(_MAX_ITERATIONS):
        if not (is_open := squares > limits[active]).all():
            solutions[:, active[~is_open]] = partial[:, ~is_open]
            active, squares, partial, residuals, directions = (
                array.compress(is_open, axis=-1)
                for array in (active, squares, partial, residuals, directions)
            )
        if not len(active):
            return solutions
        images = directions - operator(directions) / own[active]
        images -= basis @ (basis.T @ images)
        steps = squares / np.einsum("vc,vc->c", directions, images)
        partial += steps * directions
        residuals = residuals - steps * images
        previous, squares = squares, np.einsum("vc,vc->c", residuals, residuals)
        directions = residuals + squares / previous * directions
    raise ShapeError("is too degenerate for the derivatives of its eigenfunctions to be computed")
