"""Recognising and linking CAD soups: polygon soups of flat panels, shells and inner faces.

Which panels such a model happens to join says more about its author than about its shape, so paths
may step across any narrow space in it. That would be wrong for a clean surface, and for a figure
with separate eyes or hair, where limbs that nearly touch must stay apart.
"""

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points, face_areas, pair_lengths
from geojax.mesh.topology import Edges, Labels, components

_MAX_DETACHED_SHARE = 0.01  # of the area, outside the main patch; a fin or a speck has less
_MAX_NON_MANIFOLD_LENGTH = 0.3  # of all such edges, over the square root of the area
_MIN_FLAT_SHARE = 0.1  # of the area
_MIN_PARALLEL_SHARE = 0.04  # parallel faces count as flat if they hold this much together
_PARALLEL_COSINE = np.cos(np.radians(1))
_NORMAL_SAMPLES = 1024
# Hubs are a farthest-point sample of the vertices. Linking through them keeps the links few.
_HUBS_PER_REACH = 3
_HUBS_PER_VERTEX = 3
_MAX_HUBS = 4000


def is_soup(vertices: Points, faces: Faces, edges: Edges, junctions: Pairs) -> bool:
    """Whether a mesh is largely flat, and also non-manifold or in separate patches.

    Patches that meet in `junctions`, the T-junctions as pairs of a side and a vertex, count as one.
    """
    patches = edges.patches()
    if patches.max() == 0 and edges.sharing.max() <= 2:
        return False
    areas = face_areas(vertices, faces)
    lowest, highest = np.full(len(vertices), len(faces)), np.zeros(len(vertices), np.int64)
    np.minimum.at(lowest, faces.ravel(), np.repeat(patches, 3))
    np.maximum.at(highest, faces.ravel(), np.repeat(patches, 3))
    # Where several patches meet in its vertex, a junction is no mere crack between two.
    side, vertex = junctions[(lowest == highest)[junctions[:, 1]]].T
    cracks = np.column_stack([patches[side // 3], lowest[vertex]])
    stitched = components(patches.max() + 1, cracks)[patches]
    detached = 1 - np.bincount(stitched, areas).max() / areas.sum()
    branching = edges.sharing > 2
    seams = np.sum(pair_lengths(vertices, edges.ends[branching]) / edges.sharing[branching])
    is_fragmented = detached > _MAX_DETACHED_SHARE or seams > _MAX_NON_MANIFOLD_LENGTH * np.sqrt(
        areas.sum()
    )
    return bool(is_fragmented) and _is_flat(vertices, faces, areas / areas.sum())


def _is_flat(vertices: Points, faces: Faces, shares: Float[np.ndarray, " faces"]) -> bool:
    evenly = (np.arange(_NORMAL_SAMPLES) + 0.5) / _NORMAL_SAMPLES
    a, b, c = vertices[faces[np.searchsorted(np.cumsum(shares), evenly)].T]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    parallel_shares = (np.abs(normals @ normals.T) > _PARALLEL_COSINE).mean(axis=1)
    return bool(np.mean(parallel_shares > _MIN_PARALLEL_SHARE) > _MIN_FLAT_SHARE)


def near_links(vertices: Points, reach: float) -> Pairs:
    """Links across spaces up to `reach` wide: among hubs, and from each vertex to its nearest."""
    centred = vertices - vertices.mean(axis=0)
    outermost = int(np.einsum("ij,ij->i", centred, centred).argmax())
    hubs = _farthest_points(np.ascontiguousarray(centred.T), outermost, reach / _HUBS_PER_REACH)
    tree = KDTree(centred[hubs])
    gaps, nearest = tree.query(centred, _HUBS_PER_VERTEX, distance_upper_bound=reach)
    spokes = np.column_stack([np.nonzero(gaps < np.inf)[0], hubs[nearest[gaps < np.inf]]])
    return np.concatenate([hubs[tree.query_pairs(reach, output_type="ndarray")], spokes])


@kernel
def _farthest_points(axes: Float[np.ndarray, "3 vertices"], hub: int, spacing: float) -> Labels:
    """Add the farthest vertex as a hub, until all are within `spacing` of one."""
    x, y, z = axes[0], axes[1], axes[2]
    squares, hubs = np.full(len(x), np.inf), np.empty(_MAX_HUBS, np.int64)
    for count in range(_MAX_HUBS):
        hubs[count], widest = hub, 0.0
        hub_x, hub_y, hub_z = x[hub], y[hub], z[hub]
        for v in range(len(x)):
            square = (x[v] - hub_x) ** 2 + (y[v] - hub_y) ** 2 + (z[v] - hub_z) ** 2
            if square < squares[v]:
                squares[v] = square
            if squares[v] > widest:
                hub, widest = v, squares[v]
        if widest <= spacing**2:
            return hubs[: count + 1]
    return hubs
