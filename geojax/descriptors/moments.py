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
    Block,
    biharmonic_distances,
    graph_distances,
    heat_distances,
)
from geojax.geometry.geodesics.graph import Graph, geodesic_graph
from geojax.geometry.geodesics.quadrature import Quadrature, quadrature
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions, SoupRule

Signatures = Float[np.ndarray, "_points _moments"]
Shares = Float[np.ndarray, " _points"]


@dataclass(frozen=True)
class GeodesicMoments(Settings):
    """The settings of the geodesic moments. `compose` takes this as a descriptor.

    Attributes:
        moments: p, the number of orders. The descriptor is p × p.
        sources: How many well-spread vertices distances are taken from, or `all`.
        distance: `graph` for shortest paths, `heat` for the heat method, or `biharmonic`.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow space.
        keep_size: Whether lengths are in millimetres, and not at unit area.
        literal: Whether it is the thesis's own sum, which depends on the number of vertices.

    Example:
        >>> import geojax, trimesh
        >>> mesh = geojax.load(trimesh.creation.capsule())
        >>> geojax.moment_descriptor(mesh, geojax.GeodesicMoments(moments=5)).shape
        (5, 5)
    """

    name: ClassVar[str] = "geodesic-moments"
    version: ClassVar[int] = 1

    moments: Annotated[int, Field(ge=2, le=64)] = 20
    sources: Annotated[int, Field(ge=8)] | Literal["all"] = 128
    distance: Literal["graph", "heat", "biharmonic"] = "graph"
    soups: SoupRule = "collection"
    keep_size: bool = False
    literal: bool = False

    @property
    def repair_options(self) -> RepairOptions:
        return RepairOptions(refine=not self.literal, soups=self.soups)

    def overridden(self) -> Mapping[str, str]:
        names = {"graph": [], "heat": [], "biharmonic": ["sources", "soups"]}[self.distance]
        found = dict.fromkeys(names, f"distance={self.distance}")
        return found | ({"keep_size": "literal=true"} if self.literal else {})

    @property
    def readout(self) -> Readout:
        """A shape's row is its p² entries. Biharmonic ones come from the cached spectrum."""
        if self.distance == "biharmonic":
            return Readout((SampledSpectrum(),), partial(_biharmonic_row, self))
        return Readout((self,), lambda arrays: arrays["scatter"].ravel())

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"scatter": moment_descriptor(mesh, self)}


_DEFAULTS = GeodesicMoments()


def moment_signatures(
    mesh: Mesh, settings: GeodesicMoments = _DEFAULTS
) -> Float[np.ndarray, "vertices moments"]:
    """The geodesic moments at each vertex: M[j, k−1] = μ_k(j) = k Σ_i d_ij^(k−1) a_i.

    Distances from the sources give μ in two ways: in full at the sources, and by quadrature at
    every vertex. The second is scaled to meet the first within each source's cell, which cancels
    the leading error of both. With every vertex as a source, this is the sum above.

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
    return _in_units(unit_signatures(mesh, geodesic_graph(mesh), settings), mesh.area, settings)


def unit_signatures(mesh: Mesh, graph: Graph, settings: GeodesicMoments) -> Signatures:
    """`moment_signatures` of a `mesh` at unit area, on its geodesic `graph`."""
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
    """The geodesic moment descriptor S = Mᵀ diag(a) M, with M the signatures and a the areas.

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
    signatures = unit_signatures(mesh, geodesic_graph(mesh), settings)
    return _scatter(signatures, mesh.vertex_areas / mesh.area, mesh.area, settings)


def biharmonic_descriptor(
    spectrum: Spectrum, area: float, settings: GeodesicMoments
) -> Float[np.ndarray, "moments moments"]:
    """S of the biharmonic distance from a spectrum alone, with each of its points as a source."""
    points = np.arange(len(spectrum.weights))
    blocks = biharmonic_distances(spectrum, points)
    rule = Quadrature(points, spectrum.weights, points)
    signatures = _integrate(blocks, spectrum.weights, rule, settings.moments)
    return _scatter(signatures, spectrum.weights, area, settings)


def length_error(first: Float[np.ndarray, "..."], second: Float[np.ndarray, "..."]) -> float:
    """How far two moment descriptors are apart, as the largest relative change of a length in them.

    S_kl is a length to the power k + l − 2, so that root of each ratio is taken.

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
    return biharmonic_descriptor(spectrum_in(arrays), float(arrays["area"]), settings).ravel()


def _integrate(blocks: Iterable[Block], shares: Shares, rule: Quadrature, count: int) -> Signatures:
    at_vertices = np.zeros((len(shares), count))
    at_sources = np.concatenate(
        [
            add_powers(
                block.distances, block.unit, shares, rule.weights[block.columns], at_vertices
            )
            for block in blocks
        ]
    )
    with np.errstate(all="ignore"):  # the range is checked where the moments are used
        scales = np.arange(1, at_sources.shape[1] + 1) * at_sources / at_vertices[rule.sources]
        signatures = scales[rule.cells]
        return np.multiply(signatures, at_vertices, out=signatures)


def _in_units(signatures: Signatures, area: float, settings: GeodesicMoments) -> Signatures:
    if not (settings.keep_size or settings.literal):
        return signatures
    return signatures * area ** (np.arange(2, settings.moments + 2) / 2)


def _scatter(
    signatures: Signatures, shares: Shares, area: float, settings: GeodesicMoments
) -> Float[np.ndarray, "moments moments"]:
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        signatures = _in_units(signatures, area, settings)
        if not settings.literal:
            signatures = signatures * np.sqrt(shares * (area if settings.keep_size else 1))[:, None]
        return within_range(signatures.T @ signatures)


def within_range(moments: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """The `moments` themselves. A `ShapeError` says if one has overflowed or underflowed."""
    if not np.all(np.isfinite(moments) & (moments >= np.finfo(float).tiny)):
        raise ShapeError("has moments past the range of float64: rescale it, or use fewer moments")
    return moments
