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

# The order n and repetition m of the 35 Zernike moments up to order ten, as in the paper.
ZERNIKE_INDICES = tuple((n, m) for n in range(1, 11) for m in range(n % 2, n + 1, 2))
# The number of Fourier coefficients of an outline, as in the paper.
_FOURIER_COUNT = 10

# The number of radii at which a silhouette is sampled: ample for moments of order ten.
_RINGS = 64
# The number of directions in which it is sampled.
_RAYS = 128
# The radius of each ring, in the unit disc.
_RADII = (np.arange(_RINGS) + 0.5) / _RINGS
# The sample points in the unit disc, as complex numbers by ring and ray.
_POLAR_GRID = np.outer(_RADII, np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS))


@dataclass(frozen=True)
class LightFields(Settings):
    """Features of a shape's silhouettes, seen from the vertices of several dodecahedra.

    Opposite vertices see mirror images, which have the same features, so each dodecahedron gives
    ten silhouettes. Called on a mesh, this returns their `features` and the mesh's `area`.

    Attributes:
        fields: The number of dodecahedra.
        size: The number of pixels across a silhouette.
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
    """Return features of a `silhouette` that ignore its position, size, rotation and mirroring.

    Returns:
        The magnitudes of 35 Zernike moments, in the smallest disc around the centroid that holds
        the silhouette. Then the magnitudes of 10 Fourier coefficients of the outline's distance
        from the centroid. Each set is divided by its constant term. An empty silhouette gives
        zeros.
    """
    image = silhouette.astype(np.uint8)
    moments = cv2.moments(image, binaryImage=True)
    if not moments["m00"]:
        return np.zeros(len(ZERNIKE_INDICES) + _FOURIER_COUNT)
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    outlines = cv2.findContours(image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    radius = float(np.abs(np.vstack(outlines)[:, 0] @ [1, 1j] - centre).max()) + 0.5
    samples = centre + radius * _POLAR_GRID
    x, y = samples.real.astype(np.float32), samples.imag.astype(np.float32)
    polar = cv2.remap(image.astype(np.float32), x, y, cv2.INTER_LINEAR).astype(float)

    repetitions = np.fft.rfft(polar)[:, [m for _, m in ZERNIKE_INDICES]]
    region = np.abs((_radial_weights() * repetitions).sum(axis=0))
    outline = np.abs(np.fft.rfft((polar * _RADII[:, None]).max(axis=0))[: _FOURIER_COUNT + 1])
    tiny = np.finfo(float).tiny
    area = _RADII @ polar.sum(axis=1)
    return np.append(region / (area + tiny), outline[1:] / (outline[0] + tiny))


@cache
def _radial_weights() -> Float[np.ndarray, "rings moments"]:
    """Return each Zernike radial polynomial, up to sign, at each ring's radius r and times r.

    The factor r is the area element of polar coordinates.
    """
    n, m = np.transpose(ZERNIKE_INDICES)
    radii = _RADII[:, None]
    return radii ** (m + 1) * eval_jacobi((n - m) // 2, m, 0, 1 - 2 * radii**2)
