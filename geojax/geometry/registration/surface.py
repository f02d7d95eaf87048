"""A mesh in a standard pose, with the precomputed data that comparing it with another needs."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax.geometry.pose import covariance
from geojax.geometry.registration.closest import BoxTree, Lengths
from geojax.geometry.registration.icp import Correspondences
from geojax.geometry.registration.tessellation import Tessellation
from geojax.geometry.registration.transforms import PlacedPoints, Similarity
from geojax.mesh.records import Faces, Points, RawMesh, face_areas, no_faces, surface_samples
from geojax.mesh.repair.options import FOR_RENDERING
from geojax.mesh.repair.pipeline import repairer
from geojax.mesh.solids import consistently_wound
from geojax.mesh.topology import Edges

SAMPLES = 2048  # the number of points that are spread over each surface; set by judgement

# The bounds on how far a vertex is taken to be from its true position, as shares of the radius of
# gyration.
MIN_ROUNDING = 1e-5  # what transforms in float32 may leave, whatever the file's own encoding
_MAX_ROUNDING = 1e-3  # the error of a coarser encoding than this is taken for a real difference

# Two meshings of a curved surface do not fix their alignment exactly, so the rounding also allows
# for the error of a fit. These three were chosen on machine parts.
_FIT_ERROR_PER_SAG = 0.5  # that error, as a share of the mean sag
_MAX_FIT_ERROR = 1e-4  # its upper limit, as a share of the radius of gyration
_FIT_ERROR_PER_WIDTH = 2e-3  # its upper limit on a thin shape, as a share of the thinnest width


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
        rounding: How far the file's precision, and the error of a fit, may put a vertex off.
        tessellation: The normals, and how far each face may lie from the curved surface.
        samples: Points that are spread uniformly by area.
        centres: Every face's centre, in random order, so that even a tiny feature counts.
        beyond_boundary: Points just outside the boundary edges.
        solids: If it is a fine mesh of a CAD file's curved faces, the tree of its solids as they
            were before welding, while each was still closed.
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
    def of(cls, stored: Points, faces: Faces, error: float = 0.0) -> Self:
        """Prepare a welded mesh without zero-area faces.

        Args:
            stored: Its original vertices.
            faces: Its triangles.
            error: How far the encoding of its file may have moved a vertex, in the same unit.
        """
        areas, faces = face_areas(stored, faces), consistently_wound(faces, Edges.of(faces))
        centre = areas @ stored[faces].mean(axis=1) / areas.sum()
        vertices = stored - centre
        variances, axes = np.linalg.eigh(covariance(vertices, faces))
        radius = float(np.sqrt(variances.sum()))
        axes = axes * np.linalg.det(axes)
        vertices = vertices @ axes / radius
        variances = variances.clip(min=0) / radius**2
        rounding = float(np.clip(error / radius, MIN_ROUNDING, _MAX_ROUNDING))
        limit = max(rounding, _largest_fit_error(variances))
        tessellation = Tessellation.of(vertices, faces, limit)
        sag = np.average(tessellation.sags, weights=areas)
        shuffled = np.random.default_rng(0).permutation(len(faces))
        return cls(
            vertices,
            faces,
            centre,
            axes,
            BoxTree.of(vertices, faces),
            variances,
            radius,
            float(np.clip(_FIT_ERROR_PER_SAG * sag, rounding, limit)),
            tessellation,
            SurfacePoints(*surface_samples(vertices, faces, SAMPLES)),
            SurfacePoints(vertices[faces[shuffled]].mean(axis=1), shuffled),
            _points_beyond_boundary(vertices, faces),
        )

    @classmethod
    def of_cloud(cls, points: Points, error: float = 0.0) -> Self:
        """Prepare the surface that repair makes of finite `points`. `error` is as for `of`."""
        mesh = repairer(RawMesh(points, no_faces()))(FOR_RENDERING).mesh
        return cls.of(mesh.vertices, mesh.faces, error)

    def with_solids(self, stored: Points, faces: Faces) -> Self:
        """Return this surface marked as a CAD file's, given the file's unwelded mesh."""
        return self._replace(solids=BoxTree.of(self.to_original.inverse()(stored), faces))

    def with_largest_fit_error(self) -> Self:
        """Return this surface with the `rounding` of a coarse mesh, however fine it is."""
        return self._replace(rounding=max(self.rounding, _largest_fit_error(self.variances)))

    @property
    def area(self) -> float:
        """The area, in the original units."""
        return float(face_areas(self.vertices, self.faces).sum()) * self.radius**2

    @property
    def to_original(self) -> Similarity:
        """The transform from the standard pose to the original coordinates."""
        return Similarity(self.radius * self.axes.T, self.centre)

    @property
    def circumradius(self) -> float:
        """The distance of the farthest vertex from the centroid."""
        return float(np.linalg.norm(self.vertices, axis=1).max())

    def symmetry_axes(self, min_ratio: float) -> Points:
        """Return the principal axes about which the surface may be rotationally symmetric.

        Those are the axes across which the smaller variance is over `min_ratio` times the larger.
        """
        return np.eye(3)[[2, 0]][self.variances[:2] > min_ratio * self.variances[1:]]

    def normals_near(self, points: np.ndarray) -> np.ndarray:
        """Return the normal of the face that is closest to each of the `points`."""
        return self.tessellation.normals[self.tree.nearest(points)[1]]

    def sag_near(self, points: Points, reach: Lengths) -> Lengths:
        """Return the largest sag of a face within each point's `reach` plus that sag, or 0."""
        return self.tree.widest_margin(points, reach, self.tessellation.sags)

    def closest(self, points: PlacedPoints, last: Correspondences | None) -> Correspondences:
        """Pair `points` with their closest on the surface, for `icp`, starting from the `last`."""
        offsets, faces = self.tree.nearest(points, None if last is None else last.indices)
        normals = self.tessellation.normals.take(faces, axis=0)
        # The offset to a closest point is itself the normal there, unless it is too short to tell.
        return Correspondences.of(offsets, normals, faces, 1e-9)

    def probe_points(self, count: int) -> SurfacePoints:
        """Return points to test a fit at: `count` area samples, then up to as many face centres."""
        both = zip(self.samples, self.centres, strict=True)
        return SurfacePoints(*(np.concatenate([a[:count], b[:count]]) for a, b in both))


def _largest_fit_error(variances: Float[np.ndarray, "3"]) -> float:
    """Return the most that a fit may err by, for a surface with these principal `variances`."""
    return min(_FIT_ERROR_PER_WIDTH * float(np.sqrt(variances[0])), _MAX_FIT_ERROR)


def _points_beyond_boundary(vertices: Points, faces: Faces) -> Points:
    """Return a point just outside each boundary edge, in the plane of its face.

    Only such a point shows a small hole in a sheet.
    """
    edges = Edges.of(faces)
    sides = np.flatnonzero(edges.is_open)
    start, end = vertices[edges.ends[sides].T]
    along, inwards = end - start, vertices[faces[sides // 3, (sides + 2) % 3]] - start
    outwards = np.cross(along, np.cross(along, inwards))
    lengths = np.linalg.norm(along, axis=1) / np.linalg.norm(outwards, axis=1)
    return (start + end) / 2 + outwards * lengths[:, None] / 4
