"""A few well-spread vertices that stand for the whole surface."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from geojax.geometry.geodesics.dijkstra import farthest_point_cells
from geojax.geometry.geodesics.graph import Graph
from geojax.mesh.records import Mesh


class Quadrature(NamedTuple):
    """Source s stands for the vertices with `cells == s`, whose share of the area is its weight."""

    sources: Int[np.ndarray, " sources"]
    weights: Float[np.ndarray, " sources"]
    cells: Int[np.ndarray, " vertices"]


def quadrature(mesh: Mesh, graph: Graph, count: int | None) -> Quadrature:
    """The Voronoi cells of `count` farthest points, each with a source in its middle.

    With `count` of None, or no fewer than the vertices, every vertex is a source.
    """
    areas = mesh.vertex_areas / mesh.area
    if count is None or count >= len(areas):
        return Quadrature(np.arange(len(areas)), areas, np.arange(len(areas)))
    centred = mesh.vertices - areas @ mesh.vertices
    outermost = int(np.einsum("ij,ij->i", centred, centred).argmax())
    cells = farthest_point_cells(graph, outermost, count)
    cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]

    weights = np.bincount(cells, areas)
    middles = np.column_stack([np.bincount(cells, areas * axis) / weights for axis in centred.T])
    offsets = ((centred - middles[cells]) ** 2).sum(axis=1)
    least = np.full(len(weights), np.inf)
    np.minimum.at(least, cells, offsets)
    nearest = np.flatnonzero(offsets == least[cells])
    return Quadrature(nearest[np.unique(cells[nearest], return_index=True)[1]], weights, cells)
