"""The shapes of a result as points in the plane, by t-SNE."""

from string import digits
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from geojax._base.errors import UsageError
from geojax.evaluation.results import Classification, Retrieval
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranking import distance_rows, one_vector_each
from geojax.retrieval.clusters import Clustering

MOST_POINTS = 5000

_DIMENSIONS = 50
_FEWEST_FOR_TSNE = 10
_NEIGHBOURS, _NEAR = 4, 0.03  # and as a share of the map's width


class ShapeMap(NamedTuple):
    """`points` lie in the unit square. A larger collection is shown by a sample."""

    names: list[str]
    groups: list[str]
    points: Float[np.ndarray, "_shapes 2"]

    @property
    def distinct_groups(self) -> list[str]:
        """In order, with cluster 9 before cluster 10."""
        return sorted(set(self.groups), key=lambda name: (name.rstrip(digits), len(name), name))


def shape_map(result: Classification | Retrieval | Clustering) -> ShapeMap:
    """Lay the shapes of a `result` out in the plane, by t-SNE."""
    if isinstance(result, Clustering):
        groups = (f"cluster {number + 1}" for number in result.assignments)
        shapes, vectors = list(zip(result.paths, groups, strict=True)), result.vectors
    elif isinstance(result, Classification):
        shapes = [(p.path, p.label) for p in result.predictions if p.repeat == 1]
        vectors = result.embed()
    elif result.distances.vectors is not None:
        shapes = [(member.shape, str(member.label)) for member in result.distances.gallery.members]
        vectors = result.distances.vectors
    else:
        raise UsageError("a map needs vectors, and a file of distances has none")
    shown = np.sort(np.random.default_rng(0).permutation(len(shapes))[:MOST_POINTS])
    names, labels = ([shapes[row][column] for row in shown] for column in range(2))
    return ShapeMap(names, labels, _layout(one_vector_each(vectors[shown])))


def place_all(vectors: Rows) -> Float[np.ndarray, "shapes 2"]:
    """A point for each of the `vectors`. Past a sample, each goes among its nearest in that."""
    sample = np.random.default_rng(0).permutation(len(vectors))[:MOST_POINTS]
    points = np.empty((len(vectors), 2))
    points[sample] = _layout(vectors[sample])
    rest = np.setdiff1d(np.arange(len(vectors)), sample)
    for row, distances in zip(
        rest, distance_rows(vectors[rest], vectors[sample], "euclidean"), strict=True
    ):
        first, *others = points[
            sample[np.argpartition(distances, range(_NEIGHBOURS))[:_NEIGHBOURS]]
        ]
        # A neighbour in another cluster must not pull it into the space between.
        steps = np.array(others) - first
        points[row] = first + steps[np.linalg.norm(steps, axis=1) < _NEAR].sum(axis=0) / _NEIGHBOURS
    return points


def _layout(vectors: Rows) -> Float[np.ndarray, "shapes 2"]:
    if not np.ptp(vectors, axis=0).any():
        return np.full((len(vectors), 2), 0.5)
    points = PCA(min(_DIMENSIONS, *vectors.shape), random_state=0).fit_transform(vectors)
    points = np.pad(points, [(0, 0), (0, 1)])
    if len(points) >= _FEWEST_FOR_TSNE:
        perplexity = min(30, (len(points) - 1) / 3)
        points = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points)
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    return 0.5 + (points[:, :2] - (low + high) / 2) / (high - low).max()
