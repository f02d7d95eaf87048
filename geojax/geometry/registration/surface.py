"""A mesh in a standard pose, with all that comparing it with another needs."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax.geometry.pose import covariance
from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.tessellation import Tessellation
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths, surface_samples
from geojax.mesh.topology import Edges

SAMPLES = 2048

# As shares of the radius, and of the least width: what passes for rounding in any file.
_ROUNDING, _ROUNDING_OF_THIN, _LEAST_ROUNDING, _MOST_ROUNDING = 1e-4, 2e-3, 1e-5, 1e-3
_SIX_DIGITS = 1e-5
_DECIMAL_STEPS = (1e-3, 1e-4, 1e-5)


class Spots(NamedTuple):
    """Points on a surface, and the face of each."""

    points: Points
    faces: Int[np.ndarray, " _points"]


class Surface(NamedTuple):
    """Centred, along its principal axes, and in units of its radius of gyration.

    `rounding` is how far the file's precision may have moved a vertex. `samples` are spread by
    area. `centres` has every face's, in random order, so that a feature counts however small it
    is. `rims` are points just outside the open edges.
    """

    vertices: Points
    tree: BoxTree
    variances: Float[np.ndarray, "3"]
    radius: float
    rounding: float
    tessellation: Tessellation
    samples: Spots
    centres: Spots
    rims: Points

    @classmethod
    def of(cls, stored: Points, faces: Faces) -> Self:
        """From welded triangles, none of which is without area."""
        areas = face_areas(stored, faces)
        vertices = stored - areas @ stored[faces].mean(axis=1) / areas.sum()
        variances, axes = np.linalg.eigh(covariance(vertices, faces))
        radius = float(np.sqrt(variances.sum()))
        vertices = vertices @ (axes * np.linalg.det(axes)) / radius
        variances = variances.clip(min=0) / radius**2
        rounding = _rounding(stored, radius, np.sqrt(variances[0]))
        shuffled = np.random.default_rng(0).permutation(len(faces))
        return cls(
            vertices,
            BoxTree.of(vertices, faces),
            variances,
            radius,
            rounding,
            Tessellation.of(vertices, faces, rounding),
            Spots(*surface_samples(vertices, faces, SAMPLES)),
            Spots(vertices[faces[shuffled]].mean(axis=1), shuffled),
            _beyond_rims(vertices, faces),
        )

    def spots(self, count: int) -> Spots:
        """`count` points by area, and up to as many by face."""
        both = zip(self.samples, self.centres, strict=True)
        return Spots(*(np.concatenate([first[:count], second[:count]]) for first, second in both))


def _rounding(stored: Points, radius: float, least_width: float) -> float:
    """Text formats keep six digits, or a fixed number of decimals."""
    steps = (s for s in _DECIMAL_STEPS if np.allclose(stored / s, np.round(stored / s), 0, 0.05))
    printed = max(_SIX_DIGITS * np.abs(stored).max(), next(steps, 0)) / radius
    usual = np.clip(_ROUNDING_OF_THIN * least_width, _LEAST_ROUNDING, _ROUNDING)
    return float(np.clip(printed, usual, _MOST_ROUNDING))


def _beyond_rims(vertices: Points, faces: Faces) -> Points:
    """A small hole in a sheet has no walls, and only a point inside it can show it."""
    edges = Edges.of(faces)
    sides = np.flatnonzero(edges.is_open)
    start, end = vertices[edges.ends[sides].T]
    along, inwards = end - start, vertices[faces[sides // 3, (sides + 2) % 3]] - start
    outwards = np.cross(along, np.cross(along, inwards))
    lengths = pair_lengths(vertices, edges.ends[sides]) / np.linalg.norm(outwards, axis=1)
    return (start + end) / 2 + outwards * lengths[:, None] / 4
