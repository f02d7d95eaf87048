"""How a mesh's links enter the Laplacian."""

import numpy as np
from scipy.sparse import coo_array, csc_array

from geojax.mesh.records import Pairs, Points

_TIGHTEST = 30.0


def tie_stiffness(vertices: Points, sides: Pairs, links: Pairs) -> csc_array:
    """Tie one end of each link to the nearest point on the edges around its other end.

    A tie of length ℓ to an edge of length h conducts h/ℓ, and at least like a square of surface.
    Where a vertex lies on an edge, this welds the two and costs a linear function nothing, which
    a wire between the link's ends would not.
    """
    size, count = len(vertices), len(links)
    if not count:
        return csc_array((size, size))
    around = coo_array((np.ones(len(sides)), tuple(sides.T)), (size, size)).tocsr()
    both_ways = np.vstack([links, links[:, ::-1]])
    candidate, far = (around + around.T)[both_ways[:, 1]].nonzero()
    loose, near = both_ways[candidate].T

    span, offset = vertices[far] - vertices[near], vertices[loose] - vertices[near]
    squares = (span**2).sum(axis=1).clip(min=np.finfo(float).tiny)
    along = ((offset * span).sum(axis=1) / squares).clip(0, 1)
    gaps = np.linalg.norm(offset - along[:, None] * span, axis=1)
    gaps[far == loose] = np.inf
    order = np.lexsort((squares, gaps, candidate % count))
    best = order[np.unique(candidate[order] % count, return_index=True)[1]]

    with np.errstate(divide="ignore"):
        roots = np.sqrt((np.sqrt(squares[best]) / gaps[best]).clip(1, _TIGHTEST))
    factors = np.concatenate([roots, -roots * (1 - along[best]), -roots * along[best]])
    places = np.tile(np.arange(count), 3), np.concatenate([loose[best], near[best], far[best]])
    differences = coo_array((factors, places), (count, size)).tocsc()
    return (differences.T @ differences).tocsc()
