"""Where material was added and removed between two surfaces that lie on each other.

Lengths are in the first surface's frame, where its radius of gyration is 1.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax.geometry.registration.alignment import Similarity
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.deviation import deviation_at
from geojax.geometry.registration.surface import Surface, SurfacePoints
from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.repair.refinement import refine
from geojax.mesh.topology import Labels, components, unique_rows

SPACING = 0.02  # between the points that are tested, or more on a very large area
NEAR = 0.02  # two shapes are different things unless half of one lies this near the other

_MOST_POINTS = 150_000
_NOISE_PER_QUARTILE = 12  # scans coincide nowhere, and are off by up to this many lower quartiles
_MOST_NOISE = 0.01

Marks = Bool[np.ndarray, " _points"]


class Side(NamedTuple):
    """One of the two surfaces, divided finely, with the state of each small face.

    Attributes:
        own: The surface in its own frame.
        other: The surface that it is compared with.
        fit: Lays `own` on `other`.
        placement: Takes `own` into the common frame.
        vertices: The positions of the divided surface, in the common frame.
        faces: Its triangles.
        distances: From each one's centre to the other surface.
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
    is_changed: Marks
    is_added: Marks

    @property
    def centres(self) -> Points:
        """The centre of each face."""
        return self.vertices[self.faces].mean(axis=1)

    def test(self, points: Points) -> tuple[Lengths, Marks]:
        """How far some `points` on this surface are from the other, and which are changed."""
        local = np.ascontiguousarray(self.placement.inverse()(points))
        probes = SurfacePoints(local, self.own.tree.nearest(local)[1])
        found = deviation_at(self.own, self.other, self.fit, 1.0, probes)
        return found.distances * self.placement.factor / self.fit.factor, found.unexplained

    def adds(self, points: Points) -> Marks:
        """Whether changed `points` on this surface bound what was added, and not what was removed.

        What is added covers the first's surface. What is removed lays the second's bare.
        """
        is_first = self.placement is not self.fit
        return self.other.tree.encloses(self.fit(self.placement.inverse()(points))) == is_first


class Patch(NamedTuple):
    """A connected change.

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


class Comparison(NamedTuple):
    """Two surfaces on each other.

    Attributes:
        sides: The first and the second.
        spacing: The longest edge of their divided faces.
        noise: No distance under this counts as a change.
        is_subtle: Whether tessellation could explain each point, though not all together. The
            farthest then count as changed.
        largest: Their Hausdorff distance.
        mean: The mean distance, over the area of both.
        patches: The changes, the largest first.
    """

    sides: tuple[Side, Side]
    spacing: float
    noise: float
    is_subtle: bool
    largest: float
    mean: float
    patches: list[Patch]

    def is_changed(self, side: Side, points: Points) -> Marks:
        """Whether the surface of a `side` differs at each of these `points` on it."""
        distances, unexplained = side.test(points)
        return (unexplained | self.is_subtle) & (distances >= self.noise)


def compare_surfaces(
    fixed: Surface,
    moved: Surface,
    fit: Similarity,
    largest: float,
    *,
    same: bool,
    least: float | None,
) -> Comparison:
    """Measure two surfaces against each other.

    Args:
        fixed: The first.
        moved: The second.
        fit: Lays the second on the first.
        largest: Their Hausdorff distance under that fit.
        same: Whether they are known to differ by tessellation alone, so that nothing has changed.
        least: The least distance that counts as a change. By default it is above their noise.
    """
    identity = Similarity(np.eye(3), np.zeros(3))
    area = max(
        face_areas(s.vertices, s.faces).sum() * f.factor**2
        for s, f in ((fixed, identity), (moved, fit))
    )
    spacing = spacing_for(area)
    sides = [
        _side(fixed, moved, fit.inverse(), identity, spacing),
        _side(moved, fixed, fit, fit, spacing),
    ]
    distances = np.concatenate([side.distances for side in sides])
    areas = np.concatenate([face_areas(side.vertices, side.faces) for side in sides])
    noise = least
    if noise is None:
        quartile = np.quantile(distances, 0.25, weights=areas, method="inverted_cdf")
        noise = min(_NOISE_PER_QUARTILE * float(quartile), _MOST_NOISE, largest / 2)
    is_subtle = not same and not any((s.is_changed & (s.distances >= noise)).any() for s in sides)
    noise = (
        np.inf
        if same
        else max(noise, distances.max() / 2)
        if is_subtle and least is None
        else noise
    )
    marked = [
        s._replace(is_changed=(s.is_changed | is_subtle) & (s.distances >= noise)) for s in sides
    ]
    first, second = map(_with_kinds, marked)
    mean, patches = (
        float(np.average(distances, weights=areas)),
        _patches([first, second], spacing, largest),
    )
    return Comparison((first, second), spacing, noise, is_subtle, largest, mean, patches)


def spacing_for(area: float) -> float:
    """Return the distance between the points that are tested on a surface of that `area`."""
    return max(SPACING, float(np.sqrt(6 * area / _MOST_POINTS)))


def _side(
    own: Surface, other: Surface, fit: Similarity, placement: Similarity, spacing: float
) -> Side:
    vertices, faces, _ = refine(placement(own.vertices), own.faces, spacing)
    unknown = np.zeros(len(faces), bool)
    side = Side(own, other, fit, placement, vertices, faces, np.zeros(len(faces)), unknown, unknown)
    distances, unexplained = side.test(side.centres)
    return side._replace(distances=distances, is_changed=unexplained)


def _with_kinds(side: Side) -> Side:
    is_added = np.zeros(len(side.faces), bool)
    is_added[side.is_changed] = side.adds(side.centres[side.is_changed])
    return side._replace(is_added=is_added)


def _patches(sides: list[Side], spacing: float, largest: float) -> list[Patch]:
    """The changed faces of both sides, in groups of one kind that lie together."""

    def changed(values: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [own[side.is_changed] for own, side in zip(values, sides, strict=True)]
        )

    corners = np.concatenate(list(map(_changed_corners, sides)))
    if not len(corners):
        return []
    kinds, distances = changed([s.is_added for s in sides]), changed([s.distances for s in sides])
    areas = changed([face_areas(side.vertices, side.faces) for side in sides])
    labels = clusters(corners.mean(axis=1), kinds, spacing)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    patches = [
        Patch(
            bool(kinds[g[0]]),
            corners[g].reshape(-1, 3),
            corners[g].mean(axis=1),
            float(areas[g].sum()),
            min(float(distances[g].max()), largest),
        )
        for g in groups
    ]
    return sorted(patches, key=lambda patch: -patch.area * patch.deviation)


def _changed_corners(side: Side) -> Float[np.ndarray, "changed 3 3"]:
    """A face may reach out of a change, and its centre then stands for such a corner."""
    corners = side.vertices[side.faces[side.is_changed]]
    distances = side.other.tree.distances(
        side.fit(side.placement.inverse()(corners.reshape(-1, 3)))
    )
    is_off = distances.reshape(-1, 3, 1) > side.distances[side.is_changed, None, None] / 4
    return np.where(is_off, corners, corners.mean(axis=1, keepdims=True))


def clusters(points: Points, kinds: Marks, spacing: float) -> Labels:
    """Label the `points` of each of two `kinds` that gaps of about twice the `spacing` connect."""
    cells = np.column_stack([np.floor(points / spacing), 10 * kinds])
    firsts, places = unique_rows(cells)
    neighbours = KDTree(cells[firsts]).query_pairs(2.5, p=np.inf, output_type="ndarray")
    return components(len(firsts), neighbours)[places]
