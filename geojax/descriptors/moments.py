"""Geodesic moments (Luciano 2018, section 2.3)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax._base.errors import ShapeError
from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.powers import add_powers
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.geometry.geodesics.distances import (
    DistanceBlock,
    biharmonic_distances,
    graph_distances,
    heat_distances,
)
from geojax.geometry.geodesics.graph import Graph, geodesic_graph
from geojax.geometry.geodesics.quadrature import (
    MOMENTS,
    SOURCES,
    Quadrature,
    moments_from_sums,
    quadrature,
)
from geojax.geometry.spectral.laplacian import laplace_spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions, SoupRule

Signatures = Float[np.ndarray, "_points _moments"]
Shares = Float[np.ndarray, " _points"]


@dataclass(frozen=True)
class GeodesicMoments(Settings):
    """The settings of the geodesic moments. `compose` takes this as a descriptor.

    Attributes:
        moments: p, the number of orders. The descriptor is p × p.
        sources: The number of well-spread vertices from which distances are computed, or `all`.
        distance: `graph` for shortest paths, `heat` for the heat method, or `biharmonic`.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow space.
        keep_size: Whether lengths stay in millimetres. Otherwise the shape is scaled to unit area.
        literal: Whether to take the thesis's S = MᵀM, which depends on the number of vertices.

    Example:
        >>> import geojax, trimesh
        >>> mesh = geojax.load(trimesh.creation.capsule())
        >>> geojax.moment_descriptor(mesh, geojax.GeodesicMoments(moments=5)).shape
        (5, 5)
    """

    name: ClassVar[str] = "geodesic-moments"
    version: ClassVar[int] = 1

    moments: Annotated[int, Field(ge=2, le=64)] = MOMENTS
    sources: Annotated[int, Field(ge=8)] | Literal["all"] = SOURCES
    distance: Literal["graph", "heat", "biharmonic"] = "graph"
    soups: SoupRule = "collection"
    keep_size: bool = False
    literal: bool = False

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is repaired before it is described."""
        return RepairOptions(refine=not self.literal, soups=self.soups)

    def overridden(self) -> Mapping[str, str]:
        """Return the settings that have no effect, each with the setting that disables it."""
        names = ["sources", "soups"] if self.distance == "biharmonic" else []
        unused = dict.fromkeys(names, "distance=biharmonic")
        return unused | ({"keep_size": "literal=true"} if self.literal else {})

    @property
    def readout(self) -> Readout:
        """The readout that flattens the p × p descriptor into a shape's row.

        Under the biharmonic distance, the descriptor is computed from the cached spectrum.
        """
        if self.distance == "biharmonic":
            return Readout((SampledSpectrum(),), partial(_biharmonic_row, self))
        return Readout((self,), lambda arrays: arrays["scatter"].ravel())

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"scatter": moment_descriptor(mesh, self)}


_DEFAULTS = GeodesicMoments()


def moment_signatures(
    mesh: Mesh, settings: GeodesicMoments = _DEFAULTS
) -> Float[np.ndarray, "vertices moments"]:
    """Return the geodesic moments at each vertex: M[j, k−1] = μ_k(j) = k Σ_i d_ij^(k−1) a_i.

    Distances are computed only from a few sources. They give the exact sum at each source, and an
    estimate by quadrature at every vertex. In each source's Voronoi cell, the estimates are scaled
    to agree with the exact value at that source, which cancels their leading error. With every
    vertex as a source, the result is the sum above.

    Args:
        mesh: A repaired surface, as `load` gives it.
        settings: The number of moments, the distance and the sources.

    Returns:
        A row for each of `mesh.vertices`, at unit area unless the size is kept.

    Example:
        >>> import geojax, trimesh
        >>> signatures = geojax.moment_signatures(geojax.load(trimesh.creation.icosphere()))
        >>> signatures.shape[1], round(float(signatures[0, 0]), 6)  # μ_1 is the area
        (20, 1.0)
    """
    return _restore_size(
        unit_area_signatures(mesh, geodesic_graph(mesh), settings), mesh.area, settings
    )


def unit_area_signatures(mesh: Mesh, graph: Graph, settings: GeodesicMoments) -> Signatures:
    """Return the `moment_signatures` of a `mesh` at unit area, given its geodesic `graph`."""
    rule = quadrature(mesh, graph, None if settings.sources == "all" else settings.sources)
    if settings.distance == "graph":
        blocks = graph_distances(graph, rule.sources)
    elif settings.distance == "heat":
        blocks = heat_distances(mesh, rule.sources)
    else:
        blocks = biharmonic_distances(laplace_spectrum(mesh), rule.sources)
    return _integrate(blocks, mesh.vertex_areas / mesh.area, rule, settings.moments)


