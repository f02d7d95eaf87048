"""Guessing the pose of a scan on a surface from point pair features (Drost et al. 2010).

Two points with their normals have a distance and three angles that no motion changes. Each pair of
the surface that shares them with a pair of the scan suggests a pose. A scan's normals have no known
sign, so the angles are taken without one. Lengths are shares of the surface's radius of gyration.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy  # it imports the slow `ndimage` only when that is used
from jaxtyping import Float, Int

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Poses, orthonormal_frames, unit_vectors
from geojax.mesh.records import Points, face_areas, surface_samples

# These were set by judgement while the method was developed, on simulated scans of printed parts
# and of the FreeCAD library.
_ANCHORS = 1500  # the number of points of the surface, all of whose pairs are in the table
_ANGLE_TOLERANCE = np.radians(12)  # two pairs match if none of their angles differs by more
_LENGTH_TOLERANCE = 0.6  # and if their lengths are within this share of the anchors' spacing
_MAX_COSINE = 0.85  # two directions that are more nearly parallel do not fix a rotation
_PAIRS_TRIED = 240  # the number of the scan's pairs that are looked up in the table
_PAIRS_USED = 48  # about this many of those, with few matches each, suggest poses
_MAX_MATCHES = 1500  # the most matches of one pair that are used
_GRID_CELLS = 400_000  # the approximate number of cells in a distance grid
_GRID_SAMPLES = 100_000  # the number of surface points that mark its occupied cells
_GRID_MARGIN = 0.15  # how far the grid extends beyond the surface

Indices = Int[np.ndarray, " _indices"]


class OrientedPoints(NamedTuple):
    """Some `points`, each with one of the unit `normals`."""

    points: Points
    normals: Points


class DistanceGrid(NamedTuple):
    """The rough distance to a surface, in the `cells` of a grid with that `corner` and `step`."""

    cells: Float[np.ndarray, "_x _y _z"]
    corner: Float[np.ndarray, "3"]
    step: float

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """Make the grid around a `surface`."""
        corner = surface.vertices.min(axis=0) - _GRID_MARGIN
        extent = surface.vertices.max(axis=0) + _GRID_MARGIN - corner
        step = float(np.cbrt(extent.prod() / _GRID_CELLS))
        points = surface_samples(surface.vertices, surface.faces, _GRID_SAMPLES)[0]
        is_empty = np.ones((extent / step).astype(int) + 1, bool)
        is_empty[*((points - corner) / step).astype(int).T] = False
        return cls(step * scipy.ndimage.distance_transform_edt(is_empty), corner, step)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the distance at each of the `points`, which may have any leading axes."""
        indices = ((points - self.corner) / self.step).astype(np.int32)
        return self.cells.take(np.ravel_multi_index(tuple(indices.T), self.cells.shape, "clip")).T


