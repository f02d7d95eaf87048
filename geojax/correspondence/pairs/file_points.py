"""Carrying a map between two resampled surfaces to the vertices and faces of their files."""

from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from geojax.data.extraction.sources import read_source, source_of
from geojax.geometry.barycentric import locate
from geojax.geometry.correspondence.deformation import bend
from geojax.geometry.correspondence.dense import PATCH_WIDTH, DenseMap
from geojax.geometry.correspondence.sampled import Indices, SampledSurface
from geojax.mesh.file_faces import FileFaces
from geojax.mesh.loading import Loading, Shape, errors_name_shape, file_of
from geojax.mesh.records import Mesh, Points, RawMesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import resample
from geojax.mesh.repair.report import Repairs

# The number of faces to which a shape is resampled for matching. It is that of the remeshed FAUST.
_FACES = 10_000
# The weight of normals beside positions, when the file's point nearest to a target is sought. It
# keeps a target off another sheet that touches its own. Set by judgement.
_NORMAL_WEIGHT = 0.01
# The number of points that are located at once, which bounds the memory.
_POINTS_PER_BLOCK = 2**17


class Sites(NamedTuple):
    """The vertices or the face centres of a file, located on its resampled surface.

    Attributes:
        total: How many the file has.
        rows: Those that are on the surface. The other arrays have a row for each of these.
        points: Their positions, in the file's coordinates.
        corners: The vertices of the resampled face that is nearest to each.
        weights: Its barycentric coordinates in that face.
    """

    total: int
    rows: Indices
    points: Points
    corners: Int[np.ndarray, "_sites 3"]
    weights: Float[np.ndarray, "_sites 3"]

    @classmethod
    def of(cls, mesh: Mesh, points: Points, is_used: np.ndarray | bool = True) -> Self:
        """Locate those `points` on a `mesh` that are finite and marked in `is_used`."""
        rows = np.flatnonzero(np.isfinite(points).all(axis=1) & is_used)
        blocks = np.array_split(points[rows], 1 + len(rows) // _POINTS_PER_BLOCK)
        located = zip(*(locate(mesh.vertices, mesh.faces, own) for own in blocks), strict=True)
        return cls(len(points), rows, points[rows], *map(np.concatenate, located))

    @property
    def nearest_vertices(self) -> Indices:
        """The corner that has the most weight at each site."""
        return self.corners[np.arange(len(self.rows)), self.weights.argmax(axis=1)]

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Interpolate `values` at the resampled vertices to the sites."""
        weights = self.weights.T.reshape(3, -1, *[1] * (values.ndim - 1)).astype(values.dtype)
        terms = (own * values[at] for own, at in zip(weights, self.corners.T, strict=True))
        return reduce(np.add, terms)

    def in_file_order(self, values: np.ndarray, absent: float) -> np.ndarray:
        """Spread the sites' `values` over all of the file's, with `absent` for the others."""
        spread = np.full((self.total, *values.shape[1:]), absent, values.dtype)
        spread[self.rows] = values
        return spread


@dataclass(frozen=True, eq=False)
class MatchedShape:
    """One of two shapes that are matched.

    Attributes:
        name: Its path, or what it is called if it is in memory.
        file: Its file, or None.
        stored: Its vertices and faces, as its file has them.
        mesh: The repaired and resampled surface, in the same coordinates.
        repairs: What was repaired.
    """

    name: str
    file: Path | None
    stored: RawMesh | Mesh
    mesh: Mesh
    repairs: Repairs

    @classmethod
    def of(cls, shape: Shape, name: str) -> Self:
        """Read, repair and resample a `shape`, which is called `name` unless it has a file.

        Size is of no account, so its unit is not converted.
        """
        options, file = RepairOptions(refine=False, remove_debris=True), file_of(shape)
        with errors_name_shape(shape):
            stored = read_source(source_of(shape))[1]
            mesh, repairs = Loading(convert_units=False).repairer(stored)(options)
            return cls(str(shape) if file else name, file, stored, resample(mesh, _FACES), repairs)

    @cached_property
    def vertex_sites(self) -> Sites:
        """The file's vertices. One that no face uses is not on the surface, except in a cloud."""
        vertices, faces = self.stored.vertices, self.stored.faces
        is_used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
        return Sites.of(self.mesh, vertices, is_used if len(faces) else True)

    @cached_property
    def face_sites(self) -> Sites:
        """The centres of the file's faces."""
        return Sites.of(self.mesh, FileFaces.of(self.stored).centres)


def map_sites(
    surfaces: tuple[SampledSurface, SampledSurface], found: DenseMap, sites: Sites, targets: Sites
) -> Indices:
    """Return the one of the `targets` that corresponds to each of the `sites`, or −1 for none.

    The `sites` are on the first of the `surfaces`, and the `targets` on the second. A site follows
    its nearest vertex by the map that was `found`. It then moves towards its own place on the bent
    surface by up to one edge, so that a fine mesh gets a map as fine as itself.
    """
    a, b = surfaces
    images, bent = found.there[sites.nearest_vertices], bend(a, b, found.pairs, PATCH_WIDTH)
    starts, normals = b.mesh.vertices[images], b.normals[images]
    steps = sites.interpolate(bent.vertices) - starts
    steps -= np.vecdot(steps, normals)[:, None] * normals
    reach = np.sqrt(b.mesh.vertex_areas[images])
    steps *= (reach / np.maximum(np.linalg.norm(steps, axis=1), reach))[:, None]
    oriented = targets.interpolate(np.hstack([b.mesh.vertices, _NORMAL_WEIGHT * b.normals]))
    tree = KDTree(oriented, balanced_tree=False)
    nearest = tree.query(np.hstack([starts + steps, _NORMAL_WEIGHT * normals]))[1]
    return sites.in_file_order(targets.rows[nearest], -1)
