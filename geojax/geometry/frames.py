"""Finding the axes that a shape was designed along, and its up axis, however its file is turned."""

from functools import cache

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.pose import covariance
from geojax.mesh.records import Faces, Points, surface_samples

# These were set while the search by words was developed, on every other one of the everyday objects
# and on some of ModelNet10's training shapes.
_SAMPLES = 3000  # the number of points that are spread over the surface
_MIRRORED_POINTS = 300  # the number of those that are mirrored to test a symmetry
_NORMALS = 1000  # the number of those whose normals are used
_SYMMETRY_TOLERANCE = 0.06  # a mirrored point counts half if it is off by this share of the radius
_ALIGNED_COSINE = np.cos(np.radians(4))  # a normal is along an axis if their cosine is above this
_ENOUGH_ALIGNED_SHARE = 0.6  # with this share of the normals along the file's axes, those are kept
_STARTS = 6  # the number of random frames from which axes are fitted to the normals
_ROUNDS = 20  # the number of iterations of that fit, before it narrows to the flat faces
_ELONGATION_WEIGHT = 0.15  # the weight of the shape's elongation, against its normals, in a frame
_FILE_BONUS = 0.08  # added to the score of the file's axes, since most files keep those of a design
_BASE_HEIGHT = 0.03  # the lowest share of a shape's height that counts as its base
_BASE_WEIGHT = 0.7  # the weight of the base's width in the score of an up axis
_MASS_WEIGHT = 0.45  # the weight of the surface's mean height in that score
_UP_AXIS_PRIORS = np.array([0, 0.54, 0.58])  # added to that score for the file's own +x, +y and +z

# These are for `box_sides`, and were set by judgement.
_BOXY_SHARE = 0.25  # with this share of the normals along some axes, those axes hold the box
_SHARE_TOLERANCE = 0.05  # axes whose shares differ by less than this fit equally well
_SIDE_TOLERANCE = 0.006  # the file's own box is kept if no side differs by more than this share
_THICKNESS = 1e-3  # this share of the longest side is added to each, so that flat boxes compare

Frame = Float[np.ndarray, "3 3"]


def natural_frame(vertices: Points, faces: Faces) -> Frame:
    """Return the three right-handed axes that a shape was designed along, as rows.

    They are the file's own, unless others fit clearly better. Axes fit if the shape is its own
    mirror image along one of them, and if its flat faces are perpendicular to them.
    """
    points, normals = _points_and_normals(vertices, faces)
    if _aligned_share(normals, np.eye(3)) > _ENOUGH_ALIGNED_SHARE:
        return np.eye(3)
    points = points - points.mean(axis=0)
    points /= np.sqrt(np.mean(points**2) * 3)
    tree = KDTree(points)

    def score(frame: Frame) -> float:
        return max(_mirror_symmetry(tree, axis) for axis in frame) + _aligned_share(normals, frame)

    principal = np.linalg.eigh(points.T @ points).eigenvectors.T
    frames = [_fit_axes_to_normals(normals)]
    frames += [_frame_around(axis, points, normals) for axis in principal]
    scores = list(map(score, frames))
    if score(np.eye(3)) + _FILE_BONUS >= max(scores):
        return np.eye(3)
    best = frames[int(np.argmax(scores))]
    return best * np.linalg.det(best)


def flat_face_frame(vertices: Points, faces: Faces) -> Frame:
    """Return the three axes, as rows, that the most of a surface is perpendicular to."""
    return _fit_axes_to_normals(_points_and_normals(vertices, faces)[1])


def box_sides(vertices: Points, faces: Faces) -> Float[np.ndarray, " 3"]:
    """Return the sides of the box around a shape as a drawing would give them, the longest first.

    The box lies along the shape's flat faces, so it does not depend on how the file is turned. If
    few faces are flat and at right angles, it is the smallest of the boxes along those faces, along
    the principal axes and along the file's axes.
    """
    points, normals = _points_and_normals(vertices, faces)
    centred = vertices - vertices.mean(axis=0)
    principal = np.linalg.eigh(covariance(vertices - points.mean(axis=0), faces)).eigenvectors.T
    frames = np.eye(3), _snap_to_flat_faces(_fit_axes_to_normals(normals), normals), principal
    sides = np.array([np.ptp(frame @ centred.T, axis=1) for frame in frames])
    shares = np.array([_aligned_share(normals, frame) for frame in frames])
    sizes = np.prod(sides + _THICKNESS * sides.max(), axis=1)
    if shares.max() > _BOXY_SHARE:
        sizes[shares < shares.max() - _SHARE_TOLERANCE] = np.inf
    own, best = np.sort(sides[[0, sizes.argmin()]])[:, ::-1]
    # A faceted round part is a little narrower across its facets than its diameter.
    return own if np.allclose(own, best, rtol=_SIDE_TOLERANCE, atol=0) else best


def upright_frames(frame: Frame) -> Float[np.ndarray, "6 3 3"]:
    """Return the six right-handed frames whose last axis, the up axis, is along one of a `frame`.

    Their up axes are its +x, −x, +y, −y, +z and −z, in that order.
    """
    rolled = (np.roll(frame, 2 - axis, axis=0) for axis in range(3))
    return np.array([axes * [[1], [sign], [sign]] for axes in rolled for sign in (1, -1)])