class PairTable(NamedTuple):
    """All pairs of some points on a surface, in the order of their lengths.

    Attributes:
        anchors: The points.
        ends: The indices of each pair's two points.
        lengths: The distance between those.
        angles: The pair's three angles, with a row for each kind.
        spacing: The usual distance between neighbouring anchors.
    """

    anchors: OrientedPoints
    ends: Int[np.ndarray, "2 _pairs"]
    lengths: Lengths
    angles: Float[np.ndarray, "3 _pairs"]
    spacing: float

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """Make the table of a `surface`."""
        points, faces = (part[:_ANCHORS] for part in surface.samples)
        normals = surface.tessellation.normals[faces]
        anchors = OrientedPoints(points.astype(np.float32), normals.astype(np.float32))
        ends = np.array(np.triu_indices(len(points), 1), np.int32)
        lengths, angles = _pair_features(anchors, *ends)
        order, area = np.argsort(lengths), face_areas(surface.vertices, surface.faces).sum()
        spacing = float(np.sqrt(area / len(points)))
        return cls(anchors, ends[:, order], lengths[order], angles[:, order], spacing)

    def matches(self, length: float, angles: np.ndarray) -> Int[np.ndarray, "2 _matches"]:
        """Return the ends of the pairs of about that `length` and these `angles`, either way
        round.
        """
        bounds = (length + np.array([-1, 1]) * _LENGTH_TOLERANCE * self.spacing).astype(np.float32)
        window = slice(*self.lengths.searchsorted(bounds).tolist())
        ends, own = self.ends[:, window], self.angles[:, window]
        near = np.flatnonzero(np.abs(own[2] - angles[2]) < _ANGLE_TOLERANCE)
        gaps = own[:2].take(near, axis=1) - np.array([angles[:2], angles[1::-1]])[..., None]
        straight, swapped = (np.abs(gaps) < _ANGLE_TOLERANCE).all(axis=1)
        return np.hstack([ends[:, near[straight]], ends[::-1, near[swapped]]])

    def suggest_poses(
        self, scan: OrientedPoints, firsts: Indices, rng: np.random.Generator
    ) -> list[Poses]:
        """Draw pairs of a scan's points, and return for each the poses that its matches suggest.

        Args:
            scan: Points of the scan whose normals can be trusted.
            firsts: The indices of those at which a pair may start.
            rng: The generator that draws the pairs.
        """
        starts = rng.choice(firsts, 3 * _PAIRS_TRIED)
        ends = rng.integers(len(scan.points), size=len(starts))
        lengths, angles = _pair_features(scan, starts, ends)
        # A long pair fixes a pose best. One that runs along its first normal may leave a spin open.
        usable = np.flatnonzero((lengths > 0) & (np.cos(angles[[0, 2]]) < _MAX_COSINE).any(axis=0))
        tried = usable[np.argsort(-lengths[usable])[:_PAIRS_TRIED]]
        found = [([starts[n], ends[n]], self.matches(lengths[n], angles[:, n])) for n in tried]
        found = sorted((item for item in found if item[1].size), key=lambda item: item[1].size)
        # The very rarest are often wrong, so the choice is spread over the rarer half.
        stop, stride = max(len(found) // 2, _PAIRS_USED), max(len(found) // (2 * _PAIRS_USED), 1)
        return [
            _poses_from_matches(scan, pair, self.anchors, rng.permutation(own.T)[:_MAX_MATCHES].T)
            for pair, own in found[:stop:stride]
        ]


def _pair_features(
    oriented: OrientedPoints, first: Indices, second: Indices
) -> tuple[Lengths, np.ndarray]:
    """Return each pair's length and its three unsigned angles.

    The angles are those between the pair's line and each of its normals, and between the normals.
    """
    (points, normals), dot = oriented, lambda a, b: np.einsum("ij,ij->i", a, b)
    lines, own, other = points[second] - points[first], normals[first], normals[second]
    lengths = np.sqrt(dot(lines, lines))
    lines /= lengths.clip(min=1e-12)[:, None]
    cosines = np.abs([dot(own, lines), dot(other, lines), dot(own, other)])
    return lengths, np.arccos(cosines.clip(max=1))


def _poses_from_matches(
    scan: OrientedPoints, pair: list[int], anchors: OrientedPoints, matches: np.ndarray
) -> Poses:
    """Return the rigid motions that put one `pair` of the `scan` on each of its `matches`.

    `matches` holds the two ends of each, as indices into the `anchors`. Both signs of the scan's
    normals are tried.
    """
    (first, second), (normal, other) = scan.points[pair], scan.normals[pair]
    line = second - first
    starts, ends = anchors.points[matches].astype(float)
    normals, others = unit_vectors(anchors.normals[matches].astype(float))
    # Normals are exact on flat faces, wherever the anchors lie, so they fix the rotation if they
    # can. Otherwise the line between the two points does.
    has_crease = abs(normal @ other) < _MAX_COSINE
    targets = orthonormal_frames(normals, others if has_crease else ends - starts)
    towards, signs = (other, (1, -1)) if has_crease else (line, (1,))
    signed = np.array([(a * normal, b * towards) for a in (1, -1) for b in signs])
    sources = orthonormal_frames(signed[:, 0], signed[:, 1])
    linear = (sources.mT[:, None] @ targets).reshape(-1, 3, 3)
    lines, middles = np.tile([ends - starts, (ends + starts) / 2], (len(sources), 1))
    cosines = np.sum(line @ linear * lines, axis=1) / np.linalg.norm(lines, axis=1)
    kept = cosines > np.cos(2 * _ANGLE_TOLERANCE) * np.linalg.norm(line)
    return Poses(linear[kept], middles[kept] - (first + line / 2) @ linear[kept])
