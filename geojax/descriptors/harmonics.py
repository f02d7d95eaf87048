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

_REACH = 2  # the outermost sphere's radius, in radii of gyration

OnSpheres = Float[np.ndarray, "_spheres _points"]


@dataclass(frozen=True)
class SphericalHarmonics(Settings):
    """The Gaussian of the distance to the surface, on concentric spheres, by frequency.

    Attributes:
        spheres: The number of spheres around the centroid.
        degrees: The number of frequencies on each.
        width: The Gaussian's deviation, in radii of gyration.
    """

    name: ClassVar[str] = "harmonics"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    spheres: Annotated[int, Field(ge=1, le=128)] = 32
    degrees: Annotated[int, Field(ge=3, le=32)] = 16
    width: Positive = 0.125

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=True)
        vertices /= np.sqrt(np.trace(covariance(vertices, mesh.faces)))
        radii = _REACH * np.arange(1, self.spheres + 1) / self.spheres
        points = (radii[:, None, None] * sphere_rule(self.degrees)[0]).reshape(-1, 3)
        distances = BoxTree.of(vertices, mesh.faces).distances(points).reshape(len(radii), -1)
        # A sphere counts by the root of its area, so that distances bound those between volumes.
        values = radii[:, None] * np.exp(-((distances / self.width) ** 2) / 2)
        rows = np.hstack(
            [
                quadratic_parts(values, self.degrees),
                np.delete(norms(values, self.degrees), [0, 2], 1),
            ]
        )
        return {"norms": rows.astype(np.float32), "area": np.array(mesh.area)}


@cache
def sphere_rule(degrees: int) -> tuple[Points, Float[np.ndarray, " points"]]:
    """Points on the unit sphere, with weights that integrate products of that many `degrees`."""
    heights, weights = roots_legendre(degrees)
    around = np.outer(
        np.sqrt(1 - heights**2), np.exp(1j * np.pi * np.arange(2 * degrees) / degrees)
    )
    points = np.column_stack(
        [around.real.ravel(), around.imag.ravel(), heights.repeat(2 * degrees)]
    )
    return points, weights.repeat(2 * degrees) * np.pi / degrees


def norms(values: OnSpheres, degrees: int) -> Float[np.ndarray, "spheres degrees"]:
    """The norm of each degree's part of the functions with these `values` on `sphere_rule`."""
    energies = np.abs(values @ _analysis(degrees)) ** 2
    return np.sqrt(np.add.reduceat(energies, np.arange(degrees) ** 2, axis=1))


def quadratic_parts(values: OnSpheres, degrees: int) -> Float[np.ndarray, "spheres 3"]:
    """Three numbers that fix degrees 0 and 2 together up to a rotation, as their norms do not.

    Those degrees make a quadratic form. These are its eigenvalues, scaled so that the length of the
    three is the form's norm on the sphere.
    """
    points, weights = sphere_rule(degrees)
    second = np.linalg.eigvalsh(np.einsum("sp,pi,pj->sij", values * weights, points, points))
    mean = second.mean(axis=1, keepdims=True)
    return mean * np.sqrt(3 / (4 * np.pi)) + (second - mean) * np.sqrt(15 / (8 * np.pi))


@cache
def _analysis(degrees: int) -> Complex[np.ndarray, "points harmonics"]:
    (x, y, z), weights = sphere_rule(degrees)[0].T, sphere_rule(degrees)[1]
    n, m = np.array([(n, m) for n in range(degrees) for m in range(-n, n + 1)]).T
    return weights[:, None] * sph_harm_y(n, m, np.arccos(z)[:, None], np.arctan2(y, x)[:, None])
