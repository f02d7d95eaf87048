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

_STITCHES_PER_EDGE = 8
_MAX_SPECK_SHARE = 0.005  # of the area
_MAX_TOTAL_SPECK_SHARE = 0.02
_BRIDGE_LENGTH_RATIO = 1.2  # of a bridge's longest link to its shortest


def find_junctions(vertices: Points, edges: Edges, gap: float) -> Pairs:
    """Find T-junctions: boundary vertices that lie within `gap` of another face's boundary edge.

    Returns:
        Pairs of a side's index in `edges` and the vertex that lies on it.
    """
    ends = edges.ends[edges.is_open]
    if not len(ends):
        return no_pairs()
    boundary = np.unique(ends)
    start, span = vertices[ends[:, 0]], vertices[ends[:, 1]] - vertices[ends[:, 0]]
    count = min(_STITCHES_PER_EDGE + 2, len(boundary))
    near = boundary[
        KDTree(vertices[boundary]).query(start + span / 2, count)[1].reshape(len(ends), count)
    ]
    offsets = vertices[near] - start[:, None]
    lengths = pair_lengths(vertices, ends)[:, None]
    along = np.einsum("enx,ex->en", offsets, span) / lengths**2
    aside = np.linalg.norm(offsets - along[..., None] * span[:, None], axis=2)
    # The third corner of a sliver is near its long side, too, but no crack lies between them.
    own = edges.ends.reshape(-1, 6)[np.flatnonzero(edges.is_open) // 3, ::2]
    foreign = (near[..., None] != own[:, None]).all(axis=2)
    beside = (np.abs(along - 0.5) < 0.49) & (aside < np.minimum(gap, 0.1 * lengths))
    # Refinement may have put a vertex of the edge right on the junction.
    on_edge = beside | (np.abs(along - 0.5) < 0.501) & (aside < 1e-3 * lengths)
    edge, column = np.nonzero(foreign & on_edge)
    return np.column_stack([np.flatnonzero(edges.is_open)[edge], near[edge, column]])


def stitch_links(edges: Edges, junctions: Pairs) -> Pairs:
    """Link the vertex of each junction to both ends of its side."""
    return np.column_stack([edges.ends[junctions[:, 0]].ravel(), np.repeat(junctions[:, 1], 2)])


def contact_links(vertices: Points, faces: Faces, pieces: Labels, gap: float) -> Pairs:
    """Links between pieces that cross or come within `gap`. `pieces` labels the vertices."""
    if pieces.max() == 0:
        return no_pairs()
    own, other = faces[touching_faces(vertices, faces, pieces[faces[:, 0]], gap).T]
    steps = vertices[own][:, :, None] - vertices[other][:, None]
    nearest = np.take_along_axis(other, (steps**2).sum(axis=3).argmin(axis=2), axis=1)
    return np.column_stack([own.ravel(), nearest.ravel()])


def find_specks(areas: Float[np.ndarray, " clusters"]) -> Bool[np.ndarray, " clusters"]:
    """Which clusters, given their areas, are so small that even together they hardly count."""
    shares = areas / areas.sum()
    ascending = np.sort(shares)
    first_kept = ascending[np.searchsorted(np.cumsum(ascending), _MAX_TOTAL_SPECK_SHARE)]
    # Copies of a part are kept or dropped together, whatever rounding says of their areas.
    return shares < min(_MAX_SPECK_SHARE, 0.99 * first_kept)


def bridge_links(vertices: Points, clusters: Labels, slack: float) -> Pairs:
    """Join each cluster to its nearest neighbour until one is left (Borůvka's algorithm).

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
) -> tuple[Float[np.ndarray, " seekers"], Labels]:
    """The distance to, and index of, each queried vertex's nearest in another cluster.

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