def guess_upright_frame(vertices: Points, faces: Faces, frames: Float[np.ndarray, "6 3 3"]) -> int:
    """Return the index of the upright frame that a shape most likely stands in.

    That is the frame with the best `upright_scores`, allowing for most files having z or y up.
    """
    priors = (frames[:, 2] == 1) @ _UP_AXIS_PRIORS
    return int(np.argmax(upright_scores(vertices, faces, frames) + priors))


def upright_scores(
    vertices: Points, faces: Faces, frames: Float[np.ndarray, "frames 3 3"]
) -> Float[np.ndarray, " frames"]:
    """Score how upright a shape looks in each of the `frames`, by its form alone.

    A shape tends to rest on a wide base, to have most of its surface well above that, as a table
    has, and not to be its own mirror image upside down.
    """
    points = surface_samples(vertices, faces, _SAMPLES)[0]
    points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
    tree, scores = KDTree(points), []
    # An axis and its opposite have the same mirror plane.
    symmetry = cache(lambda axis: _mirror_symmetry(tree, np.array(axis)))
    for frame in frames:
        x, y, z = frame @ points.T
        heights = (z - z.min()) / max(np.ptp(z), 1e-12)
        is_low = heights <= _BASE_HEIGHT
        base = np.ptp(x[is_low]) * np.ptp(y[is_low]) / max(np.ptp(x) * np.ptp(y), 1e-12)
        stance = _BASE_WEIGHT * base**0.5 + _MASS_WEIGHT * heights.mean()
        scores.append(stance - symmetry(max(tuple(frame[2]), tuple(-frame[2]))))
    return np.array(scores)


def _points_and_normals(vertices: Points, faces: Faces) -> tuple[Points, Points]:
    """Return points that are spread over a surface, and the unit normals at the first of them."""
    points, chosen = surface_samples(vertices, faces, _SAMPLES)
    a, b, c = vertices[faces[chosen[:_NORMALS]].T]
    normals = np.cross(b - a, c - a)
    return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _mirror_symmetry(tree: KDTree, axis: np.ndarray) -> float:
    """Return a score from 0 to 1 for the reflection symmetry of the points in a k-d `tree`.

    The mirror plane passes through the origin and has the normal `axis`, so the points must be
    centred. A score of 1 means that every reflected point lands on a point of the tree.
    """
    points = tree.data[:_MIRRORED_POINTS]
    mirrored = points - 2 * np.outer(points @ axis, axis)
    return float(np.mean(1 / (1 + (tree.query(mirrored, eps=0.2)[0] / _SYMMETRY_TOLERANCE) ** 4)))


def _aligned_share(normals: Points, frame: Frame) -> float:
    """Return the share of the `normals` that lie along one of the axes of a `frame`."""
    return float(np.mean(np.abs(normals @ frame.T).max(axis=1) > _ALIGNED_COSINE))


def _fit_axes_to_normals(normals: Points) -> Frame:
    """Return the frame whose axes the most `normals` lie along.

    It maximises the normals' fourth moments by fixed-point iteration, and then higher moments.
    """
    frames = Rotation.random(_STARTS, rng=0).as_matrix()
    for squarings in (1,) * _ROUNDS + (5,) * (_ROUNDS // 4):  # at the end only flat faces count
        weights = cosines = frames @ normals.T
        for _ in range(squarings):
            weights = weights * weights
        left, _, right = np.linalg.svd(weights * cosines @ normals)
        frames = left @ right
    return frames[weights.sum(axis=(1, 2)).argmax()]


def _snap_to_flat_faces(frame: Frame, normals: Points) -> Frame:
    """Return a `frame` with its axes exactly perpendicular to the flat faces that they are near.

    A fit is tilted a little by curved faces, which adds much to the thickness of a thin part.
    """
    cosines = frame @ normals.T
    is_along, axes = np.abs(cosines) > _ALIGNED_COSINE, frame.copy()
    for row in np.flatnonzero(is_along.any(axis=1)):
        near = (normals * np.sign(cosines[row])[:, None])[is_along[row]]
        axes[row] = near[np.argmax(near @ np.median(near, axis=0))]
    return np.linalg.qr(axes[np.argsort(-is_along.sum(axis=1))].T).Q.T


def _frame_around(axis: np.ndarray, points: Points, normals: Points) -> Frame:
    """Return an orthonormal frame whose first axis is `axis`.

    The other two axes are rotated about it to line up with the `normals`, and with the direction in
    which the `points` are most elongated.
    """
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    plane = first + 1j * np.cross(axis, first)
    flat = points @ plane
    elongation = np.mean(flat**2) / max(np.mean(np.abs(flat) ** 2), 1e-12)
    fourfold = np.mean((normals @ plane) ** 4) + _ELONGATION_WEIGHT * elongation**2
    turned = plane * np.exp(-0.25j * np.angle(fourfold))
    return np.array([axis, turned.real, turned.imag])
