"""A surface with the samples, distances and eigenfunctions that matching it needs."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Complex, Float, Int

from geojax.geometry.differential import vertex_normals
from geojax.geometry.geodesics.distances import graph_distances
from geojax.geometry.geodesics.farthest_points import farthest_points
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.spectral.kernel_signatures import heat_weights
from geojax.geometry.spectral.laplacian import laplace_spectrum
from geojax.geometry.tangent_gradients import tangent_gradients
from geojax.mesh.orientation import wound_outwards
from geojax.mesh.records import Mesh

# These were chosen on the first 80 bodies of FAUST and the first 51 of SCAPE.
_BASIS_SIZE = 64  # the number of eigenfunctions, with the constant one
_SAMPLES = 256  # the number of samples from which distances are measured
_FINE_SAMPLES = 2000  # the number of vertices on which a dense map is refined
_HEAT_TIMES = (0.003, 0.1)  # the first and the last time of the heat kernel signature
_HEAT_CHANNELS = 6  # its number of times
_HEAT_WEIGHT = 0.25  # the weight of each channel of its logarithm
_MEAN_DISTANCE_WEIGHT = 3.0  # the weight of the logarithm of the mean geodesic distance

Indices = Int[np.ndarray, " _indices"]


class VertexPairs(NamedTuple):
    """Vertices of two surfaces that correspond: `first[i]` to `second[i]`."""

    first: Indices
    second: Indices

    def swapped(self) -> "VertexPairs":
        """Return the same pairs, with the second surface as the first."""
        return VertexPairs(self.second, self.first)

    def partners(self, vertices: Indices) -> Indices:
        """Return one partner for each of some first `vertices`, all of which must have one."""
        distinct, rows = np.unique(self.first, return_index=True)
        return self.second[rows[np.searchsorted(distinct, vertices)]]

    def joined(self, other: "VertexPairs") -> "VertexPairs":
        """Return these pairs followed by the `other` ones."""
        return VertexPairs(*map(np.concatenate, zip(self, other, strict=True)))


# No pairs at all, as when the user gives no landmarks.
NO_PAIRS = VertexPairs(np.zeros(0, np.int64), np.zeros(0, np.int64))


class SampledSurface(NamedTuple):
    """A centred surface of unit area, with what matching needs to know of it, in float32.

    Attributes:
        mesh: The surface, wound outwards.
        normals: The unit normal at each vertex.
        order: Vertices in farthest-point order, so that the first n are evenly spread for any n.
            Landmarks come first, and the tips of limbs soon after.
        distances: The geodesic distance of each vertex from each sample. The samples are the first
            vertices of `order`.
        areas: The area of each sample's Voronoi cell.
        gradients: At sample i, the gradient of the distance from sample j, as a complex number in
            a tangent frame that is right-handed with the normal.
        signatures: At each sample, numbers that bending does not change.
        basis: The lowest eigenfunctions of the Laplace-Beltrami operator, the constant one first.
    """

    mesh: Mesh
    normals: Float[np.ndarray, "_vertices 3"]
    order: Indices
    distances: Float[np.ndarray, "_vertices _samples"]
    areas: Float[np.ndarray, " _samples"]
    gradients: Complex[np.ndarray, "_samples _samples"]
    signatures: Float[np.ndarray, "_samples _channels"]
    basis: Float[np.ndarray, "_vertices _functions"]

    @classmethod
    def of(cls, given: Mesh, landmarks: Indices = NO_PAIRS.first) -> Self:
        """Prepare a connected mesh of some thousand vertices, whose numbering is kept."""
        centred = given.vertices - given.vertex_areas @ given.vertices / given.area
        vertices = centred / np.sqrt(given.area)
        mesh = Mesh(vertices, wound_outwards(vertices, given.faces), given.links)
        graph, normals = geodesic_graph(mesh), vertex_normals(vertices, mesh.faces)
        outermost = int(np.vecdot(vertices, vertices).argmax())
        first = landmarks.tolist() or [int(farthest_points(graph, [outermost], 2)[0][1])]
        order = farthest_points(graph, first, min(_FINE_SAMPLES, len(vertices)))[0]
        samples = order[:_SAMPLES]
        blocks = graph_distances(graph, samples)
        distances = np.hstack([(block.unit * block.distances).astype("f4") for block in blocks])

        along, across = tangent_gradients(mesh, normals, distances, samples)
        gradients = (along + 1j * across).astype(np.complex64)
        gradients /= np.abs(gradients).clip(min=1)
        np.fill_diagonal(gradients, 0)

        spectrum = laplace_spectrum(mesh, min(_BASIS_SIZE, len(vertices) - 2) - 1, rough=True)
        basis = np.column_stack([np.ones(len(vertices)), spectrum.functions]).astype("f4")
        weights = heat_weights(np.append(0, spectrum.values), _HEAT_TIMES, _HEAT_CHANNELS)
        signatures = np.column_stack(
            [
                _HEAT_WEIGHT * np.log(basis[samples] ** 2 @ weights),
                _MEAN_DISTANCE_WEIGHT * np.log(mesh.vertex_areas @ distances),
            ]
        )
        areas = np.bincount(distances.argmin(axis=1), mesh.vertex_areas, len(samples))
        normals, areas, signatures = (own.astype("f4") for own in (normals, areas, signatures))
        return cls(mesh, normals, order, distances, areas, gradients, signatures, basis)

    @property
    def samples(self) -> Indices:
        """The vertices from which the distances are measured."""
        return self.order[: self.distances.shape[1]]

    def cell_areas(self, count: int) -> Float[np.ndarray, " _count"]:
        """Return the area that is nearest to each of the first `count` samples."""
        nearest = self.distances[self.samples, :count].argmin(axis=1)
        return np.bincount(nearest, self.areas, count).astype("f4")

    def separations(self, some: Indices, others: Indices) -> Float[np.ndarray, " _pairs"]:
        """Return the geodesic distance from each of `some` vertices to its one of the `others`.

        It is the largest difference of their distances from a sample, which is a close lower bound.
        """
        return np.abs(self.distances[some] - self.distances[others]).max(axis=1)

    def mirrored(self) -> Self:
        """Return the mirror image of the surface, with the same numbering."""
        flip, mesh = np.array([-1, 1, 1], "f4"), self.mesh
        return self._replace(
            mesh=Mesh(mesh.vertices * flip, mesh.faces[:, ::-1], mesh.links),
            normals=self.normals * flip,
            gradients=self.gradients.conj(),
        )
