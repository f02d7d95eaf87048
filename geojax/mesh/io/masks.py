"""The surface of a mask of voxels, without the steps that its grid would leave."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from skimage.measure import marching_cubes

from geojax.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.scenes import ROOT, Geometry, Node, flatten
from geojax.mesh.records import RawMesh, Transform

_BLUR = 1.2  # in voxels
_MARGIN = 0.02  # by which each voxel's value stays on its own side of a half
_THIN_MARGIN = 0.5
_PADDING = 4
_MAX_LABELS = 1000
_LEAST_SOLID_SHARE = 0.5

Voxels = Bool[np.ndarray, "_x _y _z"]


def mask_surface(values: np.ndarray, to_space: Transform) -> RawMesh:
    """The surface of a binary mask, of a map of probabilities, or of each label of a segmentation.

    Args:
        values: A number for each voxel. The background is 0 or NaN.
        to_space: From a voxel's indices to its position.

    Raises:
        ShapeError: It is empty, a series, or an image with shades of grey.
    """
    if values.dtype.kind not in "biuf":
        raise ShapeError("is a colour image, not a mask")
    if values.ndim < 3 or np.prod(values.shape[3:]) > 1:
        shape = " × ".join(map(str, values.shape))
        raise ShapeError(f"has {shape} values, and is not one volume: save one mask in a file")
    values = values.reshape(values.shape[:3])
    filled = (values != 0) & (values == values)
    if not filled.any():
        raise ShapeError("is an empty mask: all its voxels are 0")
    (box,) = ndimage.find_objects(filled.view(np.uint8))
    values, filled = np.nan_to_num(values[box]), filled[box]
    corner = to_space.copy()
    corner[:, 3] = to_space @ [*(side.start for side in box), 1]

    distinct = np.unique(values[filled])
    if len(distinct) == 1:
        surfaces = {"": _surface(_smoothed(filled))}
    elif _is_segmentation(values, distinct):
        surfaces = _label_surfaces(values, distinct)
    else:
        surfaces = {"": _surface(np.pad(_probabilities(values), _PADDING))}
    nodes: dict[Hashable, Node] = {
        name: Node(name, [surface]) for name, surface in surfaces.items()
    }
    raw = flatten({ROOT: Node(children=[(name, corner) for name in nodes]), **nodes})
    return replace(raw, is_assembly=True)


def _is_segmentation(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Labels are whole numbers that fill regions. In a scan, neighbours seldom have one value."""
    if len(distinct) > _MAX_LABELS or np.any(distinct != np.round(distinct)):
        return False
    alike = np.zeros(len(distinct))
    for axis in range(3):
        first, second = (np.moveaxis(values, axis, 0)[s] for s in (slice(1, None), slice(-1)))
        same = first[(first == second) & (first != 0)]
        alike += np.bincount(np.searchsorted(distinct, same), minlength=len(distinct))
    counts = np.unique(values[values != 0], return_counts=True)[1]
    return bool(np.median(alike / (3 * counts)) > _LEAST_SOLID_SHARE)


def _probabilities(values: np.ndarray) -> Float[np.ndarray, "x y z"]:
    """A soft mask is near its highest value nearly throughout, and a scan is not."""
    shares = values.astype(np.float32) / values.max()
    is_soft = values.min() >= 0 and np.sum(shares > 0.9) > 0.3 * np.sum(shares > 0.1)
    if not is_soft:
        raise ShapeError("is an image in shades of grey, not a mask: segment it first")
    return shares


def _label_surfaces(values: np.ndarray, distinct: np.ndarray) -> dict[str, Geometry]:
    numbers = np.where(values != 0, np.searchsorted(distinct, values) + 1, 0).astype(np.uint16)
    surfaces = {}
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        own = _surface(_smoothed(numbers[box] == number))
        start = [side.start for side in box]
        surfaces[f"label {distinct[number - 1]:.0f}"] = Geometry(own.vertices + start, own.faces)
    return surfaces


def _smoothed(mask: Voxels) -> Float[np.ndarray, "x y z"]:
    """A smooth, padded field that is over a half at just the voxels of the `mask`."""
    mask = np.pad(mask, _PADDING)
    steps = [np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(3)]
    check_counts(faces=2 * int(np.sum(steps)))
    # Blurring shrinks what is curved. Adding back the blurred loss undoes that (Tukey's twicing).
    once = ndimage.gaussian_filter(mask.astype(np.float32), _BLUR)
    field = 2 * once - ndimage.gaussian_filter(once, _BLUR)
    # What the blur takes away whole, such as a thin vessel or a slit, keeps its steps.
    rounded = field > 0.5
    lost = np.where(mask, ~ndimage.binary_dilation(rounded), ndimage.binary_erosion(rounded))
    margins = np.where(lost, np.float32(_THIN_MARGIN), np.float32(_MARGIN))
    return np.where(mask, np.maximum(field, 0.5 + margins), np.minimum(field, 0.5 - margins))


def _surface(field: Float[np.ndarray, "x y z"]) -> Geometry:
    vertices, faces = marching_cubes(field, 0.5, gradient_direction="ascent")[:2]
    return Geometry(vertices.astype(float) - _PADDING, faces.astype(np.int64))
