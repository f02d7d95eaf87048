"""Non-rigid ICP: a smooth field of displacements that takes a template onto a specimen.

The field is a Gaussian process (Lüthi et al. 2018): an affine map plus Gaussian kernels of three
widths, of which the leading modes are kept. Each iteration pairs points in both directions and
finds the most probable field. It assumes less noise each time, so coarse modes settle first.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.linalg import block_diag
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial.distance import cdist

from geojax._base.compiled import kernel
from geojax.geometry.differential import normalised, sum_by_index
from geojax.geometry.registration.templates.samples import OrientedPoints, PointSearch
from geojax.mesh.records import Points

# These were chosen on the mouse skulls that are meant for tuning.
_KERNELS = ((0.7, 0.05), (0.35, 0.02), (0.17, 0.01))  # each kernel's width and amplitude
_LINEAR_AMPLITUDE = 0.3  # the amplitude of the affine map's matrix
_SPACING = 0.7  # the distance between a kernel's centres, in its widths
_MAX_CENTRES = 1000  # the most centres of one kernel
_JITTER = 1e-3  # added to the eigenvalues of a kernel's matrix, which may be nearly singular
_MODES = 600  # the number of modes that are kept
_POINT_WEIGHT = 0.05  # the weight of a pair's whole offset, beside its part along the normal
_SOLVER_STEPS = 6  # the steps of conjugate gradients in one iteration

Coefficients = Float[np.ndarray, "_modes 3"]


class Schedule(NamedTuple):
    """How closely a template is fitted.

    Attributes:
        points: The number of points of each surface that are paired.
        modes: The number of modes that are fitted.
        noises: The noise that each iteration assumes. It weighs the data against smoothness.
        widths: For each iteration, the distance beyond which a pair hardly counts.
    """

    points: int
    modes: int
    noises: np.ndarray
    widths: np.ndarray


# These too were chosen on the mouse skulls. The rough fit is for choosing among poses.
ROUGH = Schedule(1500, 80, np.geomspace(1e-2, 1e-3, 5), np.geomspace(0.08, 0.05, 5))
FINE = Schedule(8000, _MODES, np.geomspace(1e-2, 1e-4, 14), np.geomspace(0.08, 0.02, 14))


class Modes(NamedTuple):
    """The leading modes of the displacement field on one template.

    Attributes:
        centres: The centres of each kernel.
        weights: The matrix that turns `_kernel_values` into the values of the modes.
        at_samples: Those values at the template's first samples.
        variances: The mean square of each mode there, in falling order.
    """

    centres: tuple[Points, ...]
    weights: Float[np.ndarray, "_kernels _modes"]
    at_samples: Float[np.ndarray, "_samples _modes"]
    variances: Float[np.ndarray, " _modes"]

    @classmethod
    def of(cls, samples: Points) -> Self:
        """Compute the modes from a template's `samples`, by Nyström's method."""
        samples = samples[: FINE.points]
        centres = tuple(
            samples[spread_rows(samples, _MAX_CENTRES, _SPACING * w)] for w, _ in _KERNELS
        )
        blocks = [np.diag([1, *[_LINEAR_AMPLITUDE] * 3])]
        for own, (width, amplitude) in zip(centres, _KERNELS, strict=True):
            values, vectors = np.linalg.eigh(_gaussians(own, own, width))
            blocks.append(amplitude * vectors / np.sqrt(values + _JITTER))
        whitening = block_diag(*blocks)
        features = _kernel_values(samples, centres) @ whitening
        variances, vectors = np.linalg.eigh(features.T @ features / len(samples))
        variances, vectors = variances[: -_MODES - 1 : -1], vectors[:, : -_MODES - 1 : -1]
        return cls(centres, whitening @ vectors, (features @ vectors).astype("f4"), variances)

    def displace(self, points: Points, coefficients: Coefficients) -> Points:
        """Move any `points` by the field that has these `coefficients` for its first modes."""
        weights = self.weights[:, : len(coefficients)] @ coefficients
        return points + _kernel_values(points, self.centres) @ weights


def spread_rows(points: np.ndarray, count: int, spacing: float = 0.0) -> np.ndarray:
    """Return the rows of `count` farthest `points`, or of fewer if those reach a `spacing`."""
    nearest, rows = np.full(len(points), np.inf), [0]
    while len(rows) < count:
        nearest = np.minimum(nearest, cdist(points[rows[-1:]], points)[0])
        if nearest.max() <= spacing:
            break
        rows.append(int(nearest.argmax()))
    return np.array(rows)


def fit_displacement(
    template: OrientedPoints, modes: Modes, specimen: PointSearch, schedule: Schedule
) -> Coefficients:
    """Return the coefficients of the field that takes a `template` onto an aligned `specimen`."""
    own, others = (s.select(slice(schedule.points)) for s in (template, specimen.samples))
    basis = np.ascontiguousarray(modes.at_samples[: schedule.points, : schedule.modes])
    coefficients, every = np.zeros((basis.shape[1], 3), "f4"), np.arange(schedule.points)
    for noise, width in zip(schedule.noises, schedule.widths, strict=True):
        moved = own._replace(points=own.points + basis @ coefficients)
        (there, partners), (back, holders) = (
            specimen.nearest(moved),
            PointSearch(moved).nearest(others),
        )
        rows, targets = (
            np.append(every, holders),
            specimen.samples.select(np.append(partners, every)),
        )
        weights = 1 / (1 + (np.append(there, back) / width) ** 2)
        normals = normalised(own.normals[rows] + targets.normals)
        precisions = plane_precisions(normals, weights / weights.sum())
        pulls = np.matvec(precisions, targets.points - moved.points[rows])
        sums = (sum_by_index(a, rows, schedule.points).astype("f4") for a in (precisions, pulls))
        coefficients += _step(basis, modes.variances, coefficients, float(noise), *sums)
    return coefficients


def plane_precisions(normals: np.ndarray, weights: np.ndarray) -> Float[np.ndarray, "... 3 3"]:
    """Return the matrix P of each pair's cost rᵀPr, which is mostly its offset along its normal."""
    outer = normals[..., :, None] * normals[..., None, :]
    return weights[..., None, None] * (outer + _POINT_WEIGHT * np.eye(3))


