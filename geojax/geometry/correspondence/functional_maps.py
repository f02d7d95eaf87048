"""Functional maps (Ovsjanikov et al. 2012), and their refinement by ZoomOut (Melzi et al. 2019)."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from geojax.geometry.correspondence.sampled import Indices, SampledSurface, VertexPairs

# The number of rows whose nearest are found at once, so that their products stay in the cache.
_ROWS_PER_BLOCK = 256

Embedding = Float[np.ndarray, "_points _dimensions"]


def nearest_rows(queries: Embedding, rows: Embedding) -> Indices:
    """Return the index of the nearest of the `rows` to each of the `queries`, by brute force.

    In tens of dimensions, a matrix product is faster than a k-d tree.
    """
    columns = np.vstack([rows.T, -np.vecdot(rows, rows) / 2])
    padded = np.column_stack([queries, np.ones(len(queries), queries.dtype)])
    blocks = np.array_split(padded, 1 + len(padded) // _ROWS_PER_BLOCK)
    return np.concatenate([(block @ columns).argmax(axis=1) for block in blocks])


def nearest_both_ways(
    a: Embedding, b: Embedding, of_a: Indices, of_b: Indices, count: int | None = None
) -> VertexPairs:
    """Pair the rows `of_a` with their nearest among the rows `of_b`, and those with theirs.

    With a `count`, only so many of the first rows of each get a partner.
    """
    a, b = a[of_a], b[of_b]
    there, back = of_b[nearest_rows(a[:count], b)], of_a[nearest_rows(b[:count], a)]
    return VertexPairs(of_a[:count], there).joined(VertexPairs(back, of_b[:count]))


def spectral_embeddings(
    a: SampledSurface, b: SampledSurface, pairs: VertexPairs, size: int
) -> tuple[Embedding, Embedding]:
    """Return the first `size` eigenfunctions of both surfaces, in one basis.

    Those of `a` are multiplied by the orthogonal functional map that fits the `pairs` best.
    """
    size = min(size, a.basis.shape[1], b.basis.shape[1])
    own, other = a.basis[:, :size], b.basis[:, :size]
    left, _, right = np.linalg.svd(own[pairs.first].T @ other[pairs.second])
    return own @ (left @ right), other


def zoom_out(
    a: SampledSurface,
    b: SampledSurface,
    pairs: VertexPairs,
    sizes: Iterable[int],
    count: int,
    landmarks: VertexPairs,
) -> VertexPairs:
    """Refine some `pairs` by turning them into functional maps of growing `sizes`, and back.

    The result matches `count` evenly spread vertices of each surface. The `landmarks` are added to
    the pairs at each step.
    """
    of_a, of_b = a.order[:count], b.order[:count]
    for size in sizes:
        embeddings = spectral_embeddings(a, b, pairs.joined(landmarks), size)
        pairs = nearest_both_ways(*embeddings, of_a, of_b)
    return pairs


def functional_map(a: SampledSurface, b: SampledSurface, there: Indices) -> Embedding:
    """Return the matrix that takes a function's coefficients on `b` to its pull-back's on `a`.

    `there` is the vertex of `b` for each vertex of `a`. The fit is by least squares over the area.
    """
    weighted = a.basis.T * a.mesh.vertex_areas
    return np.linalg.solve(weighted @ a.basis, weighted @ b.basis[there])
