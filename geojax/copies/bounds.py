"""Bounds on the size of the surface that a mesh approximates, which rule pairs out as copies.

Two copies tessellate one surface, each within its own rounding and sag. So each mesh confines that
surface's principal widths and its area to an interval, and the intervals of two copies overlap.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from geojax._base.processes.workers import Jobs
from geojax.copies.prepared import PreparedShape
from geojax.data.extraction.extract import extract
from geojax.data.extraction.results import CachedArrays
from geojax.data.records import Collection, Member
from geojax.descriptors.contract import Arrays
from geojax.geometry.registration.alignment import AMBIGUOUS_VARIANCE_RATIO
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.tessellation import CREASE_ANGLE
from geojax.mesh.loading import Loading
from geojax.mesh.records import Mesh, RawMesh, face_areas, pair_lengths
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.mesh.topology import Edges

# The sizes of a surface: its three principal widths, and the root of its area.
_SIZES = 4


@dataclass(frozen=True)
class SizeErrors:
    """A shape's `sizes` in millimetres, and the most that its meshing changes them.

    Those `errors` are infinite if the mesh may have faces that a copy lacks, as where two bodies
    meet, or if its faces are only a guess from a point cloud. The result also says whether the
    shape `is_cad`.

    Attributes:
        loading: How the shape is brought to millimetres.
    """

    name: ClassVar[str] = "size-errors"
    version: ClassVar[int] = 2
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    takes_stored: ClassVar[bool] = True

    loading: Loading

    def __call__(self, mesh: RawMesh | Mesh) -> Arrays:
        shape = PreparedShape.of(mesh, self.loading)
        surface = shape.surface
        sizes, errors = sizes_with_errors(surface, edges := Edges.of(surface.faces))
        has_bodies = shape.raw.is_cad and edges.patches().max() > 0
        if has_bodies or edges.non_manifold_count or shape.is_cloud:
            errors = np.full(_SIZES, np.inf)
        return {"sizes": sizes, "errors": errors, "is_cad": np.array(shape.raw.is_cad)}


class SizeBounds(NamedTuple):
    """For each shape, the intervals that hold the sizes of its true surface.

    Attributes:
        lower: The logarithms of the lower ends.
        upper: Those of the upper ends.
        is_cad: Whether each shape is from a CAD file.
        face_counts: The number of each one's faces.
    """

    lower: Float[np.ndarray, "shapes 4"]
    upper: Float[np.ndarray, "shapes 4"]
    is_cad: Bool[np.ndarray, " shapes"]
    face_counts: Int[np.ndarray, " shapes"]

    @classmethod
    def of(cls, shapes: CachedArrays, rows: list[int], tolerance: float, jobs: Jobs) -> Self:
        """Bound the `shapes` in some `rows`. The others, and any that fail, are left unbounded.

        Their arrays must be those of `Fingerprint`. The `tolerance` is a factor on the errors.
        """
        count, chosen = len(shapes), [shapes.shapes[row] for row in rows]
        sizes, errors = np.ones((count, _SIZES)), np.full((count, _SIZES), np.inf)
        is_cad = np.zeros(count, bool)
        face_counts = np.array([arrays["faces"] for arrays in shapes])
        members = Collection(tuple(Member(source) for _, source in chosen))
        members = members.knowing(dict(zip(members.names, (d for d, _ in chosen), strict=True)))
        found = extract(members, [SizeErrors(shapes.loading)], shapes.loading, jobs, quiet=True)
        for index, arrays in zip(found.indices, found.descriptors, strict=True):
            row = rows[index]
            sizes[row], errors[row] = arrays["sizes"], tolerance * arrays["errors"]
            is_cad[row] = arrays["is_cad"]
        return cls(
            np.log((sizes - errors).clip(min=1e-300)), np.log(sizes + errors), is_cad, face_counts
        )

    @property
    def looseness(self) -> Float[np.ndarray, " shapes"]:
        """How little each shape rules out. A CAD file rules out no mesh, so it counts as loose."""
        return np.where(self.is_cad, np.inf, (self.upper - self.lower)[:, -1])

    def admits(self, pairs: Int[np.ndarray, "pairs 2"], ratio: float) -> Bool[np.ndarray, " pairs"]:
        """Return which `pairs` may be copies, if their sizes may differ by up to a `ratio`.

        A CAD file and a mesh always may: the CAD surface can explain steps in the mesh that are too
        coarse for the mesh to show their sag itself.
        """
        first, second = pairs.T
        least = (self.lower[second] - self.upper[first]).max(axis=1).clip(min=-np.log(ratio))
        most = (self.upper[second] - self.lower[first]).min(axis=1).clip(max=np.log(ratio))
        return (least <= most) | (self.is_cad[first] != self.is_cad[second])


def sizes_with_errors(surface: Surface, edges: Edges) -> tuple[Lengths, Lengths]:
    """Return the principal widths and the root of the area, and how far each may be from the truth.

    A face may lie off the true surface by its sag, and may stand for more or less area than it has.
    Both change the variances along the axes. The results are in the surface's original units.
    """
    vertices, faces, variances = surface.vertices, surface.faces, surface.variances
    areas, sags = face_areas(vertices, faces), surface.tessellation.sags
    area_errors = _area_errors(surface, edges)
    squares = vertices[faces] ** 2
    leverage = np.maximum(squares.max(axis=1) - variances, variances)
    reweighted = np.sqrt(variances + area_errors @ leverage / areas.sum()) - np.sqrt(variances)
    displaced = np.sqrt(areas * sags**2 @ surface.tessellation.normals**2 / areas.sum())
    errors = reweighted + displaced + surface.rounding
    # Axes of nearly equal variance may turn into each other, so they share their error.
    larger = np.maximum.outer(variances, variances)
    can_mix = np.minimum.outer(variances, variances) >= AMBIGUOUS_VARIANCE_RATIO * larger
    root = np.sqrt(areas.sum())
    errors = np.append((errors * can_mix).max(axis=1), area_errors.sum() / (2 * root))
    return surface.radius * np.append(np.sqrt(variances), root), surface.radius * errors


def _area_errors(surface: Surface, edges: Edges) -> Lengths:
    """Return how much area each face may have too much or too little.

    A face that moves by some distance changes by that times the length and the angle of each of its
    edges. So a cap gains a strip where its wall bulges, and the wall gains by its own curvature.
    """
    tessellation, rounding = surface.tessellation, surface.rounding
    own, other = np.arange(len(edges.twins)) // 3, edges.twins // 3
    lengths = pair_lengths(surface.vertices, edges.ends)
    angles = np.linalg.norm(tessellation.normals[own] - tessellation.normals[other], axis=1)
    angles = np.where(edges.twins < 0, 1, angles)
    # Along a smooth curve the two faces share the change. At a crease it is the neighbour's sag.
    moves = (tessellation.sags[other] + rounding) * np.where(angles < CREASE_ANGLE, 0.5, 1)
    at_edges = (lengths * angles * moves).reshape(-1, 3).sum(axis=1)
    # Rounding also crumples a surface, which adds area where the faces are as narrow as it is.
    heights = tessellation.heights
    crumpled = (np.hypot(heights, rounding) - heights) * lengths.reshape(-1, 3).max(axis=1)
    return at_edges + crumpled
