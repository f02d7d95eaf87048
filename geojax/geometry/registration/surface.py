"""A mesh in a standard pose, with all that comparing it with another needs."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax.geometry.pose import covariance
from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.tessellation import Tessellation
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths, surface_samples
from geojax.mesh.solids import consistently_wound
from geojax.mesh.topology import Edges

SAMPLES = 2048

# How far rounding is taken to have moved a vertex, as shares of the radius of gyration.
_DEFAULT_ROUNDING = 1e-4
_MIN_ROUNDING = 1e-5
_MAX_ROUNDING = 1e-3
_ROUNDING_PER_WIDTH = 2e-3  # of the least width: lowers the default for a thin shape
_SIX_DIGIT_ERROR = 1e-5  # relative, of a number printed with six significant digits
_DECIMAL_STEPS = (1e-3, 1e-4, 1e-5)


class SurfacePoints(NamedTuple):
    """Points on a surface, and the face of each."""

    points: Points
    faces: Int[np.ndarray, " _points"]


class Surface(NamedTuple):
    """A mesh that is centred, along its principal axes, and scaled to a radius of gyration of 1.

    Attributes:
        vertices: The positions in that pose.
        faces: The triangles, wound alike.
        centre: The centroid, in the original coordinates.
        axes: The principal axes in those, as columns.
        tree: The bounding volume hierarchy, for closest points.
        variances: The variances along the axes, in rising order.
        radius: The radius of gyration, in the original units.
        rounding: How far the file's precision may have moved a vertex.
        tessellation: The normals, and how far each face may lie from the curved surface.
        samples: Points that are spread uniformly by area.
        centres: Every face's centre, in random order, so that even a tiny feature counts.
        beyond_boundary: Points just outside the boundary edges.
        solids: If it is a fine mesh of a CAD file's curved faces, the tree of its solids as they
            were before welding, when each was closed.
    """

    vertices: Points
    faces: Faces
    centre: Float[np.ndarray, "3"]
    axes: Float[np.ndarray, "3 3"]
    tree: BoxTree
    variances: Float[np.ndarray, "3"]
    radius: float
    rounding: float
    tessellation: Tessellation
    samples: SurfacePoints
    centres: SurfacePoints
    beyond_boundary: Points
    solids: BoxTree | None = None

    @classmethod
    def of(cls, stored: Points, faces: Faces) -> Self:
        """Prepare a welded mesh without zero-area faces. `stored` are its original vertices."""
        areas, faces = face_areas(stored, faces), consistently_wound(faces, Edges.of(faces))
        centre = areas @ stored[faces].mean(axis=1) / areas.sum()
        vertices = stored - centre
        variances, axes = np.linalg.eigh(covariance(vertices, faces))
        radius = float(np.sqrt(variances.sum()))
        axes = axes * np.linalg.det(axes)
        vertices = vertices @ axes / radius
        variances = variances.clip(min=0) / radius**2
        rounding = _rounding(stored, radius, np.sqrt(variances[0]))
        shuffled = np.random.default_rng(0).permutation(len(faces))
        return cls(
            vertices,
            faces,
            centre,
            axes,
            BoxTree.of(vertices, faces),
            variances,
            radius,
            rounding,
            Tessellation.of(vertices, faces, rounding),
            SurfacePoints(*surface_samples(vertices, faces, SAMPLES)),
            SurfacePoints(vertices[faces[shuffled]].mean(axis=1), shuffled),
            _beyond_boundary(vertices, faces),
        )

    def with_solids(self, stored: Points, faces: Faces) -> Self:
        """This surface as that of a CAD file, whose own vertices are `stored`, with its `faces`."""
        return self._replace(
            solids=BoxTree.of((stored - self.centre) @ self.axes / self.radius, faces)
        )

    def probe_points(self, count: int) -> SurfacePoints:
        """Points at which to test a fit: `count` area samples, then up to as many face centres."""
        both = zip(self.samples, self.centres, strict=True)
        return SurfacePoints(
            *(np.concatenate([first[:count], second[:count]]) for first, second in both)
        )


def _rounding(stored: Points, radius: float, least_width: float) -> float:
    """Estimate `Surface.rounding`. Text formats keep six digits, or a fixed number of decimals."""
    steps = (s for s in _DECIMAL_STEPS if np.allclose(stored / s, np.round(stored / s), 0, 0.05))
    printed = max(_SIX_DIGIT_ERROR * np.abs(stored).max(), next(steps, 0)) / radius
    usual = np.clip(_ROUNDING_PER_WIDTH * least_width, _MIN_ROUNDING, _DEFAULT_ROUNDING)
    return float(np.clip(printed, usual, _MAX_ROUNDING))


def _beyond_boundary(vertices: Points, faces: Faces) -> Points:
    """A point outside each boundary edge. Only such a point shows a small hole in a sheet."""
    edges = Edges.of(faces)
    sides = np.flatnonzero(edges.is_open)
    start, end = vertices[edges.ends[sides].T]
    along, inwards = end - start, vertices[faces[sides // 3, (sides + 2) % 3]] - start
    outwards = np.cross(along, np.cross(along, inwards))
    lengths = pair_lengths(vertices, edges.ends[sides]) / np.linalg.norm(outwards, axis=1)
    return (start + end) / 2 + outwards * lengths[:, None] / 4
