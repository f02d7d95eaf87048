"""The distance between two sets of light fields (Chen et al. 2003)."""

import numpy as np
from jaxtyping import Float

from geojax._base.compiled import kernel
from geojax.geometry.rendering.cameras import dodecahedron_symmetries


def light_field_distances(
    query: Float[np.ndarray, "views features"], gallery: Float[np.ndarray, "gallery views features"]
) -> Float[np.ndarray, " gallery"]:
    """Return the light field distance from the `query` to each shape of the `gallery`.

    That is the mean ℓ1 distance between corresponding views, minimised over all pairs of light
    fields and the 60 rotations that map a dodecahedron onto itself. Ten consecutive views are one
    light field.
    """
    columns = np.ascontiguousarray(query.T, np.float32)
    gallery = np.ascontiguousarray(gallery, np.float32)
    return _min_distances(columns, gallery, dodecahedron_symmetries())


@kernel
def _min_distances(columns: np.ndarray, gallery: np.ndarray, symmetries: np.ndarray) -> np.ndarray:
    """Return each `gallery` shape's smallest mean view distance, over light fields and rotations.

    `columns` holds the query's views as columns. Each row of `symmetries` is the permutation of a
    light field's views under one rotation.
    """
    features, views = columns.shape
    axes = symmetries.shape[1]
    found, table = np.full(len(gallery), np.inf), np.empty((views, views), np.float32)
    for shape in range(len(gallery)):
        table[:] = 0
        for view in range(views):
            for feature in range(features):
                value = gallery[shape, view, feature]
                for own in range(views):
                    table[view, own] += abs(columns[feature, own] - value)
        for field in range(0, views, axes):
            for own in range(0, views, axes):
                pair = table[field : field + axes, own : own + axes]
                # No rotation can do better than each view's own best match.
                bound = 0.0
                for axis in range(axes):
                    smallest = pair[axis, 0]
                    for other in range(1, axes):
                        smallest = min(smallest, pair[axis, other])
                    bound += smallest
                if bound / axes >= found[shape]:
                    continue
                for symmetry in range(len(symmetries)):
                    total = 0.0
                    for axis in range(axes):
                        total += pair[axis, symmetries[symmetry, axis]]
                    found[shape] = min(found[shape], total / axes)
    return found
