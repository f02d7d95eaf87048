"""Specimens whose points correspond, superimposed by generalised Procrustes analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from geojax._base.errors import UsageError
from geojax.data.extraction.sources import Source
from geojax.geometry.differential import vertex_normals
from geojax.geometry.registration.procrustes import (
    Configurations,
    generalised_procrustes,
)
from geojax.geometry.registration.templates.fitting import Side
from geojax.geometry.registration.templates.samples import OrientedPoints
from geojax.geometry.registration.transforms import Poses, Similarity
from geojax.mesh.loading import Loading
from geojax.mesh.orientation import wound_outwards
from geojax.mesh.records import Mesh, Points, best_rotations, face_areas
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.topology import drop_unused

_FACES = 40_000  # the most faces of a mean shape
_NEIGHBOURS = 8  # the number of points that each of its vertices follows


class Scans(NamedTuple):
    """The surfaces on which dense points were found.

    Attributes:
        template: The path of the template.
        mesh: Its surface.
        points: The points on that surface.
        sources: The digest and the source of each specimen.
        loading: How those are read.
    """

    template: str
    mesh: Mesh
    points: OrientedPoints
    sources: tuple[tuple[str, Source], ...]
    loading: Loading


@dataclass(frozen=True, eq=False, repr=False)
class Morphometrics:
    """The superimposed points of the specimens of an analysis.

    Attributes:
        coordinates: The Procrustes coordinates, of shape `(specimens, points, 3)`. Each specimen is
            centred, has a centroid size of 1, and is in the common pose.
        centroid_sizes: Each specimen's centroid size, in millimetres.
        sides: Each specimen's side: `"same"` as the template, `"mirrored"`, or `"symmetric"` if it
            fits either way. The coordinates of a mirrored one are those of its reflection.
        labels: The name of each point.
    """

    coordinates: Configurations
    centroid_sizes: Float[np.ndarray, " _specimens"]
    sides: tuple[Side, ...]
    labels: tuple[str, ...]
    # The rigid motion, with any reflection, that puts each specimen in the common pose.
    poses: Poses = field(kw_only=True)
    # The surfaces, or None if the points are the user's landmarks.
    scans: Scans | None = field(kw_only=True)

    @classmethod
    def of(
        cls,
        points: Configurations,
        sides: Sequence[Side],
        labels: Sequence[str],
        scans: Scans | None,
    ) -> Self:
        """Superimpose each specimen's `points`, after reflecting those of the other side."""
        flips = np.array([np.diag([-1.0 if side == "mirrored" else 1.0, 1, 1]) for side in sides])
        coordinates, poses, sizes = generalised_procrustes(points @ flips)
        rigid = Poses(flips @ poses.linear * sizes[:, None, None], poses.shift * sizes[:, None])
        return cls(coordinates, sizes, tuple(sides), tuple(labels), poses=rigid, scans=scans)

    def __repr__(self) -> str:
        return f"<{len(self.sides):,} superimposed specimens of {len(self.labels):,} points>"

    @property
    def template(self) -> str | None:
        """The path of the template, or None if the points are landmarks."""
        return self.scans.template if self.scans else None

    @property
    def size(self) -> float:
        """The mean centroid size. Mean shapes are given at this size."""
        return float(self.centroid_sizes.mean())

    def mean(self, rows: np.ndarray | slice = slice(None)) -> Points:
        """Return the points of the mean of all specimens, or of some `rows`, in millimetres."""
        return self.size * self.coordinates[rows].mean(axis=0)

    @cached_property
    def normals(self) -> Points | None:
        """The outward normal at each point in the common pose, or None for landmarks."""
        return self._template_pose.rotate(self.scans.points.normals) if self.scans else None

    def surface(self, points: Points | None = None) -> Mesh:
        """Return the template, deformed so that it passes through some `points`.

        Args:
            points: A shape as `mean`, `Analysis.group_means` or `Analysis.shape_along` gives it.
                The default is the mean shape.

        Returns:
            A mesh of up to 40,000 faces. Its vertices correspond for all `points`.
        """
        (mesh, blend), pose = self._drawn, self._template_pose
        steps = (self.mean() if points is None else points) - pose(self._surfaces.points.points)
        return Mesh(pose(mesh.vertices) + blend @ steps, mesh.faces)

    def at_vertices(self, values: np.ndarray) -> np.ndarray:
        """Interpolate `values` at the points to the vertices of `surface`."""
        return self._drawn[1] @ values

    @property
    def _surfaces(self) -> Scans:
        """The `scans`, which there must be."""
        if self.scans is None:
            raise UsageError("an analysis of landmarks has points, and no surface")
        return self.scans

    @cached_property
    def _template_pose(self) -> Similarity:
        """The transform that puts the template on the mean shape."""
        own, mean = self._surfaces.points.points, self.mean()
        centred = own - own.mean(axis=0)
        linear = best_rotations(centred.T @ mean) * self.size / np.linalg.norm(centred)
        return Similarity(linear, -own.mean(axis=0) @ linear)

    @cached_property
    def _drawn(self) -> tuple[Mesh, csr_array]:
        """The simplified template, and the matrix that interpolates from the points to it."""
        whole, points = self._surfaces.mesh, self._surfaces.points
        vertices, faces = simplify(
            whole.vertices, wound_outwards(whole.vertices, whole.faces), _FACES
        )
        mesh = Mesh(*drop_unused(vertices, faces[face_areas(vertices, faces) > 0]))
        own = OrientedPoints(mesh.vertices, vertex_normals(mesh.vertices, mesh.faces))
        distances, columns = KDTree(points.keys).query(own.keys, _NEIGHBOURS + 1)
        # The weights fall to zero at the next neighbour, which keeps the result continuous.
        weights = (1 - distances[:, :-1] / distances[:, -1:]) ** 2 + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        starts, shape = _NEIGHBOURS * np.arange(len(weights) + 1), (len(weights), len(self.labels))
        return mesh, csr_array((weights.ravel(), columns[:, :-1].ravel(), starts), shape)
