"""The surface of a mask of voxels, without the steps that its grid would leave."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from skimage.measure import marching_cubes

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.scenes import ROOT, Geometry, Node, flatten
from geojax.mesh.records import RawMesh, Transform

_BLUR = 1.2  # in voxels
_MARGIN = 0.02  # by which each voxel's value stays on its own side of a half
_THIN_MARGIN = 0.5
_PADDING = 4
_MAX_LABELS = 1000
_LEAST_SOLID_SHARE = 0.5
_MIN_ZERO_BORDER = 0.02  # the share of the border by which zeros show themselves the background
_MIN_RIPPLE, _MAX_RIPPLE = 0.02, 0.4  # how far spline interpolation undershoots, of a mask's level
_RINGING_BLUR = 0.5  # in voxels: evens out the steps that such a mask has kept of its first grid
# Of the voxels above a tenth, the share above nine tenths: in a sharp mask, and in a blurred one.
_MIN_PLATEAU, _MIN_BLURRED_PLATEAU = 0.3, 0.12
_LEVELS, _MAX_PEAK = 6, 1.4  # the bins of a histogram, and how far one may rise over its sides
_MAX_ROUGHNESS = 0.25  # of the slope: how far a voxel of a blurred mask is from its neighbours

Voxels = Bool[np.ndarray, "_x _y _z"]


def mask_surface(values: np.ndarray, to_space: Transform) -> RawMesh:
    """The surface of a binary mask, of a map of probabilities, or of each label of a segmentation.

    Args:
        values: A number for each voxel.
        to_space: From a voxel's indices to its position.

    Raises:
        ShapeError: It is empty, a series, or an image with shades of grey.
    """
    if values.dtype.kind not in "biuf":
        raise ShapeError("is a colour image, not a mask")
    if values.ndim < 3 or np.prod(values.shape[3:]) > 1:
        shape = " × ".join(map(str, values.shape))
        raise ShapeError(f"has {shape} values, and is not one volume: save one mask in a file")
    values, background = _above_background(values.reshape(values.shape[:3]))
    if not (filled := values != 0).any():
        raise ShapeError("is an empty mask: all its voxels are 0")
    (box,) = ndimage.find_objects(filled.view(np.uint8))
    values, filled = values[box], filled[box]
    corner = to_space.copy()
    corner[:, 3] = to_space @ [*(side.start for side in box), 1]

    distinct = np.unique(values[filled])
    if len(distinct) == 1:
        surfaces = {"": _surface(_smoothed(filled))}
    elif _is_segmentation(values, distinct):
        surfaces = _label_surfaces(values, distinct, background)
    else:
        surfaces = {"": _surface(_probabilities(values))}
    nodes: dict[Hashable, Node] = {
        name: Node(name, [surface]) for name, surface in surfaces.items()
    }
    raw = flatten({ROOT: Node(children=[(name, corner) for name in nodes]), **nodes})
    return replace(raw, is_assembly=True)


def _above_background(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the `values` less that of their background, and that value.

    The background is 0 or NaN if that is common on the volume's border. Otherwise it is the value
    that covers most of the border, as −1 may, or a 0 that a scale and an offset have shifted.
    """
    values = np.nan_to_num(values.view(np.uint8) if values.dtype == bool else values)
    border = np.concatenate([values.take([0, -1], axis).ravel() for axis in range(3)])
    distinct, counts = np.unique(border, return_counts=True)
    is_plain = np.mean(border == 0) > _MIN_ZERO_BORDER or counts.max() < len(border) / 2
    if is_plain or values.min() == values.max():
        return values, 0.0
    background = float(distinct[counts.argmax()])
    return values.astype(np.result_type(values, np.float32)) - background, background


