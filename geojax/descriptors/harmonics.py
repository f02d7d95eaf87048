"""The spherical harmonic descriptor (Kazhdan, Funkhouser and Rusinkiewicz 2003)."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Complex, Float
from pydantic import Field
from scipy.special import roots_legendre, sph_harm_y

from geojax._base.settings import Positive, Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import covariance, in_unit_ball
from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.records import Mesh, Points
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

OnSpheres = Float[np.ndarray, "_spheres _points"]


@dataclass(frozen=True)
class SphericalHarmonics(Settings):
    """The norms of spherical harmonics on concentric spheres around a shape's centroid.

    The function that is expanded is a Gaussian of the distance to the surface. Called on a mesh,
    this returns the `norms`, with a row for each sphere, and the mesh's `area`.

    Attributes:
        spheres: The number of spheres.
        degrees: The number of frequencies on each sphere.
        width: The Gaussian's standard deviation, in radii of gyration.
        reach: The radius of the outermost sphere, in radii of gyration.
    """

    name: ClassVar[str] = "harmonics"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    spheres: Annotated[int, Field(ge=1, le=128)] = 32
    degrees: Annotated[int, Field(ge=3, le=32)] = 16
    width: Positive = 0.125
    reach: Positive = 2.0

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=True)
        vertices /= np.sqrt(np.trace(covariance(vertices, mesh.faces)))
        radii = self.reach * np.arange(1, self.spheres + 1) / self.spheres
        points = (radii[:, None, None] * sphere_quadrature(self.degrees)[0]).reshape(-1, 3)
        distances = BoxTree.of(vertices, mesh.faces).distances(points).reshape(len(radii), -1)
        # Weighting each sphere by its radius makes the distance between two descriptors a lower
        # bound on the distance between the two functions in space.
        values = radii[:, None] * np.exp(-((distances / self.width) ** 2) / 2)
        other_norms = np.delete(degree_norms(values, self.degrees), [0, 2], axis=1)
        rows = np.hstack([quadratic_invariants(values, self.degrees), other_norms])
        return {"norms": rows.astype(np.float32), "area": np.array(mesh.area)}


@cache
def sphere_quadrature(degrees: int) -> tuple[Points, Float[np.ndarray, " points"]]:
    """Return the points and weights of a Gauss-Legendre rule on the unit sphere.

    It integrates the product of any two harmonics of the lowest `degrees` exactly.
    """
    heights, weights = roots_legendre(degrees)
    longitudes = np.exp(1j * np.pi * np.arange(2 * degrees) / degrees)
    xy = np.outer(np.sqrt(1 - heights**2), longitudes).ravel()
    points = np.column_stack([xy.real, xy.imag, heights.repeat(2 * degrees)])
    return points, weights.repeat(2 * degrees) * np.pi / degrees


def degree_norms(values: OnSpheres, degrees: int) -> Float[np.ndarray, "spheres degrees"]:
    """Return the norm of each harmonic degree, for `values` at the `sphere_quadrature` points."""
    energies = np.abs(values @ _transform_matrix(degrees)) ** 2
    return np.sqrt(np.add.reduceat(energies, np.arange(degrees) ** 2, axis=1))


def quadratic_invariants(values: OnSpheres, degrees: int) -> Float[np.ndarray, "spheres 3"]:
    """Return three rotation invariants for degrees 0 and 2 of each sphere's `values`.

    Those two degrees together are a quadratic form, which their two norms do not determine. The
    invariants are the form's eigenvalues, scaled so that their length is the form's norm on the
    sphere.
    """
    points, weights = sphere_quadrature(degrees)
    second = np.linalg.eigvalsh(np.einsum("sp,pi,pj->sij", values * weights, points, points))
    mean = second.mean(axis=1, keepdims=True)
    return mean * np.sqrt(3 / (4 * np.pi)) + (second - mean) * np.sqrt(15 / (8 * np.pi))


@cache
def _transform_matrix(degrees: int) -> Complex[np.ndarray, "points harmonics"]:
    """Return the matrix that maps values at the quadrature points to harmonic coefficients."""
    points, weights = sphere_quadrature(degrees)
    x, y, z = points.T
    n, m = np.array([(n, m) for n in range(degrees) for m in range(-n, n + 1)]).T
    return weights[:, None] * sph_harm_y(n, m, np.arccos(z)[:, None], np.arctan2(y, x)[:, None])
