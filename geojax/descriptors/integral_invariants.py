"""Features of the surface around each point in space, which no rotation or shift changes.

They are integral invariants (Pottmann et al. 2009): moments of the surface inside balls of several
radii. Being integrals, they depend little on how the surface is meshed.
"""

import numpy as np
from jaxtyping import Float

from geojax._base.arrays import squared_distances
from geojax.mesh.records import Points

# The number of points that are compared with all the samples at once. It fits the CPU's cache.
_POINTS_PER_BLOCK = 24

Features = Float[np.ndarray, "_points _features"]


def ball_invariants(
    points: Points,
    normals: Points,
    samples: Points,
    area_vectors: Points,
    radii: tuple[float, ...],
) -> Features:
    """Return seven numbers for each radius, which describe the surface in a ball at each point.

    They are the area in the ball, the height and the distance of its centroid, the agreement of
    its normals with the point's, its spread along that normal, and its least and greatest spread.
    The surface is weighted by (1 − r²/R²)², so the numbers change smoothly with the point.

    Args:
        points: The centres of the balls, on a surface of unit area around the origin.
        normals: The unit normal at each.
        samples: The centroids of the surface's faces.
        area_vectors: Each face's normal times its area.
        radii: The radii R.
    """
    areas = np.linalg.norm(area_vectors, axis=1, keepdims=True)
    products = (samples[:, :, None] * samples[:, None]).reshape(-1, 9)
    terms = np.hstack([areas, area_vectors, areas * samples, areas * products])
    sums = np.empty((len(radii), len(points), terms.shape[1]))
    for start in range(0, len(points), _POINTS_PER_BLOCK):
        block = slice(start, start + _POINTS_PER_BLOCK)
        squares = squared_distances(points[block], samples)
        for row, radius in enumerate(radii):
            weights = np.minimum(squares, radius**2)
            weights -= radius**2
            sums[row, block] = np.square(weights, out=weights) @ terms / radius**4

    columns = []
    for radius, own in zip(radii, sums, strict=True):
        disc = np.pi * radius**2 / 3  # the weighted area on a plane
        means = own / own[:, :1].clip(min=1e-300)
        mean_normal, centroid = means[:, 1:4], means[:, 4:7]
        covariance = means[:, 7:].reshape(-1, 3, 3) - centroid[:, :, None] * centroid[:, None]
        offset = (centroid - points) * (own[:, :1] > 0) / radius
        along = np.einsum("pi,pij,pj->p", normals, covariance, normals)
        variances = np.column_stack([along, np.linalg.eigvalsh(covariance)[:, [0, 2]]])
        columns += [
            np.sqrt(own[:, 0] / disc),
            np.vecdot(offset, normals),
            np.linalg.norm(offset, axis=1),
            np.vecdot(mean_normal, normals),
            np.sqrt(variances.clip(min=0)) / radius,
        ]
    return np.column_stack(columns)


def whole_shape_invariants(
    points: Points, normals: Points, samples: Points, area_vectors: Points
) -> Features:
    """Return eight numbers that say where each point lies in the whole shape, and how it faces.

    They are products of the point and its normal with the shape's covariance and its direction of
    skew. Coordinates along the principal axes would jump where two axes are about as long.

    The arguments are as in `ball_invariants`.
    """
    areas = np.linalg.norm(area_vectors, axis=1)
    radius = np.sqrt(areas @ np.vecdot(samples, samples))
    points, samples = points / radius, samples / radius
    covariance = (areas * samples.T) @ samples
    skew = (areas * np.vecdot(samples, samples)) @ samples
    return np.column_stack(
        [
            np.linalg.norm(points, axis=1),
            np.vecdot(points, normals),
            np.sqrt(np.vecdot(points @ covariance, points).clip(min=0)),
            np.vecdot(points @ covariance, normals),
            np.vecdot(normals @ covariance, normals),
            points @ skew,
            normals @ skew,
            points @ covariance @ skew,
        ]
    )
