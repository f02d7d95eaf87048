"""A simulated scanner for parts, for the scripts and the tests. It casts rays with Embree."""

from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

_STEEPEST = np.radians(80)  # a scanner sees no surface at a more grazing angle


class Scanned(NamedTuple):
    """A simulated scan.

    Attributes:
        points: Its noisy points, turned and moved at random.
        true_points: Where each belongs on the part, without noise.
        bump: The middle of the bump on the part, if it has one.
        pose: The 4 × 4 matrix by which the points were turned and moved.
    """

    points: np.ndarray
    true_points: np.ndarray
    bump: np.ndarray | None
    pose: np.ndarray


def scan_of(
    mesh: trimesh.Trimesh,
    sides: int | None,
    seed: int,
    *,
    count: int = 30_000,
    noise: float = 0.05,
    bump: float = 0.0,
) -> Scanned:
    """Simulate a scan of a mesh from this many random `sides`, or from all round if that is None.

    A `bump` of that height is raised on the surface first. It is a Gaussian whose deviation is 1.5
    mm, around a point that is seen. It is narrower on a tiny part, and on a large one at least
    twice the distance between the points.
    """
    rng = np.random.default_rng(seed)
    points, faces = trimesh.sample.sample_surface(mesh, 8 * count, seed=seed)[:2]
    normals, is_seen = mesh.face_normals[faces], np.zeros(len(points), bool)
    for view in Rotation.random(sides or 40, rng=rng).apply([0, 0, 1]):
        rows = np.flatnonzero(~is_seen & (normals @ view > np.cos(_STEEPEST)))
        origins = points[rows] + 1e-4 * mesh.scale * normals[rows]
        is_seen[rows] = ~mesh.ray.intersects_any(origins, np.tile(view, (len(rows), 1)))
    points, normals, centre = points[is_seen][:count], normals[is_seen][:count], None
    if bump:
        spacing = np.sqrt(mesh.area * is_seen.mean() / len(points))
        width = max(min(1.5, mesh.scale / 40), 2 * spacing)
        # It goes where the surface is widest and flattest, among a few places.
        tried = np.linalg.norm(points - points[:40, None], axis=2) < 2 * width
        row = (tried * (normals[:40] @ normals.T - 0.9)).sum(axis=1).argmax()
        centre, is_facing = points[row], normals @ normals[row] > 0
        heights = bump * np.exp(-np.sum((points - centre) ** 2, axis=1) / (2 * width**2))
        points = points + (heights * is_facing)[:, None] * normals[row]
    noisy = points + rng.normal(0, noise, points.shape)
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.random(rng=rng).as_matrix(), rng.normal(0, 100, 3)])
    return Scanned(trimesh.transform_points(noisy, pose), points, centre, pose)
