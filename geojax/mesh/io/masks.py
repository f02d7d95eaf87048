"""Extracting the surface of a voxel mask, smoothed so that the grid leaves no steps."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.scenes import Geometry, Node, build_graph, flatten
from geojax.mesh.records import RawMesh, Transform
from geojax.mesh.units import Unit

# All these were set by judgement. The tests check them on synthetic masks of known area and volume.
_BLUR = 1.2  # the standard deviation of the blur that smooths a binary mask, in voxels
_MARGIN = 0.02  # after the blur, each voxel stays at least this far on its own side of 0.5
_THIN_MARGIN = 0.5  # the margin in features that the blur would erase, which restores 0 and 1
_PADDING = 4  # the empty voxels that are added on each side, so that the surface closes
_MAX_LABELS = 1000  # a volume with more distinct values is not a segmentation
_MIN_SOLID_SHARE = 0.5  # in a segmentation, the share of a typical label's neighbours that match it
_MIN_ZERO_BORDER = 0.02  # zero is the background if it covers this share of the volume's border
# Spline resampling leaves values below zero. As shares of the mask's level:
_MIN_RIPPLE = 0.02  # an undershoot of more than this shows that it was resampled so
_MAX_RIPPLE = 0.4  # an undershoot of more than this shows that it is not a mask
_RINGING_BLUR = 0.5  # the blur, in voxels, that removes the old grid's steps from such a mask
# A volume's plateau is the share of its voxels above 0.1 that are also above 0.9.
_MIN_PLATEAU = 0.3  # with a larger plateau, the volume is a soft mask
_MIN_BLURRED_PLATEAU = 0.12  # with a larger one, it is a soft mask if its slopes are smooth
_HISTOGRAM_BINS = 6  # the bins in which intermediate values are searched for a peak
_MAX_PEAK = 1.4  # a bin is a peak if it is this many times the lowest bin on each side of it
_MAX_ROUGHNESS = 0.25  # a blurred mask's deviation from its local mean, as a share of its slope

Voxels = Bool[np.ndarray, "_x _y _z"]


def mask_surface(values: np.ndarray, to_space: Transform, unit: Unit | None = None) -> RawMesh:
    """Extract the surface of a binary mask, a probability map, or each label of a segmentation.

    Args:
        values: A number for each voxel.
        to_space: The transform from a voxel's indices to its position.
        unit: The unit of length of those positions, if the file declares one.

    Raises:
        ShapeError: It is empty, a series, or an image with shades of grey.
    """
    if values.dtype.kind not in "biuf":
        raise ShapeError("is a colour image, not a mask")
    if values.ndim < 3 or np.prod(values.shape[3:]) > 1:
        shape = " × ".join(map(str, values.shape))
        raise ShapeError(f"has {shape} values, and is not one volume: save one mask in a file")
    values, background = _subtract_background(values.reshape(values.shape[:3]))
    if not (filled := values != 0).any():
        raise ShapeError("is an empty mask: all its voxels are 0")
    (box,) = ndimage.find_objects(filled.view(np.uint8))
    values, filled = values[box], filled[box]
    corner = to_space.copy()
    corner[:, 3] = to_space @ [*(side.start for side in box), 1]

    distinct = np.unique(values[filled])
    if len(distinct) == 1:
        surfaces = {"": _isosurface(_smooth_mask(filled))}
    elif _is_segmentation(values, distinct):
        surfaces = _label_surfaces(values, distinct, background)
    else:
        surfaces = {"": _isosurface(_normalise_soft_mask(values))}
    root = Node(children=[(name, corner) for name in surfaces])
    nodes = build_graph(root, lambda name: Node(name, [surfaces[name]]))
    return replace(flatten(nodes, unit), is_assembly=True)


def _subtract_background(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the `values` minus the value of their background, and that value.

    The background is 0 or NaN if that is common on the volume's border. Otherwise it is the value
    that covers most of the border, as −1 may, or a 0 that a scale and an offset have shifted.
    """
    values = np.nan_to_num(values.view(np.uint8) if values.dtype == bool else values)
    border = np.concatenate([values.take([0, -1], axis).ravel() for axis in range(3)])
    distinct, counts = np.unique(border, return_counts=True)
    is_zero = np.mean(border == 0) > _MIN_ZERO_BORDER or counts.max() < len(border) / 2
    if is_zero or values.min() == values.max():
        return values, 0.0
    background = float(distinct[counts.argmax()])
    return values.astype(np.result_type(values, np.float32)) - background, background


