"""Compact codes of a shape's depth views from all sides, by which a partial scan can find it."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Complex

from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import all_around
from geojax.geometry.rendering.raster import height_maps
from geojax.mesh.records import Mesh, Points, surface_samples
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

# These constants define the template, so a change to any of them needs a new `version`. The
# settings of scan queries were chosen on every other shape of the everyday objects.

# The cameras from which the depth views are drawn, spread evenly over the sphere.
CAMERAS = all_around(96)
# Coefficients are multiplied by this before they are rounded to int8.
CODE_SCALE = 200
# The number of pixels across a depth view.
_IMAGE_SIZE = 96
# The number of surface samples that are tested for visibility.
_SAMPLES = 6000
# The number of visible samples that are stored.
_STORED_POINTS = 2048
# The number of cells across the grid on which a view's points are counted.
_GRID_SIZE = 32
# How far that grid reaches from the view's centre, in radii of the view.
_GRID_REACH = 2.4
# The radii of the Gaussian rings of the polar transform, in radii of the view.
_RING_RADII = np.linspace(0.15, 1.9, 6)
# The standard deviation of each ring.
_RING_WIDTH = 0.25
# The number of angular frequencies on each ring.
_HARMONICS = 8
# The weight of a view's depths, relative to its silhouette.
_DEPTH_WEIGHT = 0.7
# Depths are clipped to this many radii from the view's centre.
_MAX_DEPTH = 2


class ViewCode(NamedTuple):
    """The polar Fourier transform of one depth view: of its silhouette, and of its depths.

    Attributes:
        coefficients: A row for each ring of the silhouette, and then of the depths. Rolling the
            view by φ multiplies harmonic m by exp(−imφ).
        centre: The mean of the view's points, about which the transform is taken.
        radius: Their root mean square distance from the centre in the image, which is the unit.
    """

    coefficients: Complex[np.ndarray, "rings harmonics"]
    centre: np.ndarray
    radius: float

    @classmethod
    def of(cls, points: Points) -> "ViewCode":
        """Encode a view from `points` spread evenly over its image, with z towards the camera."""
        centre = points.mean(axis=0)
        radius = float(np.sqrt(np.mean((points - centre)[:, :2] ** 2) * 2)) or 1.0
        local = (points - centre) / radius
        cells = (local[:, :2] / _GRID_REACH + 1) * _GRID_SIZE / 2
        indices = cells.clip(0, _GRID_SIZE - 1).astype(int) @ [1, _GRID_SIZE]
        depths = _DEPTH_WEIGHT * local[:, 2].clip(-_MAX_DEPTH, _MAX_DEPTH)
        grids = np.array([np.bincount(indices, layer, _GRID_SIZE**2) for layer in (None, depths)])
        coefficients = (grids @ _polar_basis()).view(complex).reshape(-1, _HARMONICS)
        return cls(coefficients / len(points), centre, radius)


@dataclass(frozen=True)
class ScanTemplate:
    """What an index keeps of a shape in order to match scans to it, all in the unit ball.

    Called on a mesh, it returns three arrays. `codes` holds the rounded `ViewCode` coefficients
    from each camera. `poses` holds each view's centre and radius. `points` holds samples of the
    visible surface, each followed by its normal.
    """

    name: ClassVar[str] = "scan-template"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=False)
        samples, faces = surface_samples(vertices, mesh.faces, _SAMPLES)
        codes, is_visible = [], np.zeros(_SAMPLES, bool)
        maps = height_maps(vertices, mesh.faces, CAMERAS, _IMAGE_SIZE)
        for number, (camera, heights) in enumerate(zip(CAMERAS, maps, strict=True)):
            rows, columns = np.nonzero(heights > -np.inf)
            offsets = np.column_stack([columns, rows]) + 0.5 - _IMAGE_SIZE / 2
            seen = np.column_stack([offsets * [2, -2] / _IMAGE_SIZE, heights[rows, columns]])
            # A thin wire may cover almost no pixels. Its surface samples then stand in for them.
            codes.append(ViewCode.of(seen if len(seen) > 8 else samples @ camera.T))
            if number % 6 < 2:  # every third pair of opposite cameras is enough for visibility
                x, y, z = camera @ samples.T
                pixels = (np.array([1 - y, 1 + x]) * _IMAGE_SIZE / 2).clip(0, _IMAGE_SIZE - 1)
                is_visible |= z > heights[*pixels.astype(int)] - 2 / _IMAGE_SIZE  # within a pixel
        kept = np.resize(np.flatnonzero(is_visible) if is_visible.any() else 0, _STORED_POINTS)
        a, b, c = vertices[mesh.faces[faces[kept]].T]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        coefficients = np.array([code.coefficients.view(float).ravel() for code in codes])
        return {
            "codes": (CODE_SCALE * coefficients).round().clip(-127, 127).astype(np.int8),
            "poses": np.array([[*code.centre, code.radius] for code in codes], np.float16),
            "points": np.hstack([samples[kept], normals]).astype(np.float16),
        }


@cache
def _polar_basis() -> np.ndarray:
    """Return the matrix that maps grid cells to polar coefficients, as real and imaginary parts."""
    steps = ((np.arange(_GRID_SIZE) + 0.5) * 2 / _GRID_SIZE - 1) * _GRID_REACH
    cells = (steps + 1j * steps[:, None]).reshape(-1, 1, 1)
    rings = np.exp(-0.5 * ((np.abs(cells) - _RING_RADII[:, None]) / _RING_WIDTH) ** 2)
    waves = rings * np.exp(-1j * np.arange(_HARMONICS) * np.angle(cells))
    return waves.reshape(_GRID_SIZE**2, -1).view(float)
