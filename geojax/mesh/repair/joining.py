"""Joining the pieces of a mesh with links: pairs of vertices between which a path may pass.

A piece is connected through faces, and a cluster through faces and links. A speck is a cluster so
small that it is dropped instead.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax.mesh.records import Faces, Pairs, Points, no_pairs, pair_lengths
from geojax.mesh.repair.contacts import touching_faces
from geojax.mesh.topology import Edges, Labels, components

# These were set by judgement, not tuned.
_STITCHES_PER_EDGE = 8  # the nearest boundary vertices that are tested against each boundary edge
_MAX_SPECK_SHARE = 0.005  # the largest share of the area that one speck may have
_MAX_TOTAL_SPECK_SHARE = 0.02  # the largest share that all specks may have together
_BRIDGE_LENGTH_RATIO = 1.2  # a bridge's links may be this many times as long as its shortest


def find_junctions(vertices: Points, edges: Edges, gap: float) -> Pairs:
    """Find T-junctions: boundary vertices that lie within `gap` of another face's boundary edge.

    Returns:
        Pairs of a half-edge's index in `edges` and the vertex that lies on it.
    """
    ends = edges.ends[edges.is_open]
    if not len(ends):
        return no_pairs()
    boundary = np.unique(ends)
    start, span = vertices[ends[:, 0]], vertices[ends[:, 1]] - vertices[ends[:, 0]]
    count = min(_STITCHES_PER_EDGE + 2, len(boundary))
    nearest = KDTree(vertices[boundary]).query(start + span / 2, count)[1]
    near = boundary[nearest.reshape(len(ends), count)]
    offsets = vertices[near] - start[:, None]
    lengths = pair_lengths(vertices, ends)[:, None]
    along = np.einsum("enx,ex->en", offsets, span) / lengths**2
    aside = np.linalg.norm(offsets - along[..., None] * span[:, None], axis=2)
    # Exclude the edge's own face: a sliver's third corner is near its long edge without any crack.
    corners = edges.ends.reshape(-1, 6)[np.flatnonzero(edges.is_open) // 3, ::2]
    foreign = (near[..., None] != corners[:, None]).all(axis=2)
    # A junction lies between the edge's ends, and within a tenth of its length from it.
    beside = (np.abs(along - 0.5) < 0.49) & (aside < np.minimum(gap, 0.1 * lengths))
    # Refinement may have put a vertex of the edge right on the junction.
    on_edge = beside | (np.abs(along - 0.5) < 0.501) & (aside < 1e-3 * lengths)
    edge, column = np.nonzero(foreign & on_edge)
    return np.column_stack([np.flatnonzero(edges.is_open)[edge], near[edge, column]])


def stitch_links(edges: Edges, junctions: Pairs) -> Pairs:
    """Return links from the vertex of each T-junction to both ends of the edge that it lies on."""
    return np.column_stack([edges.ends[junctions[:, 0]].ravel(), np.repeat(junctions[:, 1], 2)])


def contact_links(vertices: Points, faces: Faces, pieces: Labels, gap: float) -> Pairs:
    """Return links between pieces that cross or come within `gap`. `pieces` labels the vertices.

    Each corner of a touching face is linked to the nearest corner of the face that it touches.
    """
    if pieces.max() == 0:
        return no_pairs()
    corners, other = faces[touching_faces(vertices, faces, pieces[faces[:, 0]], gap).T]
    steps = vertices[corners][:, :, None] - vertices[other][:, None]
    nearest = np.take_along_axis(other, (steps**2).sum(axis=3).argmin(axis=2), axis=1)
    return np.column_stack([corners.ravel(), nearest.ravel()])


def find_specks(areas: Float[np.ndarray, " clusters"]) -> Bool[np.ndarray, " clusters"]:
    """Return whether each cluster is a speck, given the clusters' `areas`.

    Specks are the smallest clusters, as long as each one and their total stay under the limits.
    """
    shares = areas / areas.sum()
    ascending = np.sort(shares)
    first_kept = ascending[np.searchsorted(np.cumsum(ascending), _MAX_TOTAL_SPECK_SHARE)]
    # The factor keeps or drops all copies of a part together, although rounding varies their areas.
    return shares < min(_MAX_SPECK_SHARE, 0.99 * first_kept)


def bridge_links(vertices: Points, clusters: Labels, slack: float) -> Pairs:
    """Return links that join all clusters into one, by Borůvka's spanning tree algorithm.

    A bridge is all the links that are about as short as the shortest, so a table top that floats
    above four legs rests on all four.

    Args:
        vertices: The positions.
        clusters: The label of each vertex's cluster, from 0.
        slack: A length that is added to the limit on a bridge's links.

    Returns:
        The links of all bridges.
    """
    bridges = [no_pairs()]
    while clusters.max() > 0:
        queries = np.flatnonzero(clusters != np.bincount(clusters).argmax())
        gaps, partners = _nearest_in_other_cluster(vertices, clusters, queries)
        shortest = np.full(clusters.max() + 1, np.inf)
        np.minimum.at(shortest, clusters[queries], gaps)
        chosen = gaps <= _BRIDGE_LENGTH_RATIO * shortest[clusters[queries]] + slack
        bridges.append(np.column_stack([queries[chosen], partners[chosen]]))
        clusters = components(len(shortest), clusters[bridges[-1]])[clusters]
    return np.concatenate(bridges)


def _nearest_in_other_cluster(
    vertices: Points, clusters: Labels, queries: Labels
) -> tuple[Float[np.ndarray, " queries"], Labels]:
    """Return the distance and index of each query vertex's nearest vertex in another cluster.

    Two labels differ in some bit, so two k-d trees for each bit cover all pairs of clusters.
    """
    gaps, partners = np.full(len(queries), np.inf), np.zeros(len(queries), np.int64)
    for bit in range(int(clusters.max()).bit_length()):
        halves = clusters >> bit & 1
        for half in (0, 1):
            rows, others = np.flatnonzero(halves[queries] == half), np.flatnonzero(halves != half)
            if len(rows):
                tree = KDTree(vertices[others], balanced_tree=False)
                gap, found = tree.query(vertices[queries[rows]])
                closer = gap < gaps[rows]
                gaps[rows[closer]], partners[rows[closer]] = gap[closer], others[found[closer]]
    return gaps, partners
