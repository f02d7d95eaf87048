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

# The thresholds were set by judgement; no tuning of them is on record.
_MAX_DETACHED_SHARE = 0.01  # a mesh is fragmented if more of its area is outside its main patch
# It is also fragmented if its non-manifold edges are longer in total, over the root of its area.
_MAX_NON_MANIFOLD_LENGTH = 0.3
_MIN_FLAT_SHARE = 0.1  # a mesh is largely flat if more than this share of its area is flat
_MIN_PARALLEL_SHARE = 0.04  # faces are flat if those parallel to them hold this share of the area
_PARALLEL_COSINE = np.cos(np.radians(1))  # faces at a smaller angle are parallel
_NORMAL_SAMPLES = 1024  # the normals that are sampled, by area, to estimate these shares
# Hubs are a farthest-point sample of the vertices. Linking through them keeps the links few.
_HUBS_PER_REACH = 3  # the hubs are spaced at the longest link's length over this number
_HUBS_PER_VERTEX = 3  # the nearest hubs that each vertex is linked to
_MAX_HUBS = 4000  # a bound on the cost of sampling


def is_soup(vertices: Points, faces: Faces, edges: Edges, junctions: Pairs) -> bool:
    """Return whether a mesh is largely flat, and also non-manifold or in separate patches.

    `junctions` holds the T-junctions, as pairs of a half-edge and a vertex. Patches that meet in
    one count as a single patch.
    """
    patches = edges.patches()
    if patches.max() == 0 and edges.sharing.max() <= 2:
        return False
    areas = face_areas(vertices, faces)
    lowest, highest = np.full(len(vertices), len(faces)), np.zeros(len(vertices), np.int64)
    np.minimum.at(lowest, faces.ravel(), np.repeat(patches, 3))
    np.maximum.at(highest, faces.ravel(), np.repeat(patches, 3))
    # A junction counts as a crack between two patches only if its vertex lies in a single patch.
    half_edge, vertex = junctions[(lowest == highest)[junctions[:, 1]]].T
    cracks = np.column_stack([patches[half_edge // 3], lowest[vertex]])
    stitched = components(patches.max() + 1, cracks)[patches]
    detached = 1 - np.bincount(stitched, areas).max() / areas.sum()
    branching = edges.sharing > 2
    seams = np.sum(pair_lengths(vertices, edges.ends[branching]) / edges.sharing[branching])
    max_seams = _MAX_NON_MANIFOLD_LENGTH * np.sqrt(areas.sum())
    is_fragmented = detached > _MAX_DETACHED_SHARE or seams > max_seams
    return bool(is_fragmented) and _is_flat(vertices, faces, areas / areas.sum())


def _is_flat(vertices: Points, faces: Faces, shares: Float[np.ndarray, " faces"]) -> bool:
    """Return whether much of the surface lies in large families of parallel faces.

    `shares` gives each face's share of the total area.
    """
    evenly = (np.arange(_NORMAL_SAMPLES) + 0.5) / _NORMAL_SAMPLES
    a, b, c = vertices[faces[np.searchsorted(np.cumsum(shares), evenly)].T]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    parallel_shares = (np.abs(normals @ normals.T) > _PARALLEL_COSINE).mean(axis=1)
    return bool(np.mean(parallel_shares > _MIN_PARALLEL_SHARE) > _MIN_FLAT_SHARE)


def near_links(vertices: Points, reach: float) -> Pairs:
    """Return links that cross any space up to `reach` wide.

    They join all hubs within that distance of each other, and each vertex to its nearest hubs.
    """
    centred = vertices - vertices.mean(axis=0)
    outermost = int(np.einsum("ij,ij->i", centred, centred).argmax())
    hubs = _farthest_points(np.ascontiguousarray(centred.T), outermost, reach / _HUBS_PER_REACH)
    tree = KDTree(centred[hubs])
    gaps, nearest = tree.query(centred, _HUBS_PER_VERTEX, distance_upper_bound=reach)
    spokes = np.column_stack([np.nonzero(gaps < np.inf)[0], hubs[nearest[gaps < np.inf]]])
    return np.concatenate([hubs[tree.query_pairs(reach, output_type="ndarray")], spokes])


@kernel
def _farthest_points(axes: Float[np.ndarray, "3 vertices"], hub: int, spacing: float) -> Labels:
    """Return the indices of a farthest-point sample that starts at the vertex `hub`.

    Sampling stops when every vertex is within `spacing` of the sample, or at `_MAX_HUBS` points.
    `axes` holds the coordinates, with a row for each axis.
    """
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
