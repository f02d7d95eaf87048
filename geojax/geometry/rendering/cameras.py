"""Sets of cameras that look at the origin.

A camera is an orthonormal matrix, whose rows point to the right of its image, to the top of it,
and from the origin to the camera.
"""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

Cameras = Float[np.ndarray, "_cameras 3 3"]
Axis = Literal["x", "y", "z"]

# Multiplied by a camera, this gives the opposite camera, with the same up direction.
ABOUT_FACE = np.diag([-1.0, 1.0, -1.0])
# A three-quarter view of a shape along its principal axes. It looks mostly at the flat side, and
# has the long axis across the image.
THREE_QUARTERS = Rotation.from_euler("yx", [-25, 25], degrees=True).as_matrix()

_Z_AXIS = np.array([0, 0, 1])  # the direction that is up in most cameras
_PHI = (1 + np.sqrt(5)) / 2  # the golden ratio
# One of each two opposite vertices of a regular dodecahedron, on the unit sphere.
_HALF_DODECAHEDRON = np.array([
    (1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1), (0, 1 / _PHI, _PHI), (0, 1 / _PHI, -_PHI),
    (1 / _PHI, _PHI, 0), (1 / _PHI, -_PHI, 0), (_PHI, 0, 1 / _PHI), (_PHI, 0, -1 / _PHI),
]) / np.sqrt(3)  # fmt: skip
# Ten rotations of the dodecahedron at which its 200 vertices, repelling each other, come to rest.
_ROTATION_VECTORS = (
    (0, 0, 0), (-0.54, -1.05, -0.33), (1.78, 0.77, -1.11), (1.42, 0.78, -0.01),
    (-1.46, -0.5, -1.05), (-0.06, 0.63, 2.56), (0.27, -0.28, 1.72), (2.21, 1.29, 0.5),
    (-0.75, 0.13, -1.56), (-0.22, 2.18, 0.98),
)  # fmt: skip
# The positions of `around_axes`: on the two shorter axes, at four corners of a cube, and near the
# negative end of each axis.
_AROUND_AXES = np.array([
    (0, 1, 0), (0, 0, 1), (-1, -1, -1), (-1, 1, 1), (1, -1, 1), (1, 1, -1),
    (-0.4, 0.4, -1), (-0.4, -1, -0.4), (-1, -0.4, 0.4),
])  # fmt: skip
_RING_VIEWS = 12  # the number of cameras in a ring
_RING_ELEVATION = 30  # their elevation, in degrees


def dodecahedra(rotations: int = 10) -> Cameras:
    """Return cameras at a dodecahedron's 20 vertices in up to ten `rotations` (Liu et al. 2014)."""
    matrices = Rotation.from_rotvec(_ROTATION_VECTORS[:rotations]).as_matrix()
    return with_opposites(np.vstack(_look_at_origin(_HALF_DODECAHEDRON) @ matrices[:, None].mT))


@cache
def dodecahedron_symmetries() -> Int[np.ndarray, "60 10"]:
    """Return how each rotation of a dodecahedron onto itself permutes its ten pairs of cameras."""
    vertices = np.vstack([_HALF_DODECAHEDRON, -_HALF_DODECAHEDRON])
    # There is one such rotation for each directed edge that the first can be taken to.
    edges = vertices[np.argwhere(np.isclose(vertices @ vertices.T, np.sqrt(5) / 3))]
    turned = (Rotation.align_vectors(edge, edges[0])[0].apply(_HALF_DODECAHEDRON) for edge in edges)
    return np.array([np.abs(axes @ _HALF_DODECAHEDRON.T).argmax(axis=1) for axes in turned])


def around_axes() -> Cameras:
    """Return nine cameras for a shape along its principal axes. Their roll is arbitrary."""
    positions = _AROUND_AXES / np.linalg.norm(_AROUND_AXES, axis=1, keepdims=True)
    return _look_at_origin(positions, np.eye(3)[np.abs(positions).argmin(axis=1)])


def rolled_cameras() -> Cameras:
    """Return 80 cameras: one at each of a dodecahedron's 20 vertices, in four rolls of 90°."""
    rolls = Rotation.from_rotvec(np.outer(np.arange(4), [0, 0, np.pi / 2])).as_matrix()
    return with_opposites(np.vstack(rolls[:, None] @ _look_at_origin(_HALF_DODECAHEDRON)))


def ring(up: Axis = "z") -> Cameras:
    """Return 12 cameras for a shape that stands along `up`: every 30° around it, from 30° above."""
    cameras = around(range(0, 360, 360 // _RING_VIEWS), _RING_ELEVATION)
    return np.roll(cameras, "zxy".index(up), axis=2)


def around(azimuths: Sequence[float], elevation: float) -> Cameras:
    """Return cameras around the z axis at these `azimuths` and that `elevation`, all in degrees."""
    turns, rise = np.radians(azimuths), np.radians(elevation)
    positions = np.column_stack([np.cos(turns), np.sin(turns), np.full(len(turns), np.tan(rise))])
    return _look_at_origin(positions * np.cos(rise))


def all_around(count: int) -> Cameras:
    """Return `count` cameras spread evenly over the sphere, each followed by its opposite."""
    steps = np.arange(count // 2)
    heights, turns = (steps + 0.5) / len(steps), 2 * np.pi * steps / _PHI
    flat = np.sqrt(1 - heights**2)
    positions = np.column_stack([flat * np.cos(turns), flat * np.sin(turns), heights])
    return with_opposites(_look_at_origin(positions))


def _look_at_origin(positions: Float[np.ndarray, "cameras 3"], up: np.ndarray = _Z_AXIS) -> Cameras:
    """Return cameras at these unit vectors, whose images have the direction `up` at the top."""
    rights = np.cross(up, positions)
    rights /= np.linalg.norm(rights, axis=1, keepdims=True)
    return np.stack([rights, np.cross(positions, rights), positions], axis=1)


def with_opposites(cameras: Cameras) -> Cameras:
    """Return the `cameras` with each one followed by its opposite.

    The rasteriser draws two such cameras in one pass.
    """
    return np.stack([cameras, ABOUT_FACE @ cameras], axis=1).reshape(-1, 3, 3)
