"""The light field descriptor: silhouettes from the vertices of dodecahedra (Chen et al. 2003)."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field
from scipy.special import eval_jacobi

from geojax._base.optional import LazyModule
from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import dodecahedra
from geojax.geometry.rendering.raster import height_maps
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

cv2 = LazyModule("cv2")

# The orders n and repetitions m of the 35 moments, up to the tenth order.
ZERNIKE = tuple((n, m) for n in range(1, 11) for m in range(n % 2, n + 1, 2))
FOURIER = 10

_RINGS, _RAYS = 64, 128
_RADII = (np.arange(_RINGS) + 0.5) / _RINGS
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)
_POLAR = np.outer(_RADII, _DIRECTIONS)


@dataclass(frozen=True)
class LightFields(Settings):
    """Ten silhouettes from each of `fields` dodecahedra, in images of `size` pixels across.

    Opposite vertices see mirror images, which have the same features.
    """

    name: ClassVar[str] = "light-fields"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    fields: Annotated[int, Field(ge=1, le=10)] = 10
    size: Annotated[int, Field(ge=32, le=1024)] = 256

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices, cameras = in_unit_ball(mesh, align=True), dodecahedra(self.fields)[::2]
        images = height_maps(vertices, mesh.faces, cameras, self.size)
        features = [silhouette_features(np.isfinite(image)) for image in images]
        return {"features": np.array(features, np.float32), "area": np.array(mesh.area)}


def silhouette_features(silhouette: Bool[np.ndarray, "rows columns"]) -> Float[np.ndarray, "45"]:
    """Magnitudes that no shift, scale, turn or reflection of a `silhouette` changes.

    Returns:
        The `ZERNIKE` moments of its region, in the disc around its centroid that just holds it.
        Then the first `FOURIER` coefficients of its outline's distance from the centroid. Each
        set is divided by its constant term. An empty silhouette has zeros.
    """
    image = silhouette.astype(np.uint8)
    moments = cv2.moments(image, binaryImage=True)
    if not moments["m00"]:
        return np.zeros(len(ZERNIKE) + FOURIER)
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    outlines = cv2.findContours(image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    radius = float(np.abs(np.vstack(outlines)[:, 0] @ [1, 1j] - centre).max()) + 0.5
    places = centre + radius * _POLAR
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    polar = cv2.remap(image.astype(np.float32), x, y, cv2.INTER_LINEAR).astype(float)

    repetitions = np.fft.rfft(polar)[:, [m for _, m in ZERNIKE]]
    region = np.abs((_radial_weights() * repetitions).sum(axis=0))
    outline = np.abs(np.fft.rfft((polar * _RADII[:, None]).max(axis=0))[: FOURIER + 1])
    tiny = np.finfo(float).tiny
    return np.append(
        region / (_RADII @ polar.sum(axis=1) + tiny), outline[1:] / (outline[0] + tiny)
    )


@cache
def _radial_weights() -> Float[np.ndarray, "rings moments"]:
    """Zernike's radial polynomials up to their sign, times r for the area of a ring."""
    n, m = np.transpose(ZERNIKE)
    radii = _RADII[:, None]
    return radii ** (m + 1) * eval_jacobi((n - m) // 2, m, 0, 1 - 2 * radii**2)
