"""Preparing a shape for comparison with another, and deciding which of two shapes is a scan."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from geojax.geometry.registration.scans.comparing import Scan
from geojax.geometry.registration.surface import Surface
from geojax.mesh.loading import Loading
from geojax.mesh.records import Faces, Mesh, Points, RawMesh, face_areas
from geojax.mesh.repair.welding import weld_coincident
from geojax.mesh.topology import Edges, drop_unused

# These tell a scanned mesh from a designed one. They were set by judgement, not tuned.
_MIN_SCAN_FACES = 2000  # a scan has at least this many faces
_MAX_SCAN_FLAT_SHARE = 0.2  # less than this share of its area has a coplanar neighbour
_MAX_SCAN_AREA_RATIO = 100  # its large triangles have less than this times the area of its small
_FLAT_ANGLE = 1e-4  # neighbouring faces are coplanar below this angle, in radians
_MIN_OPEN_SHARE = 0.005  # over this share of a partial scan's edges lie on its boundary
_CLEAR_RATIO = 2  # a scan is this many times as open, or as rough, as the dense mesh that it is of
_CLOUD_AREA_RATIO = 1.1  # of two clouds the second is the scan, unless it has this times the area


@dataclass(frozen=True, eq=False)
class PreparedShape:
    """A shape in millimetres, ready to be compared with another.

    Its only repair is welding, since a speck or a slit is a difference too.

    Attributes:
        raw: The shape as it is stored.
        is_repaired: Whether it came as a `Mesh`, and is therefore not welded again.
    """

    raw: RawMesh
    is_repaired: bool = False

    @classmethod
    def of(cls, held: RawMesh | Mesh, loading: Loading) -> Self:
        """Prepare a raw or a loaded mesh, in the millimetres that `loading` gives it."""
        if isinstance(held, Mesh):
            return cls(RawMesh(held.vertices, held.faces), True)
        return cls(loading.in_millimetres(held))

    @property
    def is_cloud(self) -> bool:
        """Whether it has points and no faces."""
        return not len(self.raw.faces)

    @cached_property
    def mesh(self) -> tuple[Points, Faces]:
        """Its welded vertices and faces, or the finite points of a cloud."""
        vertices, faces = self.raw.vertices, self.raw.faces
        if self.is_cloud or self.is_repaired:
            return vertices[np.isfinite(vertices).all(axis=1)], faces
        vertices, faces = drop_unused(vertices, faces)
        welded = weld_coincident(vertices, faces, float(np.sqrt(face_areas(vertices, faces).sum())))
        return welded.vertices, welded.faces

    @cached_property
    def surface(self) -> Surface:
        """Its surface, which for a cloud is a triangulation."""
        if self.is_cloud:
            return Surface.of_cloud(self.mesh[0], self.raw.rounding)
        raw, surface = self.raw, Surface.of(*self.mesh, self.raw.rounding)
        return surface.with_solids(raw.vertices, raw.faces) if raw.is_cad else surface

    @property
    def scan(self) -> Scan:
        """The shape as a scan."""
        return Scan(self.mesh[0], None if self.is_cloud else self.mesh[1], lambda: self.surface)


def which_is_scan(first: PreparedShape, second: PreparedShape) -> int | None:
    """Return which of two shapes is a scan of the other: 0, 1, or None for neither.

    A point cloud is a scan of a mesh, and of two clouds the one with less area is the scan. A dense
    mesh without flat faces is a scan if the other is a designed mesh, or is clearly more complete
    or smoother.
    """
    if first.is_cloud and second.is_cloud:
        areas = [shape.surface.area for shape in (first, second)]
        return int(areas[1] <= _CLOUD_AREA_RATIO * areas[0])
    if first.is_cloud or second.is_cloud:
        return int(second.is_cloud)
    traits = _scan_traits(first), _scan_traits(second)
    for number, (own, other) in enumerate((traits, traits[::-1])):
        is_more_open = own.open_share > max(_MIN_OPEN_SHARE, _CLEAR_RATIO * other.open_share)
        is_designed = other.flat_share > _MAX_SCAN_FLAT_SHARE
        is_as_open = own.open_share + _MIN_OPEN_SHARE > other.open_share
        is_rougher = is_as_open and own.roughness > _CLEAR_RATIO * other.roughness
        if own.is_dense and (is_more_open or is_designed or is_rougher):
            return number
    return None


class _ScanTraits(NamedTuple):
    """The properties that tell a scanned mesh from a designed one.

    Attributes:
        is_dense: Whether it has many triangles of about one size, and few flat faces.
        open_share: The share of its edges that lie on a boundary.
        flat_share: The share of its area that has a neighbour in its own plane.
        roughness: The median angle between neighbouring triangles.
    """

    is_dense: bool
    open_share: float
    flat_share: float
    roughness: float


def _scan_traits(shape: PreparedShape) -> _ScanTraits:
    """Measure the properties of a mesh that tell whether it is a scan."""
    surface = shape.surface
    edges, areas = Edges.of(surface.faces), face_areas(surface.vertices, surface.faces)
    pairs = edges.twin_pairs() // 3
    angles = np.linalg.norm(np.diff(surface.tessellation.normals[pairs], axis=1)[:, 0], axis=1)
    flat_share = float(areas[np.unique(pairs[angles < _FLAT_ANGLE])].sum() / areas.sum())
    small, large = np.quantile(areas, [0.1, 0.9])
    is_even = len(areas) >= _MIN_SCAN_FACES and large < _MAX_SCAN_AREA_RATIO * small
    is_dense = bool(is_even and flat_share < _MAX_SCAN_FLAT_SHARE and not shape.raw.is_cad)
    roughness = float(np.median(angles)) if len(angles) else 0.0
    return _ScanTraits(is_dense, float(edges.is_open.mean()), flat_share, roughness)
