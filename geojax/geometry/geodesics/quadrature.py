"""Quadrature on a surface: a few weighted vertices over which a sum approximates an integral."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from geojax._base.arrays import ArrayT
from geojax.geometry.geodesics.farthest_points import farthest_points
from geojax.geometry.geodesics.graph import Graph
from geojax.mesh.records import Mesh

MOMENTS = 20  # the default number of geodesic moments, which is the thesis's
SOURCES = 128  # the default number of cells for them, which fills one block of distances


class Quadrature(NamedTuple):
    """Sample vertices, each standing for a cell of the surface.

    Attributes:
        sources: The vertex that stands for each cell.
        weights: Each cell's share of the area.
        cells: The cell of each vertex of the mesh.
    """

    sources: Int[np.ndarray, " sources"]
    weights: Float[np.ndarray, " sources"]
    cells: Int[np.ndarray, " vertices"]


def quadrature(mesh: Mesh, graph: Graph, count: int | None) -> Quadrature:
    """Divide a mesh into the geodesic Voronoi cells of a farthest-point sample.

    Args:
        mesh: The surface.
        graph: Its geodesic graph.
        count: The number of cells. With None, or no fewer than the vertices, every vertex is its
            own cell.

    Returns:
        The cells, each with the vertex nearest to its centroid as its source.
    """
    areas = mesh.vertex_areas / mesh.area
    if count is None or count >= len(areas):
        return Quadrature(np.arange(len(areas)), areas, np.arange(len(areas)))
    centred = mesh.vertices - areas @ mesh.vertices
    outermost = int(np.einsum("ij,ij->i", centred, centred).argmax())
    cells = farthest_points(graph, [outermost], count)[1]
    cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]

    weights = np.bincount(cells, areas)
    centroids = np.column_stack([np.bincount(cells, areas * axis) / weights for axis in centred.T])
    offsets = ((centred - centroids[cells]) ** 2).sum(axis=1)
    smallest = np.full(len(weights), np.inf)
    np.minimum.at(smallest, cells, offsets)
    nearest = np.flatnonzero(offsets == smallest[cells])
    return Quadrature(nearest[np.unique(cells[nearest], return_index=True)[1]], weights, cells)


def moments_from_sums(
    at_sources: ArrayT, at_vertices: ArrayT, sources: ArrayT, cells: ArrayT
) -> ArrayT:
    """Return the geodesic moments μ_k = k Σ d^(k−1) a at every vertex, for NumPy and JAX alike.

    The sum is exact at the sources, and elsewhere estimated by quadrature. In each source's cell,
    the estimates are scaled to agree with the exact sum there, which cancels their leading error.

    Args:
        at_sources: The sums over all vertices, with shape (sources, moments).
        at_vertices: The sums over the sources, with shape (vertices, moments).
        sources: The vertex that stands for each cell.
        cells: The cell of each vertex.
    """
    xp = at_sources.__array_namespace__()
    orders = xp.arange(1, at_sources.shape[1] + 1)
    signatures = (orders * at_sources / at_vertices[sources])[cells]
    signatures *= at_vertices  # in place, so that NumPy allocates no further matrix
    return signatures
