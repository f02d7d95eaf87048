"""From a depth image and its camera to the points of the thing that it shows."""

import cv2
import numpy as np
from jaxtyping import Bool, Real
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax.retrieval.scans.intrinsics import Intrinsics
from geojax.retrieval.scans.sides import MOST_POINTS, Side

_FEWEST_PIXELS, _MOST_PIXELS = 100, 400_000
_BORDER, _PLANES, _TRIALS = 0.05, 3, 60
_LEAST_BORDER_SHARE = 0.15  # a plane through this much of the image's border is background
_PLANE_THICKNESS = 0.008  # as a share of the distance
_STEP = 0.1  # of the distance: what stands alone this far from its neighbours is noise

Depths = Real[np.ndarray, "_rows _columns"]
Mask = Bool[np.ndarray, "_rows _columns"]


def side_of(depths: Depths, camera: Intrinsics) -> Side:
    """The thing in the middle of an image of `depths`, in any unit, without floor and walls.

    Raises:
        ShapeError: The image shows nothing, or the `camera` is not of an image of this size.
    """
    if not (0 <= camera.cx <= depths.shape[1] and 0 <= camera.cy <= depths.shape[0]):
        raise ShapeError(
            f"has {depths.shape[1]} × {depths.shape[0]} pixels, which the intrinsics are not for"
        )
    step = 1 + int((depths.size / _MOST_PIXELS) ** 0.5)
    rows, columns = np.indices(depths.shape)[:, ::step, ::step]
    z = depths[::step, ::step].astype(np.float32)
    is_valid = (z > 0) & (z < np.iinfo(np.uint16).max)
    is_valid &= _has_company(z)
    z = _smoothed(z, is_valid)
    points = np.stack(
        [(columns - camera.cx) / camera.fx * z, (camera.cy - rows) / camera.fy * z, -z], -1
    )
    seen = points[_central(_without_background(points, is_valid))]
    if len(seen) < _FEWEST_PIXELS:
        raise ShapeError("is a depth image that shows nothing, or nothing but flat background")
    # What is near has more pixels than its share.
    weights = seen[:, 2].astype(float) ** 2
    seen = (
        np.random.default_rng(0).choice(seen, MOST_POINTS, p=weights / weights.sum()).astype(float)
    )
    centre = seen.mean(axis=0)
    turn = Rotation.align_vectors([0, 0, 1], -centre)[0]
    return Side(turn.apply(seen - centre), float(np.linalg.norm(centre)))


def _has_company(z: Depths) -> Mask:
    """A sensor leaves single pixels in the air, most of all along edges."""
    shifted = (np.roll(z, shift, axis) for shift in (1, -1) for axis in (0, 1))
    return np.sum([np.abs(other - z) < _STEP / 4 * z for other in shifted], axis=0) >= 1


def _smoothed(z: Depths, is_valid: Mask) -> Depths:
    """A bilateral filter, as wide in depth as the sensor's noise."""
    whole = is_valid[:, 2:] & is_valid[:, 1:-1] & is_valid[:, :-2]
    if not whole.any():
        return z
    noise = 0.6 * float(np.median(np.abs(np.diff(z, 2)[whole])))  # the deviation, if it is Gaussian
    return cv2.bilateralFilter(np.where(is_valid, z, 0), 5, 3 * noise + 1e-6, 1.5)


def _without_background(points: np.ndarray, is_valid: Mask) -> Mask:
    """Planes that reach the border of the image are taken away, with all that is behind them."""
    rows, columns = is_valid.shape
    is_border, rng = np.ones_like(is_valid), np.random.default_rng(0)
    top, left = round(_BORDER * rows) + 1, round(_BORDER * columns) + 1
    is_border[top:-top, left:-left] = False
    for _ in range(_PLANES):
        border = points[is_valid & is_border]
        if len(border) < max(_LEAST_BORDER_SHARE * is_border.sum(), 3):
            break
        sample = border[rng.integers(len(border), size=1000)].astype(float)
        # A plane that misses the camera is n · p = 1, and the misfit is then a share of the depth.
        trials = np.linalg.pinv(sample[: 3 * _TRIALS].reshape(-1, 3, 3)).sum(axis=2)
        fits = np.abs(trials @ sample.T - 1) < _PLANE_THICKNESS
        best = fits[fits.sum(axis=1).argmax()]
        if best.mean() * len(border) < _LEAST_BORDER_SHARE * is_border.sum():
            break
        normal = np.linalg.lstsq(sample[best], np.ones(best.sum()))[0]
        is_valid = is_valid & (points @ normal < 1 - 1.5 * _PLANE_THICKNESS)
    return is_valid


def _central(is_valid: Mask) -> Mask:
    """The largest patch, weighted by its nearness to the middle, with what nearly touches it."""
    reach = np.ones((1 + max(is_valid.shape) // 25,) * 2, np.uint8)
    _, labels, _, centres = cv2.connectedComponentsWithStats(
        cv2.dilate(is_valid.view(np.uint8), reach)
    )
    offsets = np.linalg.norm(np.nan_to_num(centres) / is_valid.shape[::-1] - 0.5, axis=1)
    weights = np.bincount(labels[is_valid], minlength=len(centres)) * np.exp(-8 * offsets**2)
    return is_valid & (labels == weights.argmax())