def _is_segmentation(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Labels are a few values that fill regions. In a scan, neighbours seldom have one value."""
    if len(distinct) > _MAX_LABELS:
        return False
    alike = np.zeros(len(distinct))
    for axis in range(3):
        first, second = (np.moveaxis(values, axis, 0)[s] for s in (slice(1, None), slice(-1)))
        same = first[(first == second) & (first != 0)]
        alike += np.bincount(np.searchsorted(distinct, same), minlength=len(distinct))
    counts = np.unique(values[values != 0], return_counts=True)[1]
    return bool(np.median(alike / (3 * counts)) > _LEAST_SOLID_SHARE)


def _probabilities(values: np.ndarray) -> Float[np.ndarray, "_x _y _z"]:
    """Return the `values` of a soft mask, padded, on a scale with its surface at a half.

    Raises:
        ShapeError: They are those of a scan.
    """
    highest = float(values.max())
    inner = values[values > highest / 2]
    # Interpolation by splines overshoots on both sides of an edge, so its peak is not its level.
    rings = values.min() < -_MIN_RIPPLE * highest
    level = float(np.median(inner)) if rings and len(inner) else highest
    is_probability = 0.5 < highest <= 1 + _MAX_RIPPLE and values.dtype.kind == "f"
    if is_probability and highest < 1:
        level = 1.0  # that of a small thing need not reach 1
    shares = values.astype(np.float32) / (level if level > 0 else np.inf)
    plateau = np.count_nonzero(shares > 0.9) / (np.count_nonzero(shares > 0.1) or 1)
    may_be_blurred = is_probability or plateau > _MIN_BLURRED_PLATEAU
    is_soft = plateau > _MIN_PLATEAU or (may_be_blurred and _is_blurred(shares))
    if not is_soft or shares.min() < -_MAX_RIPPLE:
        raise ShapeError("is an image in shades of grey, not a mask: segment it first")
    shares = np.pad(shares, _PADDING)
    return _blurred(shares, _RINGING_BLUR) if rings else shares


def _is_blurred(shares: Float[np.ndarray, "x y z"]) -> bool:
    """Return whether the middle `shares` lie only on smooth slopes, as those of a blurred mask do.

    In a scan each tissue makes a level of its own, with a peak in the histogram, and noise.
    """
    counts = np.histogram(shares, _LEVELS, (0.1, 0.9 * shares.max()))[0]
    before, after = np.minimum.accumulate(counts), np.minimum.accumulate(counts[::-1])[::-1]
    if np.any(counts > _MAX_PEAK * np.maximum(before, after) + 3 * np.sqrt(counts)):
        return False
    middle = (shares > 0.25) & (shares < 0.75)
    slopes = ndimage.gaussian_gradient_magnitude(shares, 1.0, mode="constant")[middle]
    roughness = np.abs(shares - ndimage.uniform_filter(shares, 3, mode="constant"))[middle]
    return bool(middle.any() and np.median(roughness) < _MAX_ROUGHNESS * np.median(slopes))


def _label_surfaces(
    values: np.ndarray, distinct: np.ndarray, background: float
) -> dict[str, Geometry]:
    """Return the surface of each label. A file's scale factor may have left 17 as 17.0003."""
    labels = distinct.astype(float) + background
    is_whole = np.allclose(labels, labels.round(), 0, 0.25) and np.diff(labels).min() > 0.5
    names = [f"label {round(label) if is_whole else label:.10g}" for label in labels.tolist()]
    numbers = np.where(values != 0, np.searchsorted(distinct, values) + 1, 0).astype(np.uint16)
    surfaces = {}
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        own = _surface(_smoothed(numbers[box] == number))
        start = [side.start for side in box]
        surfaces[names[number - 1]] = Geometry(own.vertices + start, own.faces)
    return surfaces


def _smoothed(mask: Voxels) -> Float[np.ndarray, "x y z"]:
    """A smooth, padded field that is over a half at just the voxels of the `mask`."""
    mask = np.pad(mask, _PADDING)
    steps = [np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(3)]
    check_counts(faces=2 * int(np.sum(steps)))
    field = _blurred(mask.astype(np.float32), _BLUR)
    # What the blur takes away whole, such as a thin vessel or a slit, keeps its steps.
    rounded = field > 0.5
    lost = np.where(mask, ~ndimage.binary_dilation(rounded), ndimage.binary_erosion(rounded))
    margins = np.where(lost, np.float32(_THIN_MARGIN), np.float32(_MARGIN))
    return np.where(mask, np.maximum(field, 0.5 + margins), np.minimum(field, 0.5 - margins))


def _blurred(field: Float[np.ndarray, "x y z"], width: float) -> Float[np.ndarray, "x y z"]:
    """Blur a `field`, and add back the blurred loss (Tukey's twicing), so that nothing shrinks."""
    once = ndimage.gaussian_filter(field, width)
    return 2 * once - ndimage.gaussian_filter(once, width)


def _surface(field: Float[np.ndarray, "x y z"]) -> Geometry:
    vertices, faces = marching_cubes(field, 0.5, gradient_direction="ascent")[:2]
    return Geometry(vertices.astype(float) - _PADDING, faces.astype(np.int64))
