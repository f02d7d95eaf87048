"""Geodesic distances from many sources, a block at a time so that memory stays bounded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real
from scipy.spatial.distance import cdist

from geojax._base.errors import ShapeError
from geojax.geometry.geodesics.farthest_points import sweep_orders
from geojax.geometry.geodesics.graph import UNREACHED, Graph, geodesic_graph
from geojax.geometry.geodesics.relaxation import relax
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.topology import vertex_components

# The cause of failure for a shape on which some vertex has no finite distance.
NOT_REACHED = "is in several pieces, or a path on it is over 500 times its width"

# The number of sources that are measured together. It fills the SIMD lanes, and takes 512 MB at a
# million vertices.
_SOURCES_PER_BLOCK = 128
# The number of far-apart vertices from which the sweeps are ordered. It affects only the speed.
_SWEEP_ORIGINS = 3

Sources = Int[np.ndarray, " _sources"]


class DistanceBlock(NamedTuple):
    """The distances from a run of sources to every vertex.

    Attributes:
        columns: Which of the sources these are.
        distances: A row for each vertex and a column for each source, in multiples of `unit`.
        unit: The factor that gives distances on the surface scaled to unit area.
    """

    columns: slice
    distances: Real[np.ndarray, "_vertices _block"]
    unit: float


def geodesic_distances(mesh: Mesh, sources: Sources) -> Float[np.ndarray, "sources vertices"]:
    """Compute the distances along the surface from each source to every vertex.

    They are shortest paths in a graph of the mesh's edges, its links, and straight lines across
    unfolded triangles, so they are a little above the exact geodesics.

    Args:
        mesh: A connected mesh, as `geojax.load` returns.
        sources: Indices into `mesh.vertices`, whose order is not the file's.

    Returns:
        An array of shape `(sources, vertices)`, in the mesh's units.

    Raises:
        ShapeError: A source is out of range, or the mesh is not connected.

    Example:
        >>> import geojax, numpy as np, trimesh
        >>> sphere = geojax.load(trimesh.creation.icosphere(3))
        >>> distances = geojax.geodesic_distances(sphere, np.array([0]))
        >>> round(float(distances.max()), 1)  # half a great circle
        3.1
    """
    blocks = graph_distances(geodesic_graph(mesh), check_sources(sources, len(mesh.vertices)))
    return np.concatenate([block.unit * block.distances.T for block in blocks]) * np.sqrt(mesh.area)


def graph_distances(graph: Graph, sources: Sources) -> Iterator[DistanceBlock]:
    """Yield the exact shortest paths in the graph from the `sources`, a block at a time."""
    orders = sweep_orders(graph, _SWEEP_ORIGINS)
    for columns in _block_slices(sources):
        distances = relax(*graph.arrays, sources[columns], orders)
        if distances.max() >= UNREACHED:
            raise ShapeError(NOT_REACHED)
        yield DistanceBlock(columns, distances, graph.unit)


def heat_distances(mesh: Mesh, sources: Sources) -> Iterator[DistanceBlock]:
    """Yield distances by the heat method (Crane et al. 2013), a block of `sources` at a time."""
    import potpourri3d

    # Heat cannot cross a link, and potpourri3d would return finite nonsense.
    if count := vertex_components(len(mesh.vertices), mesh.faces).max():
        raise ShapeError(f"is in {count + 1} pieces, which heat cannot cross: use distance=graph")
    vertices = (mesh.vertices - mesh.vertices[0]) / np.sqrt(mesh.area)
    solver = potpourri3d.MeshHeatMethodDistanceSolver(vertices, np.array(mesh.faces))
    for columns in _block_slices(check_sources(sources, len(vertices))):
        distances = np.empty((len(vertices), len(sources[columns])), np.float32)
        for column, source in enumerate(sources[columns]):
            distances[:, column] = solver.compute_distance(source).clip(min=0)
        yield DistanceBlock(columns, distances, 1.0)


def biharmonic_distances(spectrum: Spectrum, sources: Sources) -> Iterator[DistanceBlock]:
    """Yield biharmonic distances (Lipman et al. 2010), a block of `sources` at a time.

    With the eigenpairs of the spectrum, d(x, y)² = Σ (φ_i(x) − φ_i(y))² / λ_i².
    """
    embedding = spectrum.functions / spectrum.values
    for columns in _block_slices(sources):
        yield DistanceBlock(columns, cdist(embedding, embedding[sources[columns]]), 1.0)


def _block_slices(sources: Sources) -> list[slice]:
    """Return the slices that split the `sources` into blocks."""
    return [slice(n, n + _SOURCES_PER_BLOCK) for n in range(0, len(sources), _SOURCES_PER_BLOCK)]


def check_sources(sources: Sources, vertex_count: int) -> Sources:
    """Return the `sources` as an array of vertex indices, or raise if any is out of range.

    Compiled code would crash on such an index.
    """
    sources = np.array(sources, np.int64, ndmin=1)
    if not sources.size or sources.min() < 0 or sources.max() >= vertex_count:
        raise ShapeError(f"sources must be vertex indices from 0 to {vertex_count - 1}")
    return sources
