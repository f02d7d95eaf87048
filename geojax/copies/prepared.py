"""A shape as it is compared with another: its surface, and whether it is a scan."""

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

_MIN_SCAN_FACES = 2000
_MAX_SCAN_FLAT_SHARE = 0.2  # of a scan's area has a neighbour in exactly its own plane
_MAX_SCAN_AREA_RATIO = 100  # between its large and its small triangles; CAD programs have more
_FLAT_ANGLE = 1e-4  # in radians
_MIN_OPEN_SHARE = 0.005  # of the edges of a partial scan lie on its boundary
_CLEARLY = 2  # one mesh must be so many times as open, or as rough, as the other


@dataclass(frozen=True, eq=False)
class Prepared:
    """A shape in millimetres, with no repair but welding: a speck or a slit is a difference too.

    Attributes:
        raw: The shape as it is stored.
        is_repaired: Whether it came as a `Mesh`, and is therefore not welded again.
    """

    raw: RawMesh
    is_repaired: bool = False

    @classmethod
    def of(cls, held: RawMesh | Mesh, loading: Loading) -> Self:
        """Prepare a shape as it is `held`, in the millimetres that `loading` gives it."""
        if isinstance(held, Mesh):
            return cls(RawMesh(held.vertices, held.faces), True)
        return cls(loading.in_millimetres(held))

    @property
    def is_cloud(self) -> bool:
        """Whether it has points alone."""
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
        surface = Surface.of(*self.mesh, self.raw.rounding)
        return (
            surface.with_solids(self.raw.vertices, self.raw.faces) if self.raw.is_cad else surface
        )

    @property
    def scan(self) -> Scan:
        """The shape as a scan."""
        return Scan(self.mesh[0], None if self.is_cloud else self.mesh[1], lambda: self.surface)


def which_is_scan(first: Prepared, second: Prepared) -> int | None:
    """Return which of two shapes is a scan of the other: 0, 1, or None for neither.

    A point cloud is one, and of two clouds the one with less area. So is a dense mesh without flat
    faces, against a designed one, or against a dense one that is clearly more complete or smoother.
    """
    if first.is_cloud and second.is_cloud:
        areas = [shape.surface.area for shape in (first, second)]
        return int(areas[1] <= 1.1 * areas[0])
    if first.is_cloud or second.is_cloud:
        return int(second.is_cloud)
    traits = _traits(first), _traits(second)
    for number, (own, other) in enumerate((traits, traits[::-1])):
        is_more_open = own.open_share > max(_MIN_OPEN_SHARE, _CLEARLY * other.open_share)
        is_designed = other.flat_share > _MAX_SCAN_FLAT_SHARE
        is_as_open = own.open_share + _MIN_OPEN_SHARE > other.open_share
        is_rougher = is_as_open and own.roughness > _CLEARLY * other.roughness
        if own.is_dense and (is_more_open or is_designed or is_rougher):
            return number
    return None


class _Traits(NamedTuple):
    """What tells a scanned mesh from a designed one.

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


def _traits(shape: Prepared) -> _Traits:
    surface = shape.surface
    edges, areas = Edges.of(surface.faces), face_areas(surface.vertices, surface.faces)
    pairs = edges.twin_pairs() // 3
    angles = np.linalg.norm(np.diff(surface.tessellation.normals[pairs], axis=1)[:, 0], axis=1)
    flat_share = float(areas[np.unique(pairs[angles < _FLAT_ANGLE])].sum() / areas.sum())
    small, large = np.quantile(areas, [0.1, 0.9])
    is_even = len(areas) >= _MIN_SCAN_FACES and large < _MAX_SCAN_AREA_RATIO * small
    is_dense = bool(is_even and flat_share < _MAX_SCAN_FLAT_SHARE and not shape.raw.is_cad)
    roughness = float(np.median(angles)) if len(angles) else 0.0
    return _Traits(is_dense, float(edges.is_open.mean()), flat_share, roughness)
