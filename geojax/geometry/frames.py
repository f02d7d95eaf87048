"""The axes that a shape was designed along, however its file has turned it."""

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.mesh.records import Faces, Points, surface_samples

_SAMPLES, _MIRRORED, _NORMALS = 3000, 300, 1000
_REACH = 0.06  # of the radius: a mirrored point this far off counts as half lost
_FLAT_COSINE = np.cos(np.radians(4))
_PLAINLY_SQUARE = 0.6  # with this share of its area square to the file's axes, no others are tried
_STARTS, _ROUNDS = 6, 20
_ELONGATION_WEIGHT = 0.15
_FILE_BONUS = 0.08  # most files keep the axes of their design
_BASE_HEIGHT, _BASE_WEIGHT, _MASS_WEIGHT = 0.03, 0.7, 0.45
_USUAL_TOPS = np.array([0, 0.54, 0.58])

Frame = Float[np.ndarray, "3 3"]


def natural_frame(vertices: Points, faces: Faces) -> Frame:
    """Three right-handed axes, as rows: the file's own, unless others fit the shape clearly better.

    Axes fit if the shape is its own mirror image along one, and if its flat faces lie square.
    """
    points, chosen = surface_samples(vertices, faces, _SAMPLES)
    a, b, c = vertices[faces[chosen].T]
    normals = np.cross(b - a, c - a)[:_NORMALS]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    if _square_share(normals, np.eye(3)) > _PLAINLY_SQUARE:
        return np.eye(3)
    points = points - points.mean(axis=0)
    points /= np.sqrt(np.mean(points**2) * 3)
    tree = KDTree(points)

    def fit(frame: Frame) -> float:
        return max(_symmetry(tree, axis) for axis in frame) + _square_share(normals, frame)

    principal, square = np.linalg.eigh(points.T @ points).eigenvectors.T, _squarest(normals)
    frames = [square, *(_around(axis, points, normals) for axis in principal)]
    scores = list(map(fit, frames))
    if fit(np.eye(3)) + _FILE_BONUS >= max(scores):
        return np.eye(3)
    best = frames[int(np.argmax(scores))]
    return best * np.linalg.det(best)


def upright_frames(frame: Frame) -> Float[np.ndarray, "6 3 3"]:
    """The six right-handed frames whose last axis, the top, is +x, −x, +y, −y, +z or −z of one."""
    return np.array(
        [np.roll(frame, 2 - axis, axis=0) * [[1], [s], [s]] for axis in range(3) for s in (1, -1)]
    )


def likely_top(vertices: Points, faces: Faces, frames: Float[np.ndarray, "6 3 3"]) -> int:
    """Which of a shape's six upright `frames` it most likely stands in, by its form alone.

    It rests on a wide base, has most of its surface well above that, as a table has, and is not
    its own mirror image upside down. Most files have z or y up.
    """
    points = surface_samples(vertices, faces, _SAMPLES)[0]
    points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
    tree, scores = KDTree(points), []
    for frame in frames:
        x, y, z = frame @ points.T
        heights = (z - z.min()) / max(np.ptp(z), 1e-12)
        is_low = heights <= _BASE_HEIGHT
        base = np.ptp(x[is_low]) * np.ptp(y[is_low]) / max(np.ptp(x) * np.ptp(y), 1e-12)
        stance = _BASE_WEIGHT * base**0.5 + _MASS_WEIGHT * heights.mean()
        scores.append(stance - _symmetry(tree, frame[2]) + _USUAL_TOPS @ (frame[2] == 1))
    return int(np.argmax(scores))


def _symmetry(tree: KDTree, axis: np.ndarray) -> float:
    """From 0 to 1: how nearly the centred points of a tree are their mirror image along an axis."""
    points = tree.data[:_MIRRORED]
    mirrored = points - 2 * np.outer(points @ axis, axis)
    return float(np.mean(1 / (1 + (tree.query(mirrored, eps=0.2)[0] / _REACH) ** 4)))


def _square_share(normals: Points, frame: Frame) -> float:
    return float(np.mean(np.abs(normals @ frame.T).max(axis=1) > _FLAT_COSINE))


def _squarest(normals: Points) -> Frame:
    """The axes with the largest fourth moments of the normals, by fixed-point iteration."""
    frames = Rotation.random(_STARTS, rng=0).as_matrix()
    for squarings in (1,) * _ROUNDS + (5,) * (_ROUNDS // 4):  # at last only flat faces count
        weights = cosines = frames @ normals.T
        for _ in range(squarings):
            weights = weights * weights
        left, _, right = np.linalg.svd(weights * cosines @ normals)
        frames = left @ right
    return frames[weights.sum(axis=(1, 2)).argmax()]


def _around(axis: np.ndarray, points: Points, normals: Points) -> Frame:
    """The frame with this axis whose other two lie along most normals, and along the shape."""
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    plane = first + 1j * np.cross(axis, first)
    flat = points @ plane
    elongation = np.mean(flat**2) / max(np.mean(np.abs(flat) ** 2), 1e-12)
    turned = plane * np.exp(
        -0.25j * np.angle(np.mean((normals @ plane) ** 4) + _ELONGATION_WEIGHT * elongation**2)
    )
    return np.array([axis, turned.real, turned.imag])
