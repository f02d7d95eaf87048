"""The stiffness that a mesh's links add to its Laplacian.

A link is a pair of vertices that joins two pieces, or crosses a crack, without any triangle.
"""

import numpy as np
from scipy.sparse import coo_array, csc_array

from geojax.mesh.records import Pairs, Points

# The conductance of a link without length, which would be infinite. It is large enough to act as a
# weld, and keeps the matrix well conditioned. Set by judgement, not tuned.
_MAX_CONDUCTANCE = 30.0


def link_stiffness(vertices: Points, sides: Pairs, links: Pairs) -> csc_array:
    """Couple one end of each link to the nearest point on the edges around its other end.

    A coupling of length ℓ to an edge of length h has the conductance h/ℓ, and at least 1, which is
    that of a square of surface. Where a vertex lies on an edge, this welds the two and adds no
    energy to a linear function, as a spring between the link's ends would.

    Args:
        vertices: The positions.
        sides: The vertex pairs of the triangles' edges.
        links: The vertex pairs of the links.

    Returns:
        A positive semi-definite matrix, to be added to the stiffness matrix.
    """
    size, count = len(vertices), len(links)
    if not count:
        return csc_array((size, size))
    around = coo_array((np.ones(len(sides)), tuple(sides.T)), (size, size)).tocsr()
    both_ways = np.vstack([links, links[:, ::-1]])
    candidate, far = (around + around.T)[both_ways[:, 1]].nonzero()
    attached, near = both_ways[candidate].T

    span, offset = vertices[far] - vertices[near], vertices[attached] - vertices[near]
    squares = (span**2).sum(axis=1).clip(min=np.finfo(float).tiny)
    along = ((offset * span).sum(axis=1) / squares).clip(0, 1)
    gaps = np.linalg.norm(offset - along[:, None] * span, axis=1)
    gaps[far == attached] = np.inf
    order = np.lexsort((squares, gaps, candidate % count))
    best = order[np.unique(candidate[order] % count, return_index=True)[1]]

    with np.errstate(divide="ignore"):
        conductances = (np.sqrt(squares[best]) / gaps[best]).clip(1, _MAX_CONDUCTANCE)
    factors = np.sqrt(conductances) * [np.ones(count), along[best] - 1, -along[best]]
    entries = np.tile(np.arange(count), 3), np.concatenate([attached[best], near[best], far[best]])
    differences = coo_array((factors.ravel(), entries), (count, size)).tocsc()
    return (differences.T @ differences).tocsc()
