"""Turning a depth image into the points of the object that it shows."""

import numpy as np
from jaxtyping import Bool, Real
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax._base.optional import LazyModule
from geojax.retrieval.scans.intrinsics import Intrinsics
from geojax.retrieval.scans.partial_views import MAX_POINTS, PartialView

cv2 = LazyModule("cv2")

# These were set by judgement on simulated depth images. No real sensor's images were tried.
_MIN_PIXELS = 100  # an object with fewer pixels than this is too small to search for
_MAX_PIXELS = 400_000  # a larger image is subsampled to at most this many
_BORDER_WIDTH = 0.05  # the width of the image's border, as a share of its size
_MIN_BORDER_SHARE = 0.15  # a plane through this share of the border's pixels is background
_MAX_PLANES = 3  # the most planes that are removed: a floor and two walls
_RANSAC_TRIALS = 60  # the number of random planes that are tried for each
_PLANE_THICKNESS = 0.008  # a point is on a plane if it is within this share of its depth
_MAX_DEPTH_STEP = 0.025  # a pixel is noise unless a neighbour is within this share of its depth

Depths = Real[np.ndarray, "_rows _columns"]
Mask = Bool[np.ndarray, "_rows _columns"]


def segment_object(depths: Depths, camera: Intrinsics) -> PartialView:
    """Extract the object in the middle of an image of `depths`, without the floor and the walls.

    The depths may be in any unit.

    Raises:
        ShapeError: The image shows nothing, or the `camera` is not of an image of this size.
    """
    if not (0 <= camera.cx <= depths.shape[1] and 0 <= camera.cy <= depths.shape[0]):
        raise ShapeError(
            f"has {depths.shape[1]} × {depths.shape[0]} pixels, which the intrinsics are not for"
        )
    step = 1 + int((depths.size / _MAX_PIXELS) ** 0.5)
    rows, columns = np.indices(depths.shape)[:, ::step, ::step]
    z = depths[::step, ::step].astype(np.float32)
    is_valid = (z > 0) & (z < np.iinfo(np.uint16).max)
    is_valid &= _has_close_neighbour(z)
    z = _smooth(z, is_valid)
    x, y = (columns - camera.cx) / camera.fx * z, (camera.cy - rows) / camera.fy * z
    points = np.stack([x, y, -z], axis=-1)
    seen = points[_central_object(_remove_background(points, is_valid))]
    if len(seen) < _MIN_PIXELS:
        raise ShapeError("is a depth image that shows nothing, or nothing but flat background")
    # A far pixel covers more area than a near one, so it is drawn more often.
    weights, rng = seen[:, 2].astype(float) ** 2, np.random.default_rng(0)
    seen = rng.choice(seen, MAX_POINTS, p=weights / weights.sum()).astype(float)
    centre = seen.mean(axis=0)
    turn = Rotation.align_vectors([0, 0, 1], -centre)[0]
    return PartialView(turn.apply(seen - centre), float(np.linalg.norm(centre)))


def _has_close_neighbour(z: Depths) -> Mask:
    """Return which pixels have a neighbour at about their own depth.

    The others are flying pixels, which a sensor leaves most of all along edges.
    """
    shifted = (np.roll(z, shift, axis) for shift in (1, -1) for axis in (0, 1))
    return np.sum([np.abs(other - z) < _MAX_DEPTH_STEP * z for other in shifted], axis=0) >= 1


def _smooth(z: Depths, is_valid: Mask) -> Depths:
    """Smooth the depths `z` with a bilateral filter whose range follows the image's own noise."""
    whole = is_valid[:, 2:] & is_valid[:, 1:-1] & is_valid[:, :-2]
    if not whole.any():
        return z
    noise = 0.6 * float(np.median(np.abs(np.diff(z, 2)[whole])))  # the deviation, if it is Gaussian
    return cv2.bilateralFilter(np.where(is_valid, z, 0), 5, 3 * noise + 1e-6, 1.5)


def _remove_background(points: np.ndarray, is_valid: Mask) -> Mask:
    """Return the mask `is_valid` without the floor, the walls and all that is behind them.

    Those are the planes that RANSAC finds among the `points` on the image's border.
    """
    rows, columns = is_valid.shape
    is_border, rng = np.ones_like(is_valid), np.random.default_rng(0)
    top, left = round(_BORDER_WIDTH * rows) + 1, round(_BORDER_WIDTH * columns) + 1
    is_border[top:-top, left:-left] = False
    for _ in range(_MAX_PLANES):
        border = points[is_valid & is_border]
        if len(border) < max(_MIN_BORDER_SHARE * is_border.sum(), 3):
            break
        sample = border[rng.integers(len(border), size=1000)].astype(float)
        # A plane that misses the camera is n · p = 1, and the misfit is then a share of the depth.
        trials = np.linalg.pinv(sample[: 3 * _RANSAC_TRIALS].reshape(-1, 3, 3)).sum(axis=2)
        fits = np.abs(trials @ sample.T - 1) < _PLANE_THICKNESS
        best = fits[fits.sum(axis=1).argmax()]
        if best.mean() * len(border) < _MIN_BORDER_SHARE * is_border.sum():
            break
        normal = np.linalg.lstsq(sample[best], np.ones(best.sum()))[0]
        is_valid = is_valid & (points @ normal < 1 - 1.5 * _PLANE_THICKNESS)
    return is_valid


def _central_object(is_valid: Mask) -> Mask:
    """Return the mask of the main object among the valid pixels.

    It is the largest connected region, with a preference for the middle of the image. Regions that
    nearly touch count as one.
    """
    reach = np.ones((1 + max(is_valid.shape) // 25,) * 2, np.uint8)
    dilated = cv2.dilate(is_valid.view(np.uint8), reach)
    _, labels, _, centres = cv2.connectedComponentsWithStats(dilated)
    offsets = np.linalg.norm(np.nan_to_num(centres) / is_valid.shape[::-1] - 0.5, axis=1)
    weights = np.bincount(labels[is_valid], minlength=len(centres)) * np.exp(-8 * offsets**2)
    return is_valid & (labels == weights.argmax())