def _step(
    basis: np.ndarray,
    variances: np.ndarray,
    coefficients: Coefficients,
    noise: float,
    precisions: np.ndarray,
    pulls: np.ndarray,
) -> Coefficients:
    """Return the change of the `coefficients` that minimises the pairs' costs and the prior's.

    Each of the template's points has a row of the `basis`, and the sums of its pairs' `precisions`
    and of their `pulls`. The modes are orthogonal, so their `variances` precondition the system.
    """

    def multiply(flat: np.ndarray) -> np.ndarray:
        change = np.ascontiguousarray(flat.reshape(-1, 3).T, "f4")
        return (_modal_forces(basis, precisions, change) + noise**2 * change).T.ravel()

    diagonal = np.repeat(variances[: len(coefficients)] / 3 + noise**2, 3).astype("f4")
    matrix, preconditioner = (
        LinearOperator((coefficients.size,) * 2, function, dtype="f4")
        for function in (multiply, lambda flat: flat / diagonal)
    )
    gradient = (basis.T @ pulls - noise**2 * coefficients).ravel()
    return cg(matrix, gradient, maxiter=_SOLVER_STEPS, M=preconditioner)[0].reshape(-1, 3)


@kernel
def _modal_forces(basis: np.ndarray, precisions: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return BᵀPB times a `change` of the coefficients, with a row for each axis.

    It reads the large `basis` B once. Two matrix products with three columns are far slower.
    """
    forces = np.zeros(change.shape, np.float32)
    for row in range(len(basis)):
        x = y = z = np.float32(0)
        for mode in range(basis.shape[1]):
            x += basis[row, mode] * change[0, mode]
            y += basis[row, mode] * change[1, mode]
            z += basis[row, mode] * change[2, mode]
        for axis in range(3):
            p, total = precisions[row, axis], forces[axis]
            force = p[0] * x + p[1] * y + p[2] * z
            for mode in range(basis.shape[1]):
                total[mode] += force * basis[row, mode]
    return forces


def _kernel_values(points: Points, centres: tuple[Points, ...]) -> np.ndarray:
    """Return for each of the `points` a 1, its coordinates, and the Gaussian of every centre."""
    widths = (width for width, _ in _KERNELS)
    gaussians = (_gaussians(points, own, w) for own, w in zip(centres, widths, strict=True))
    return np.column_stack([np.ones(len(points)), points, *gaussians])


def _gaussians(points: Points, centres: Points, width: float) -> np.ndarray:
    """Return the Gaussian of a `width` about each of the `centres`, at each of the `points`."""
    return np.exp(-cdist(points, centres, "sqeuclidean") / (2 * width**2))
