"""Points with normals that are spread over a surface, and the search for the nearest of them."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax.geometry.differential import normalised, vertex_normals
from geojax.geometry.pose import centre_and_radius
from geojax.geometry.registration.procrustes import principal_axes
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.orientation import wound_outwards
from geojax.mesh.records import Mesh, Points, surface_samples

# These were chosen on the mouse skulls that are meant for tuning.
SAMPLES = 40_000  # the number of points on each surface
# The weight of normals beside positions in a search. It keeps the two sides of a thin bone apart.
_NORMAL_WEIGHT = 0.06
# A search may return a point that is farther than the nearest by this share, which is much faster.
_SEARCH_SLACK = 0.5


class OrientedPoints(NamedTuple):
    """Some `points` on a surface, with their unit `normals`.

    Samples are in random order, so that the first n are a sample too.
    """

    points: Float[np.ndarray, "... 3"]
    normals: Float[np.ndarray, "... 3"]

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        """Sample a `mesh` uniformly by area. The normals point outwards."""
        faces = wound_outwards(mesh.vertices, mesh.faces)
        points, holders = surface_samples(mesh.vertices, faces, SAMPLES)
        normals = vertex_normals(mesh.vertices, faces)[faces[holders]].sum(axis=1)
        return cls(points, normalised(normals))

    def select(self, rows: np.ndarray | slice) -> "OrientedPoints":
        """Return the points in these `rows`."""
        return OrientedPoints(self.points[rows], self.normals[rows])

    def moved(self, transform: Similarity) -> "OrientedPoints":
        """Return the points after a `transform`, which may be a reflection."""
        return OrientedPoints(transform(self.points), transform.rotate(self.normals))

    @property
    def keys(self) -> Float[np.ndarray, "... 6"]:
        """The coordinates in which the nearest points are sought."""
        return np.concatenate([self.points, _NORMAL_WEIGHT * self.normals], axis=-1)


class PointSearch:
    """A search among oriented `samples`, for the one that is near a point and faces its way."""

    def __init__(self, samples: OrientedPoints) -> None:
        self.samples, self._tree = samples, KDTree(samples.keys, balanced_tree=False)

    def nearest(self, queries: OrientedPoints) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's distance to its sample, with normals counted, and that one's row."""
        return self._tree.query(queries.keys, eps=_SEARCH_SLACK)


def standard_pose(mesh: Mesh, samples: Points) -> Similarity:
    """Return the transform that centres a `mesh`, gives it radius 1, and turns it to its axes."""
    centre, radius = centre_and_radius(mesh)
    linear = principal_axes(samples - centre) / radius
    return Similarity(linear, -centre @ linear)
