"""Guessing the pose of a scan on a surface from point pair features (Drost et al. 2010).

Two points with their normals have a distance and three angles that no motion changes. Each pair of
the surface that shares them with a pair of the scan suggests a pose. A scan's normals have no known
sign, so the angles are taken without one. Lengths are shares of the surface's radius of gyration.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from geojax.geometry.registration.alignment import Poses, frames
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points, face_areas, surface_samples

_ANCHORS = 1500  # points of the surface, all of whose pairs are looked through
_ANGLE_TOLERANCE = np.radians(12)
_OBLIQUE = 0.85  # the cosine under which two directions fix a rotation
_PAIRS_TRIED, _PAIRS_USED = 240, 48  # of the scan; those with the fewest matches are used
_MAX_MATCHES = 1500  # for one pair
_GRID_CELLS, _GRID_SAMPLES, _GRID_MARGIN = 400_000, 100_000, 0.15

Indices = Int[np.ndarray, " _indices"]


class Oriented(NamedTuple):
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
        return cls(step * ndimage.distance_transform_edt(is_empty), corner, step)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the distance at each of the `points`, which may have any leading axes."""
        places = ((points - self.corner) / self.step).astype(np.int32)
        return self.cells.take(np.ravel_multi_index(tuple(places.T), self.cells.shape, "clip")).T


class PairTable(NamedTuple):
    """All pairs of some points on a surface, in the order of their lengths.

    Attributes:
        anchors: The points.
        ends: The indices of each pair's two.
        lengths: Their distance.
        angles: The pair's three angles, with a row for each kind.
        spacing: The usual distance between neighbouring anchors.
    """

    anchors: Oriented
    ends: Int[np.ndarray, "2 _pairs"]
    lengths: Lengths
    angles: Float[np.ndarray, "3 _pairs"]
    spacing: float

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """Make the table of a `surface`."""
        points, faces = (part[:_ANCHORS] for part in surface.samples)
        anchors = Oriented(
            points.astype(np.float32), surface.tessellation.normals[faces].astype(np.float32)
        )
        ends = np.array(np.triu_indices(len(points), 1), np.int32)
        lengths, angles = _features(anchors, *ends)
        order, area = np.argsort(lengths), face_areas(surface.vertices, surface.faces).sum()
        spacing = float(np.sqrt(area / len(points)))
        return cls(anchors, ends[:, order], lengths[order], angles[:, order], spacing)

    def matches(self, length: float, angles: np.ndarray) -> Int[np.ndarray, "2 _matches"]:
        """Return the ends of the pairs of about that `length` and these `angles`, either way."""
        bounds = (length + np.array([-0.6, 0.6]) * self.spacing).astype(np.float32)
        window = slice(*self.lengths.searchsorted(bounds).tolist())
        first, second, between = self.angles[:, window]
        near = np.flatnonzero(np.abs(between - angles[2]) < _ANGLE_TOLERANCE)
        gaps = (
            np.array([first[near], second[near]])[None]
            - np.array([angles[:2], angles[1::-1]])[..., None]
        )
        straight, swapped = (np.abs(gaps) < _ANGLE_TOLERANCE).all(axis=1)
        ends = self.ends[:, window]
        return np.hstack([ends[:, near[straight]], ends[::-1, near[swapped]]])


def suggested_poses(
    table: PairTable, scan: Oriented, firsts: Indices, rng: np.random.Generator
) -> list[Poses]:
    """Return the poses that each of some pairs of a scan's points suggests.

    Args:
        table: The pairs of the surface.
        scan: Points of the scan whose normals can be trusted.
        firsts: Those of them at which a pair may start.
        rng: Draws the pairs.
    """
    starts = rng.choice(firsts, 3 * _PAIRS_TRIED)
    ends = rng.integers(len(scan.points), size=len(starts))
    lengths, angles = _features(scan, starts, ends)
    # A long pair fixes a pose best. One that runs along its first normal may leave a spin open.
    usable = np.flatnonzero((lengths > 0) & (np.cos(angles[[0, 2]]) < _OBLIQUE).any(axis=0))
    tried = usable[np.argsort(-lengths[usable])[:_PAIRS_TRIED]]
    found = [(pair, table.matches(lengths[pair], angles[:, pair])) for pair in tried]
    found = sorted((item for item in found if item[1].size), key=lambda item: item[1].size)
    # The very rarest are often wrong, so the choice is spread over the rarer half.
    chosen = found[: max(len(found) // 2, _PAIRS_USED) : max(len(found) // (2 * _PAIRS_USED), 1)]
    return [
        _poses(
            scan,
            starts[pair],
            ends[pair],
            table.anchors,
            rng.permutation(matches.T)[:_MAX_MATCHES].T,
        )
        for pair, matches in chosen
    ]


def _features(oriented: Oriented, first: Indices, second: Indices) -> tuple[Lengths, np.ndarray]:
    """Return each pair's length, and the angles of its line with its normals, and between those."""
    (points, normals), dot = oriented, lambda a, b: np.einsum("ij,ij->i", a, b)
    lines, own, other = points[second] - points[first], normals[first], normals[second]
    lengths = np.sqrt(dot(lines, lines))
    lines /= lengths.clip(min=1e-12)[:, None]
    cosines = np.abs([dot(own, lines), dot(other, lines), dot(own, other)])
    return lengths, np.arccos(cosines.clip(max=1))


def _poses(
    scan: Oriented, first: int, second: int, anchors: Oriented, matches: np.ndarray
) -> Poses:
    """Return the motions that lay one pair of the `scan` on its `matches` among the `anchors`."""
    line, (normal, other) = scan.points[second] - scan.points[first], scan.normals[[first, second]]
    starts, ends = anchors.points[matches].astype(float)
    rounded = anchors.normals[matches].astype(float)
    normals, others = rounded / np.linalg.norm(rounded, axis=2, keepdims=True)
    # Normals are exact on flat faces, wherever the anchors lie, so they come before the line.
    has_crease = abs(normal @ other) < _OBLIQUE
    targets = frames(normals, others if has_crease else ends - starts)
    signs = product((1, -1), (1, -1) if has_crease else (1,))
    sources = [
        frames(a * normal[None], b * (other if has_crease else line)[None]) for a, b in signs
    ]
    linear = np.concatenate([source.mT @ targets for source in sources])
    lines, middles = (
        np.tile(own, (len(sources), 1)) for own in (ends - starts, (ends + starts) / 2)
    )
    cosines = np.sum(line @ linear * lines, axis=1) / np.linalg.norm(lines, axis=1)
    kept = cosines > np.cos(2 * _ANGLE_TOLERANCE) * np.linalg.norm(line)
    return Poses(linear[kept], middles[kept] - (scan.points[first] + line / 2) @ linear[kept])
