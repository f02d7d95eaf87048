"""Where material was added and removed between two surfaces that lie on each other.

Lengths are in the first surface's frame, where its radius of gyration is 1.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax.geometry.registration.closest import Lengths, PointMask
from geojax.geometry.registration.deviation import deviation_at
from geojax.geometry.registration.surface import Surface, SurfacePoints
from geojax.geometry.registration.transforms import IDENTITY, Similarity
from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.repair.refinement import refine
from geojax.mesh.topology import Labels, components, unique_rows

# These were set by judgement, and no tuning is on record.
NEAR = 0.02  # two shapes are different things unless half of one lies this near the other
_MIN_SPACING = 0.02  # the usual distance between the points that are tested
_MAX_POINTS = 150_000  # on a large area the spacing grows, so that about this many are tested
_NOISE_PER_QUARTILE = 12  # the noise between two surfaces, in lower quartiles of their distances
_MAX_NOISE = 0.01  # a larger distance is never taken for noise


class MarkedSurface(NamedTuple):
    """One of the two surfaces, divided finely, with the state of each small face.

    Attributes:
        own: The surface in its own frame.
        other: The surface that it is compared with.
        fit: The transform that puts `own` on `other`.
        placement: The transform that takes `own` into the common frame.
        vertices: The positions of the divided surface, in the common frame.
        faces: Its triangles.
        distances: The distance from each one's centre to the other surface.
        is_changed: Whether that is more than rounding, tessellation and noise explain.
        is_added: Whether a changed face bounds material that only the second shape has.
    """

    own: Surface
    other: Surface
    fit: Similarity
    placement: Similarity
    vertices: Points
    faces: Faces
    distances: Lengths
    is_changed: PointMask
    is_added: PointMask

    @property
    def centres(self) -> Points:
        """The centre of each face."""
        return self.vertices[self.faces].mean(axis=1)

    def measure(self, points: Points) -> tuple[Lengths, PointMask]:
        """Return how far `points` of this surface are from the other, and which of them differ."""
        local = np.ascontiguousarray(self.placement.inverse()(points))
        probes = SurfacePoints(local, self.own.tree.nearest(local)[1])
        found = deviation_at(self.own, self.other, self.fit, 1.0, probes)
        return found.distances * self.placement.factor / self.fit.factor, found.unexplained

    def adds(self, points: Points) -> PointMask:
        """Return whether material was added at changed `points` of this surface, or else removed.

        It was added where the first surface is inside the second shape, or where the second surface
        is outside the first shape.
        """
        is_first = self.placement is not self.fit
        return self.other.tree.encloses(self.fit(self.placement.inverse()(points))) == is_first


class Patch(NamedTuple):
    """A connected region in which material was added or removed.

    Attributes:
        is_added: Whether it is material that only the second shape has.
        points: Points that span it.
        centres: The points that were tested in it.
        area: Its area.
        deviation: How far apart the surfaces lie there, at most.
    """

    is_added: bool
    points: Points
    centres: Points
    area: float
    deviation: float


class SurfaceComparison(NamedTuple):
    """The result of measuring two aligned surfaces against each other.

    Attributes:
        sides: The first and the second.
        spacing: The longest edge of their divided faces.
        noise: No distance under this counts as a change.
        is_subtle: Whether the surfaces are known to differ, although tessellation could explain
            each single point. The farthest points then count as changed.
        largest: Their Hausdorff distance.
        mean: The mean distance, over the area of both.
        patches: The changes, the largest first.
    """

    sides: tuple[MarkedSurface, MarkedSurface]
    spacing: float
    noise: float
    is_subtle: bool
    largest: float
    mean: float
    patches: list[Patch]

    def is_changed(self, side: MarkedSurface, points: Points) -> PointMask:
        """Return whether the surface of a `side` has changed at each of these `points` on it."""
        distances, unexplained = side.measure(points)
        return (unexplained | self.is_subtle) & (distances >= self.noise)


def compare_surfaces(
    fixed: Surface,
    moved: Surface,
    fit: Similarity,
    largest: float,
    *,
    same: bool,
    min_change: float | None,
) -> SurfaceComparison:
    """Measure two surfaces against each other.

    Args:
        fixed: The first.
        moved: The second.
        fit: The transform that puts the second on the first.
        largest: Their Hausdorff distance under that fit.
        same: Whether they are known to differ by tessellation alone, so that nothing has changed.
        min_change: The least distance that counts as a change. By default it is above their noise.
    """
    totals = [face_areas(surface.vertices, surface.faces).sum() for surface in (fixed, moved)]
    spacing = spacing_for(max(totals[0], totals[1] * fit.factor**2))
    sides = [
        _measure_side(fixed, moved, fit.inverse(), IDENTITY, spacing),
        _measure_side(moved, fixed, fit, fit, spacing),
    ]
    distances = np.concatenate([side.distances for side in sides])
    areas = np.concatenate([face_areas(side.vertices, side.faces) for side in sides])
    noise = min_change
    if noise is None:
        quartile = np.quantile(distances, 0.25, weights=areas, method="inverted_cdf")
        noise = min(_NOISE_PER_QUARTILE * float(quartile), _MAX_NOISE, largest / 2)
    is_subtle = not same and not any((s.is_changed & (s.distances >= noise)).any() for s in sides)
    if same:
        noise = np.inf
    elif is_subtle and min_change is None:
        noise = max(noise, distances.max() / 2)
    first, second = (_mark_changes(side, noise, is_subtle) for side in sides)
    is_changed = np.append(first.is_changed, second.is_changed)
    patches = find_patches(
        np.concatenate([_changed_corners(first), _changed_corners(second)]),
        np.append(first.is_added, second.is_added)[is_changed],
        areas[is_changed],
        distances[is_changed].clip(max=largest),
        spacing,
    )
    mean = float(np.average(distances, weights=areas))
    return SurfaceComparison((first, second), spacing, noise, is_subtle, largest, mean, patches)


def spacing_for(area: float) -> float:
    """Return the distance between the points that are tested on a surface of that `area`."""
    return max(_MIN_SPACING, float(np.sqrt(6 * area / _MAX_POINTS)))


def _measure_side(
    own: Surface, other: Surface, fit: Similarity, placement: Similarity, spacing: float
) -> MarkedSurface:
    """Subdivide the surface `own` to `spacing`, and measure each face's distance to the `other`."""
    vertices, faces, _ = refine(placement(own.vertices), own.faces, spacing)
    unknown = np.zeros(len(faces), bool)
    side = MarkedSurface(
        own, other, fit, placement, vertices, faces, np.zeros(len(faces)), unknown, unknown
    )
    distances, unexplained = side.measure(side.centres)
    return side._replace(distances=distances, is_changed=unexplained)