def _is_segmentation(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Return whether a volume holds labels: a few `distinct` values that fill solid regions.

    In a grey-level scan, by contrast, neighbouring voxels seldom have the same value.
    """
    if len(distinct) > _MAX_LABELS:
        return False
    alike = np.zeros(len(distinct))
    for axis in range(3):
        first, second = (np.moveaxis(values, axis, 0)[s] for s in (slice(1, None), slice(-1)))
        same = first[(first == second) & (first != 0)]
        alike += np.bincount(np.searchsorted(distinct, same), minlength=len(distinct))
    counts = np.unique(values[values != 0], return_counts=True)[1]
    return bool(np.median(alike / (3 * counts)) > _MIN_SOLID_SHARE)


def _normalise_soft_mask(values: np.ndarray) -> Float[np.ndarray, "_x _y _z"]:
    """Pad the `values` of a soft mask, and scale them so that its surface lies at 0.5.

    Raises:
        ShapeError: The values are those of a grey-level scan, and not of a mask.
    """
    highest = float(values.max())
    inner = values[values > highest / 2]
    # Spline resampling overshoots on both sides of an edge, so the maximum is then above the level
    # of the mask's interior.
    has_ringing = values.min() < -_MIN_RIPPLE * highest
    level = float(np.median(inner)) if has_ringing and len(inner) else highest
    is_probability = 0.5 < highest <= 1 + _MAX_RIPPLE and values.dtype.kind == "f"
    if is_probability and highest < 1:
        level = 1.0  # the probability of a small structure need not reach 1
    scaled = values.astype(np.float32) / (level if level > 0 else np.inf)
    plateau = np.count_nonzero(scaled > 0.9) / (np.count_nonzero(scaled > 0.1) or 1)
    may_be_blurred = is_probability or plateau > _MIN_BLURRED_PLATEAU
    is_soft = plateau > _MIN_PLATEAU or (may_be_blurred and _is_blurred(scaled))
    if not is_soft or scaled.min() < -_MAX_RIPPLE:
        raise ShapeError("is an image in shades of grey, not a mask: segment it first")
    scaled = np.pad(scaled, _PADDING)
    return _blur(scaled, _RINGING_BLUR) if has_ringing else scaled


def _is_blurred(scaled: Float[np.ndarray, "x y z"]) -> bool:
    """Return whether a `scaled` volume looks like a blurred mask, and not like a grey-level scan.

    In a blurred mask, intermediate values lie only on smooth slopes. In a scan, each tissue gives a
    peak in the histogram, and there is noise.
    """
    counts = np.histogram(scaled, _HISTOGRAM_BINS, (0.1, 0.9 * scaled.max()))[0]
    before, after = np.minimum.accumulate(counts), np.minimum.accumulate(counts[::-1])[::-1]
    if np.any(counts > _MAX_PEAK * np.maximum(before, after) + 3 * np.sqrt(counts)):
        return False
    middle = (scaled > 0.25) & (scaled < 0.75)
    slopes = ndimage.gaussian_gradient_magnitude(scaled, 1.0, mode="constant")[middle]
    roughness = np.abs(scaled - ndimage.uniform_filter(scaled, 3, mode="constant"))[middle]
    return bool(middle.any() and np.median(roughness) < _MAX_ROUGHNESS * np.median(slopes))


def _label_surfaces(
    values: np.ndarray, distinct: np.ndarray, background: float
) -> dict[str, Geometry]:
    """Return the surface of each label of a segmentation, under a name such as `label 17`.

    Names are rounded where a file's scale factor has turned a label such as 17 into 17.0003.
    """
    labels = distinct.astype(float) + background
    is_whole = np.allclose(labels, labels.round(), 0, 0.25) and np.diff(labels).min() > 0.5
    names = [f"label {round(label) if is_whole else label:.10g}" for label in labels.tolist()]
    numbers = np.where(values != 0, np.searchsorted(distinct, values) + 1, 0).astype(np.uint16)
    surfaces = {}
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        local = _isosurface(_smooth_mask(numbers[box] == number))
        start = [side.start for side in box]
        surfaces[names[number - 1]] = Geometry(local.vertices + start, local.faces)
    return surfaces


def _smooth_mask(mask: Voxels) -> Float[np.ndarray, "x y z"]:
    """Return a smooth, padded field that is above 0.5 at exactly the voxels of the `mask`."""
    mask = np.pad(mask, _PADDING)
    steps = [np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(3)]
    check_counts(faces=2 * int(np.sum(steps)))
    field = _blur(mask.astype(np.float32), _BLUR)
    # A feature that the blur would erase, such as a thin vessel or a slit, is left unsmoothed.
    rounded = field > 0.5
    lost = np.where(mask, ~ndimage.binary_dilation(rounded), ndimage.binary_erosion(rounded))
    margins = np.where(lost, np.float32(_THIN_MARGIN), np.float32(_MARGIN))
    return np.where(mask, np.maximum(field, 0.5 + margins), np.minimum(field, 0.5 - margins))


def _blur(field: Float[np.ndarray, "x y z"], width: float) -> Float[np.ndarray, "x y z"]:
    """Blur a `field` with a Gaussian, and add back the blurred residual (Tukey's twicing).

    A plain blur would shrink convex shapes.
    """
    once = ndimage.gaussian_filter(field, width)
    return 2 * once - ndimage.gaussian_filter(once, width)


def _isosurface(field: Float[np.ndarray, "x y z"]) -> Geometry:
    """Return the surface at level 0.5 of a padded `field`, in the unpadded voxel coordinates."""
    measure = require("skimage.measure")
    vertices, faces = measure.marching_cubes(field, 0.5, gradient_direction="ascent")[:2]
    return Geometry(vertices.astype(float) - _PADDING, faces.astype(np.int64))
