"""Sets of cameras that look at the origin.

A camera is an orthonormal matrix, whose rows point to the right of its image, to the top of it,
and from the origin to the camera.
"""

from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

Cameras = Float[np.ndarray, "_cameras 3 3"]
Axis = Literal["x", "y", "z"]

# Times a camera, this gives the one that faces it with the same top.
ABOUT_FACE = np.diag([-1.0, 1.0, -1.0])
# For a shape along its principal axes: mostly from the flat side, with the long axis across.
THREE_QUARTERS = Rotation.from_euler("yx", [-25, 25], degrees=True).as_matrix()

_GOLD = (1 + np.sqrt(5)) / 2
_HALF_DODECAHEDRON = np.array([
    (1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1), (0, 1 / _GOLD, _GOLD), (0, 1 / _GOLD, -_GOLD),
    (1 / _GOLD, _GOLD, 0), (1 / _GOLD, -_GOLD, 0), (_GOLD, 0, 1 / _GOLD), (_GOLD, 0, -1 / _GOLD),
]) / np.sqrt(3)  # fmt: skip
# Rotation vectors at which the 200 vertices, repelling each other, come to rest.
_TURNS = (
    (0, 0, 0), (-0.54, -1.05, -0.33), (1.78, 0.77, -1.11), (1.42, 0.78, -0.01),
    (-1.46, -0.5, -1.05), (-0.06, 0.63, 2.56), (0.27, -0.28, 1.72), (2.21, 1.29, 0.5),
    (-0.75, 0.13, -1.56), (-0.22, 2.18, 0.98),
)  # fmt: skip
_RING = 12
_ELEVATION = np.radians(30)


def dodecahedra(rotations: int = 10) -> Cameras:
    """The 20 vertices of a dodecahedron, in up to ten well-spread rotations (Liu et al. 2014)."""
    turns = Rotation.from_rotvec(_TURNS[:rotations]).as_matrix()
    return _with_opposites((_facing(_HALF_DODECAHEDRON) @ turns[:, None].mT).reshape(-1, 3, 3))


def rolled() -> Cameras:
    """The thesis's 80 views: 20 directions, each in four rolls of a quarter turn."""
    rolls = Rotation.from_rotvec(np.outer(np.arange(4), [0, 0, np.pi / 2])).as_matrix()
    return _with_opposites((rolls[:, None] @ _facing(_HALF_DODECAHEDRON)).reshape(-1, 3, 3))


def ring(up: Axis = "z") -> Cameras:
    """The thesis's 12 views of an upright shape: every 30° around it, from 30° above."""
    angles = 2 * np.pi * np.arange(_RING) / _RING
    places = np.column_stack([np.cos(angles), np.sin(angles), np.full(_RING, np.tan(_ELEVATION))])
    return np.roll(_facing(places * np.cos(_ELEVATION)), "zxy".index(up), axis=2)


def _facing(places: Float[np.ndarray, "cameras 3"]) -> Cameras:
    """Cameras at these unit vectors, in whose images z points to the top."""
    rights = np.cross([0, 0, 1], places)
    rights /= np.linalg.norm(rights, axis=1, keepdims=True)
    return np.stack([rights, np.cross(places, rights), places], axis=1)


def _with_opposites(cameras: Cameras) -> Cameras:
    """The rasteriser draws a camera and its opposite in one pass, if one follows the other."""
    return np.stack([cameras, ABOUT_FACE @ cameras], axis=1).reshape(-1, 3, 3)
