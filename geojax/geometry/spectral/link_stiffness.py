"""The stiffness that a mesh's links add to its Laplacian.

A link is a pair of vertices that joins two pieces, or crosses a crack, without any triangle.
"""

import numpy as np
from jaxtyping import Int
from scipy.sparse import coo_array, csc_array

from geojax._base.arrays import ArrayT
from geojax.geometry.differential import divide_or_zero, norms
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
    couplings = find_couplings(vertices, sides, links)
    entries = np.tile(np.arange(count), 3), couplings.T.ravel()
    factors = coupling_factors(vertices, couplings).T.ravel()
    differences = coo_array((factors, entries), (count, size)).tocsc()
    return (differences.T @ differences).tocsc()


def find_couplings(vertices: Points, sides: Pairs, links: Pairs) -> Int[np.ndarray, "links 3"]:
    """Choose the vertex and the edge that each link couples.

    Returns:
        For each link: one of its ends, its other end, and the far end of the edge from there.
    """
    size, count = len(vertices), len(links)
    around = coo_array((np.ones(len(sides)), tuple(sides.T)), (size, size)).tocsr()
    both_ways = np.vstack([links, links[:, ::-1]])
    candidate, far = (around + around.T)[both_ways[:, 1]].nonzero()
    couplings = np.column_stack([both_ways[candidate], far])
    squares, _, gaps = _project_on_edges(vertices, couplings)
    gaps[far == couplings[:, 0]] = np.inf
    order = np.lexsort((squares, gaps, candidate % count))
    return couplings[order[np.unique(candidate[order] % count, return_index=True)[1]]]


def coupling_factors(vertices: ArrayT, couplings: ArrayT) -> ArrayT:
    """Return the factors f of each coupling's three vertices: its energy is (Σ f x)².

    This works on NumPy and on JAX arrays. A coupling (0, 0, 0), which is padding, has no energy.
    """
    xp = vertices.__array_namespace__()
    squares, along, gaps = _project_on_edges(vertices, couplings)
    ratios = divide_or_zero(xp.sqrt(xp.where(squares == 0, 1, squares)), gaps)
    is_weld = (gaps == 0) | (ratios > _MAX_CONDUCTANCE)
    conductances = xp.where(is_weld, _MAX_CONDUCTANCE, xp.maximum(ratios, 1))
    shares = xp.stack([xp.ones_like(along), along - 1, -along], axis=1)
    return xp.sqrt(conductances)[:, None] * shares


def _project_on_edges(vertices: ArrayT, couplings: ArrayT) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Project vertices onto edges. A row of `couplings` holds a vertex and an edge's two ends.

    Returns:
        The edge's squared length, the point's share of the way along it, and the vertex's distance.
    """
    xp = vertices.__array_namespace__()
    attached, near, far = (vertices[couplings[:, column]] for column in range(3))
    span, offset = far - near, attached - near
    squares = xp.sum(span**2, axis=1)
    along = xp.clip(divide_or_zero(xp.sum(offset * span, axis=1), squares), 0, 1)
    return squares, along, norms(offset - along[:, None] * span)
