"""How a shape stands in its file: what is needed to find a collection's up axis, and to use it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Arrays
from geojax.geometry.differential import face_normals
from geojax.geometry.frames import natural_frame, upright_frames, upright_scores
from geojax.geometry.pose import in_unit_ball
from geojax.mesh.records import Mesh, Points, surface_samples
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

# These constants define the grid, so a change to any of them needs a new `version`. They were
# chosen on some of ModelNet10's training shapes.

# The number of nodes along each side of the grid.
_NODES = 5
# The number of points that are spread over the surface.
_SAMPLES = 3000
# How far the bounding box is stretched towards a cube, from 0 for not at all to 1 for fully.
_STRETCH = 0.5

Grid = Float[np.ndarray, "_x _y _z 3"]


@dataclass(frozen=True)
class Stance:
    """A coarse picture of a shape in the axes of its file, and in those that it was designed along.

    Called on a mesh, it returns these two `frames`, and for each of them the `grids` that say
    where the surface lies and which way it faces. `scores` says how upright the shape looks along
    the file's x, y and z, as the gap to the best of its six design directions, so 0 is the best.
    """

    name: ClassVar[str] = "stance"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices, faces = in_unit_ball(mesh, align=False), mesh.faces
        frames = np.array([np.eye(3), natural_frame(vertices, faces)])
        points, chosen = surface_samples(vertices, faces, _SAMPLES)
        normals = face_normals(vertices, faces[chosen])
        grids = [_surface_grid(points @ frame.T, normals @ frame.T) for frame in frames]
        candidates = upright_frames(frames[1])
        if not np.array_equal(*frames):
            candidates = np.vstack([upright_frames(frames[0]), candidates])
        scores = upright_scores(vertices, faces, candidates)
        return {
            "frames": frames,
            "grids": np.array(grids, np.float16),
            "scores": scores[:6:2] - scores.max(),
        }


def _surface_grid(points: Points, normals: Points) -> Grid:
    """Return the square root of the share of the surface near each node of a grid, by direction.

    Each point is divided among the eight nodes around it, and among the three axes by the squares
    of its normal's components. The result has length 1.
    """
    low, high = points.min(axis=0), points.max(axis=0)
    sides = (high - low).clip(min=1e-6)
    scaled = (points - (low + high) / 2) / (sides**_STRETCH * sides.max() ** (1 - _STRETCH))
    gaps = np.abs(scaled[..., None] - np.linspace(-0.5, 0.5, _NODES)) * (_NODES - 1)
    x, y, z = (1 - gaps).clip(min=0).transpose(1, 0, 2)
    rows, columns = x[:, :, None] * y[:, None], z[:, :, None] * normals[:, None] ** 2
    return np.sqrt(np.tensordot(rows, columns, (0, 0)) / len(points))
