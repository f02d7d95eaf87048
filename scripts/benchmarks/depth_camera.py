"""A simulated depth camera, for the scripts and the tests. It casts rays with Embree."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

ROWS = 240  # pixels
COLUMNS = 320  # pixels
# fx, fy, cx and cy, in pixels.
INTRINSICS = (290.0, 290.0, 159.5, 119.5)


def depth_image(
    vertices: np.ndarray, faces: np.ndarray, seed: int, *, wall: bool = False
) -> np.ndarray:
    """Render a noisy depth image of a shape, in whole millimetres.

    The shape is scaled to 0.8 m across, and seen from a random side at 1 to 1.6 m. With `wall`, a
    sloping wall stands behind it.

    The noise grows with the square of the distance, from 1.2 mm (as Nguyen, Izadi and Lovell 2012
    found for a Kinect), and rays jitter by half a pixel. One pixel in twenty is lost, and so are
    those at a grazing angle.
    """
    rng, (fx, fy, cx, cy) = np.random.default_rng(seed), INTRINSICS
    used = vertices[np.unique(faces)]
    centre = (used.min(axis=0) + used.max(axis=0)) / 2
    local = 400 * (vertices - centre) / np.linalg.norm(used - centre, axis=1).max()
    position = [*rng.uniform(-40, 40, 2), rng.uniform(1000, 1600)]
    mesh = trimesh.Trimesh(Rotation.random(rng=rng).apply(local) + position, faces, process=False)
    rows, columns = np.indices((ROWS, COLUMNS)).reshape(2, -1) + rng.normal(
        0, 0.5, (2, ROWS * COLUMNS)
    )
    rays = np.column_stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))])
    hits = mesh.ray.intersects_first(0 * rays, rays)
    normals = mesh.face_normals[hits]
    slopes = np.einsum("ij,ij->i", normals, rays)
    is_hit = (hits >= 0) & (np.abs(slopes) > 0.15 * np.linalg.norm(rays, axis=1))
    depths = np.einsum("ij,ij->i", normals, mesh.vertices[faces[hits, 0]]) / np.where(
        is_hit, slopes, 1
    )
    depths = np.where(
        is_hit, depths, wall * (hits < 0) * (position[2] + 700) / (1 + 0.2 * rays[:, 1])
    )
    noisy = depths + rng.normal(size=len(depths)) * (1.2 + 1.9 * (depths / 1000 - 0.4) ** 2)
    kept = (depths > 0) & (rng.random(len(depths)) > 0.05)
    return np.where(kept, noisy, 0).round().astype(np.uint16).reshape(ROWS, COLUMNS)
