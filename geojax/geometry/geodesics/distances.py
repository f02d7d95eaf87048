"""Geodesic distances from many sources, a block at a time so that memory stays bounded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real
from scipy.spatial.distance import cdist

from geojax.errors import ShapeError
from geojax.geometry.geodesics.dijkstra import sweep_orders
from geojax.geometry.geodesics.graph import UNREACHED, Graph, geodesic_graph
from geojax.geometry.geodesics.relaxation import relax
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.topology import pieces

NOT_REACHED = "is in several pieces, or a path on it is over 500 times its width"

_BLOCK = 128  # sources; fills the vector units, and takes 512 MB at a million vertices
_FAR_POINTS = 3

Sources = Int[np.ndarray, " _sources"]


class Block(NamedTuple):
    """`unit * distances` are the distances at unit area from the sources in `columns`."""

    columns: slice
    distances: Real[np.ndarray, "_vertices _block"]
    unit: float


def geodesic_distances(mesh: Mesh, sources: Sources) -> Float[np.ndarray, "sources vertices"]:
    """Distances along the surface from each source to every vertex, in the mesh's units."""
    blocks = graph_distances(geodesic_graph(mesh), _checked(sources, len(mesh.vertices)))
    return np.concatenate([block.unit * block.distances.T for block in blocks]) * np.sqrt(mesh.area)


def graph_distances(graph: Graph, sources: Sources) -> Iterator[Block]:
    """Exact shortest paths in the graph."""
    orders = sweep_orders(graph, _FAR_POINTS)
    for columns in _blocks(sources):
        distances = relax(graph.starts, graph.neighbours, graph.lengths, sources[columns], orders)
        if distances.max() >= UNREACHED:
            raise ShapeError(NOT_REACHED)
        yield Block(columns, distances, graph.unit)


def heat_distances(mesh: Mesh, sources: Sources) -> Iterator[Block]:
    """The heat method of Crane et al. 2013, as potpourri3d implements it."""
    import potpourri3d

    # Heat cannot cross a link, and potpourri3d would return finite nonsense.
    if count := pieces(len(mesh.vertices), mesh.faces).max():
        raise ShapeError(f"is in {count + 1} pieces, which heat cannot cross: use distance=graph")
    vertices = (mesh.vertices - mesh.vertices[0]) / np.sqrt(mesh.area)
    solver = potpourri3d.MeshHeatMethodDistanceSolver(vertices, np.array(mesh.faces))
    for columns in _blocks(_checked(sources, len(vertices))):
        distances = np.empty((len(vertices), len(sources[columns])), np.float32)
        for column, source in enumerate(sources[columns]):
            distances[:, column] = solver.compute_distance(source).clip(min=0)
        yield Block(columns, distances, 1.0)


def biharmonic_distances(spectrum: Spectrum, sources: Sources) -> Iterator[Block]:
    """d² = Σ (φ_i(x) − φ_i(y))² / λ_i² (Lipman et al. 2010)."""
    places = spectrum.functions / spectrum.values
    for columns in _blocks(sources):
        yield Block(columns, cdist(places, places[sources[columns]]), 1.0)


def _blocks(sources: Sources) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, len(sources), _BLOCK)]


def _checked(sources: Sources, vertex_count: int) -> Sources:
    """Compiled code would crash on an index out of range."""
    sources = np.array(sources, np.int64, ndmin=1)
    if not sources.size or sources.min() < 0 or sources.max() >= vertex_count:
        raise ShapeError(f"sources must be vertex indices from 0 to {vertex_count - 1}")
    return sources
