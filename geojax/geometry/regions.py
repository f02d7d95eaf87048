"""Covering a surface with overlapping regions, and taking one of them away."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import coo_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from geojax.geometry.geodesics.distances import graph_distances
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.mesh.records import Mesh, Points
from geojax.mesh.topology import half_edges, unique_pairs


def covering_regions(mesh: Mesh, count: int, share: float) -> Float[np.ndarray, "regions vertices"]:
    """Return geodesic balls around `count` well-spread vertices, each with a `share` of the area.

    A ball is a row of weights, which fall from 1 at its centre to 0 at its rim and beyond.
    """
    graph = geodesic_graph(mesh)
    centres = quadrature(mesh, graph, count).sources
    distances = np.concatenate([block.distances.T for block in graph_distances(graph, centres)])
    order, areas = np.argsort(distances, axis=1, kind="stable"), mesh.vertex_areas / mesh.area
    nearer = np.empty(distances.shape)  # the area that is nearer to the centre than each vertex
    np.put_along_axis(nearer, order, np.cumsum(areas[order], axis=1) - areas[order], axis=1)
    return np.maximum(1 - nearer / share, 0) ** 2


def region_smoother(mesh: Mesh) -> Callable[[Bool[np.ndarray, " vertices"]], Points]:
    """Return a function that smooths away a region of the `mesh`, given as a mask of its vertices.

    The function returns all the vertices, with those inside moved to a patch across the rim.
    The patch is biharmonic, so it continues the surface around it. A bump goes and a limb shrinks,
    but a smooth region hardly changes, and no hole or crease is left that a method could mistake
    for a feature. Some vertex must be outside.
    """
    pairs, size = unique_pairs(np.vstack([half_edges(mesh.faces), mesh.links])), len(mesh.vertices)
    lengths = np.linalg.norm(np.subtract(*mesh.vertices[pairs.T]), axis=1)
    weights = coo_array((1 / (lengths + lengths.mean()), tuple(pairs.T)), (size, size))
    stiffness = laplacian((weights + weights.T).tocsr()).tocsr()
    bilaplacian = stiffness @ (stiffness / stiffness.diagonal()[:, None]).tocsr()

    def smoothed_away(is_inside: Bool[np.ndarray, " vertices"]) -> Points:
        """Return the vertices, with those inside moved to where the bi-Laplacian is zero."""
        rows, vertices = bilaplacian[is_inside], mesh.vertices.copy()
        pull = -(rows[:, ~is_inside] @ vertices[~is_inside])
        vertices[is_inside] = splu(rows[:, is_inside].tocsc()).solve(pull)
        return vertices

    return smoothed_away