def _mark_changes(side: MarkedSurface, noise: float, is_subtle: bool) -> MarkedSurface:
    """Mark which faces of a `side` differ by at least the `noise`, and which of them were added."""
    is_changed = (side.is_changed | is_subtle) & (side.distances >= noise)
    is_added = np.zeros_like(is_changed)
    is_added[is_changed] = side.adds(side.centres[is_changed])
    return side._replace(is_changed=is_changed, is_added=is_added)


def find_patches(
    corners: np.ndarray, is_added: PointMask, areas: Lengths, distances: Lengths, spacing: float
) -> list[Patch]:
    """Group changed elements into connected patches of one kind, the largest change first.

    Args:
        corners: The points that span each element: three for a face, or one for a scan's point.
        is_added: Whether each is added material, or else removed.
        areas: The area of each.
        distances: How far each is from the other surface.
        spacing: The usual distance between neighbouring elements.
    """
    if not len(corners):
        return []
    centres, patches = corners.mean(axis=1), []
    labels = cluster_points(centres, is_added, spacing)
    for rows in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        points, sizes = corners[rows].reshape(-1, 3), (areas[rows].sum(), distances[rows].max())
        patches.append(Patch(bool(is_added[rows[0]]), points, centres[rows], *map(float, sizes)))
    return sorted(patches, key=lambda patch: -patch.area * patch.deviation)


def _changed_corners(side: MarkedSurface) -> Float[np.ndarray, "changed 3 3"]:
    """Return the corners of each changed face of a `side`.

    A face may reach out of the change. A corner that lies on the other surface is therefore
    replaced by the face's centre.
    """
    corners = side.vertices[side.faces[side.is_changed]]
    onto_other = side.placement.inverse().then(side.fit)
    distances = side.other.tree.distances(onto_other(corners.reshape(-1, 3)))
    is_off = distances.reshape(-1, 3, 1) > side.distances[side.is_changed, None, None] / 4
    return np.where(is_off, corners, corners.mean(axis=1, keepdims=True))


def cluster_points(points: Points, kinds: PointMask, spacing: float) -> Labels:
    """Label the connected clusters of `points`, keeping the two `kinds` apart.

    Points are connected across gaps of about twice the `spacing`.
    """
    cells = np.column_stack([np.floor(points / spacing), 10 * kinds])
    firsts, indices = unique_rows(cells)
    neighbours = KDTree(cells[firsts]).query_pairs(2.5, p=np.inf, output_type="ndarray")
    return components(len(firsts), neighbours)[indices]