def moment_descriptor(
    mesh: Mesh, settings: GeodesicMoments = _DEFAULTS
) -> Float[np.ndarray, "moments moments"]:
    """Return the descriptor S = Mᵀ diag(a) M, with M the signatures and a the vertex areas.

    Args:
        mesh: A repaired surface, as `load` gives it.
        settings: The number of moments, the distance and the sources.

    Returns:
        The symmetric p × p matrix. Its entries span many orders of magnitude: see `Whitening`.

    Example:
        >>> import geojax, trimesh
        >>> sphere = geojax.moment_descriptor(geojax.load(trimesh.creation.icosphere()))
        >>> print(f"{sphere[0, 1] / 2:.2f}")  # the mean distance, which is √π / 4
        0.45
    """
    signatures = unit_area_signatures(mesh, geodesic_graph(mesh), settings)
    return _scatter_matrix(signatures, mesh.vertex_areas / mesh.area, mesh.area, settings)


def length_error(first: Float[np.ndarray, "..."], second: Float[np.ndarray, "..."]) -> float:
    """Return the largest relative change of a length between two moment descriptors.

    S_kl is a length to the power k + l − 2, so the ratio of two entries is compared by that root.

    Args:
        first: A descriptor, as a p × p matrix or as one row.
        second: The one to compare it with.

    Returns:
        A fraction: 0.01 is a change of 1%.

    Example:
        >>> import geojax, numpy as np
        >>> first, second = np.array([[1, 2.2], [2.2, 4.84]]), np.array([[1, 2.0], [2, 4]])
        >>> round(geojax.length_error(first, second), 3)
        0.1
    """
    powers = np.arange(round(np.sqrt(first.size)))
    roots = 1 / np.maximum(powers[:, None] + powers, 1).ravel()
    return float(np.abs((first.ravel() / second.ravel()) ** roots - 1).max())


def _biharmonic_row(settings: GeodesicMoments, arrays: Arrays) -> Float[np.ndarray, " entries"]:
    """Return the flattened descriptor under the biharmonic distance, from a cached spectrum.

    Every point at which the spectrum is sampled serves as a source.
    """
    spectrum = spectrum_in(arrays)
    points = np.arange(len(spectrum.weights))
    blocks = biharmonic_distances(spectrum, points)
    rule = Quadrature(points, spectrum.weights, points)
    signatures = _integrate(blocks, spectrum.weights, rule, settings.moments)
    return _scatter_matrix(signatures, spectrum.weights, float(arrays["area"]), settings).ravel()


def _integrate(
    blocks: Iterable[DistanceBlock], shares: Shares, rule: Quadrature, count: int
) -> Signatures:
    """Return the first `count` moments at every vertex, from `blocks` of distances to the sources.

    The `shares` are the vertices' fractions of the area. `moment_signatures` explains the method.
    """
    at_vertices = np.zeros((len(shares), count))
    sums = [
        add_powers(block.distances, block.unit, shares, rule.weights[block.columns], at_vertices)
        for block in blocks
    ]
    with np.errstate(all="ignore"):  # the range is checked where the moments are used
        return moments_from_sums(np.concatenate(sums), at_vertices, rule.sources, rule.cells)


def _restore_size(signatures: Signatures, area: float, settings: GeodesicMoments) -> Signatures:
    """Scale unit-area `signatures` back to the true `area`, if the `settings` keep the size."""
    if not (settings.keep_size or settings.literal):
        return signatures
    return signatures * area ** (np.arange(2, settings.moments + 2) / 2)


def _scatter_matrix(
    signatures: Signatures, shares: Shares, area: float, settings: GeodesicMoments
) -> Float[np.ndarray, "moments moments"]:
    """Return the matrix S = Mᵀ diag(a) M for the unit-area `signatures` M.

    The `shares` are the points' fractions of the `area`. With `literal`, S is MᵀM instead.
    """
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        signatures = _restore_size(signatures, area, settings)
        if not settings.literal:
            signatures = signatures * np.sqrt(shares * (area if settings.keep_size else 1))[:, None]
        return check_range(signatures.T @ signatures)


def check_range(moments: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Return the `moments` unchanged, or raise `ShapeError` if one overflowed or underflowed."""
    if not np.all(np.isfinite(moments) & (moments >= np.finfo(float).tiny)):
        raise ShapeError("has moments past the range of float64: rescale it, or use fewer moments")
    return moments
