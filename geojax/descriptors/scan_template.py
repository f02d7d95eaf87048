"""What a shape looks like to a depth camera from any side, so that one scan can find it."""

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

CAMERAS = all_around(96)
CODE_SCALE = 200  # a stored code is in steps of its inverse

_SIZE, _POINTS, _SAMPLES = 96, 2048, 6000
_CELLS, _SPAN = 32, 2.4  # the grid on which a view is counted, out to so many of its radii
_RINGS, _RING_WIDTH, _HARMONICS = np.linspace(0.15, 1.9, 6), 0.25, 8
_DEPTH_WEIGHT, _DEEPEST = 0.7, 2


class SideCode(NamedTuple):
    """A view's polar Fourier `coefficients`, of its outline and of its depth.

    They are taken about the `centre` of its points, and in units of their `radius` in the image.
    Rolling the view by φ multiplies harmonic m by exp(−imφ).
    """

    coefficients: Complex[np.ndarray, "rings harmonics"]
    centre: np.ndarray
    radius: float

    @classmethod
    def of(cls, points: Points) -> "SideCode":
        """From `points` that are even over the image, with z towards the camera."""
        centre = points.mean(axis=0)
        radius = float(np.sqrt(np.mean((points - centre)[:, :2] ** 2) * 2)) or 1.0
        local = (points - centre) / radius
        column, row = ((local[:, :2] / _SPAN + 1) * _CELLS / 2).clip(0, _CELLS - 1).astype(int).T
        layers = (None, _DEPTH_WEIGHT * local[:, 2].clip(-_DEEPEST, _DEEPEST))
        grids = np.array([np.bincount(row * _CELLS + column, w, _CELLS**2) for w in layers])
        return cls(
            (grids @ _basis()).view(complex).reshape(-1, _HARMONICS) / len(points), centre, radius
        )


@dataclass(frozen=True)
class ScanTemplate:
    """A shape in the unit ball: `codes` and `poses` for each camera, and visible `points`.

    A pose is a view's centre and radius. Each point has its normal beside it.
    """

    name: ClassVar[str] = "scan-template"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=False)
        samples, faces = surface_samples(vertices, mesh.faces, _SAMPLES)
        codes, is_seen = [], np.zeros(_SAMPLES, bool)
        maps = height_maps(vertices, mesh.faces, CAMERAS, _SIZE)
        for number, (camera, heights) in enumerate(zip(CAMERAS, maps, strict=True)):
            rows, columns = np.nonzero(heights > -np.inf)
            flat = (np.column_stack([columns, rows]) + 0.5 - _SIZE / 2) * [2, -2] / _SIZE
            seen = np.column_stack([flat, heights[rows, columns]])
            # A wire may fall between the pixels.
            codes.append(SideCode.of(seen if len(seen) > 8 else samples @ camera.T))
            if number % 6 < 2:
                x, y, z = camera @ samples.T
                pixels = (np.array([1 - y, 1 + x]) * _SIZE / 2).clip(0, _SIZE - 1).astype(int)
                is_seen |= z > heights[*pixels] - 2 / _SIZE
        kept = np.resize(np.flatnonzero(is_seen) if is_seen.any() else faces * 0, _POINTS)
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
def _basis() -> np.ndarray:
    """For each cell, the real and imaginary part of each ring's harmonics."""
    steps = ((np.arange(_CELLS) + 0.5) * 2 / _CELLS - 1) * _SPAN
    places = (steps + 1j * steps[:, None]).reshape(-1, 1, 1)
    rings = np.exp(-0.5 * ((np.abs(places) - _RINGS[:, None]) / _RING_WIDTH) ** 2)
    waves = rings * np.exp(-1j * np.arange(_HARMONICS) * np.angle(places))
    return waves.reshape(_CELLS**2, -1).view(float)
