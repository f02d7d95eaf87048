"""The standard measure of a point map: its geodesic error, with its curve (Kim et al. 2011)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError
from geojax.geometry.geodesics.distances import graph_distances
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.loading import Shape, load

# The errors at which the curve is given: from 0 to 25, as is usual.
THRESHOLDS = np.linspace(0, 25, 101)
# The most distances that are computed, which is about ten seconds' work. On a mesh that would need
# more, a random sample of the points is measured.
_MAX_DISTANCES = 2**29


@dataclass(frozen=True, eq=False, repr=False)
class GeodesicErrors:
    """How far a point map is from the truth.

    Attributes:
        errors: For each point that was measured, the geodesic distance from where it was mapped to
            where it belongs, times 100, on the second surface at unit area.
        points: The number of points whose truth is known. If it is more than were measured, those
            are a random sample.
    """

    errors: Float[np.ndarray, " _measured"]
    points: int

    def __repr__(self) -> str:
        sample = f" of {self.points:,}" if len(self.errors) < self.points else ""
        return f"<mean geodesic error {self.mean:.2f} at {len(self.errors):,}{sample} points>"

    @property
    def mean(self) -> float:
        """The mean of the errors, which is the figure that papers give."""
        return float(self.errors.mean())

    @property
    def curve(self) -> Float[np.ndarray, "_thresholds 2"]:
        """Rows of an error from 0 to 25, and the share of the points that are within it."""
        counts = np.searchsorted(np.sort(self.errors), THRESHOLDS, "right")
        return np.column_stack([THRESHOLDS, counts / len(self.errors)])

    def as_json(self) -> dict[str, Any]:
        """Return the `error` in what `geojax match --json` prints."""
        counts = {"points": self.points, "measured": len(self.errors)}
        return {"mean": self.mean, **counts, "curve": self.curve.tolist()}


def geodesic_error(shape: Shape, mapped: Any, truth: Any) -> GeodesicErrors:
    """Measure a point map against the truth, by the protocol of Kim et al. (2011).

    Args:
        shape: The shape that the map goes to.
        mapped: For each of some points, the vertex of `shape` that the map gives it. Vertices are
            numbered from 0, in the file's own order.
        truth: For each of the same points, its true vertex.

    Returns:
        The errors, with their `mean` and their `curve`.

    Example:
        >>> import geojax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> opposite = int((sphere.vertices @ sphere.vertices[0]).argmin())
        >>> geojax.geodesic_error(sphere, [0, 0], [0, opposite]).errors.round().tolist()
        [0.0, 89.0]
    """
    mesh, ends = load(shape), [np.asarray(mapped), np.asarray(truth)]
    if ends[0].ndim != 1 or ends[0].shape != ends[1].shape or not ends[0].size:
        raise DataError("the map and the truth must each have one vertex for each point")
    vertices = mesh.vertex_map if isinstance(mesh, LoadedMesh) else np.arange(len(mesh.vertices))
    if not all(np.isin(own, np.flatnonzero(vertices >= 0)).all() for own in ends):
        raise DataError(f"a vertex is not on the surface, or not from 0 to {len(vertices) - 1:,}")
    starts, stops = vertices[np.array(ends, np.int64)]
    if len(np.unique(starts)) > (limit := _MAX_DISTANCES // len(mesh.vertices)):
        sample = np.sort(np.random.default_rng(0).permutation(len(starts))[:limit])
        starts, stops = starts[sample], stops[sample]
    sources, columns = np.unique(starts, return_inverse=True)
    errors = np.zeros(len(starts))
    for block in graph_distances(geodesic_graph(mesh), sources):
        rows = np.flatnonzero((columns >= block.columns.start) & (columns < block.columns.stop))
        errors[rows] = (
            block.unit * block.distances[stops[rows], columns[rows] - block.columns.start]
        )
    return GeodesicErrors(100 * errors, len(ends[0]))
