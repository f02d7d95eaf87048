"""Maps that lay shapes out as points in the plane, by t-SNE."""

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

# The largest number of shapes that t-SNE lays out, which bounds its running time.
MAX_POINTS = 5000

# PCA reduces the vectors to this many dimensions first, as is usual before t-SNE.
_DIMENSIONS = 50
# Fewer shapes than this are laid out by PCA alone.
_MIN_FOR_TSNE = 10
# A shape outside the sample is placed among this many of its nearest neighbours in the sample.
_NEIGHBOURS = 4
# A neighbour counts only if it lies within this fraction of the map's width of the nearest one.
# Both this and `_NEIGHBOURS` were set by judgement, not tuned.
_MAX_SPREAD = 0.03


class ShapeMap(NamedTuple):
    """A map of shapes in the plane.

    Attributes:
        names: The shapes. Of a collection with over `MAX_POINTS`, they are a random sample.
        groups: The class or the cluster of each shape.
        points: The position of each shape in the unit square.
    """

    names: list[str]
    groups: list[str]
    points: Float[np.ndarray, "_shapes 2"]

    @property
    def distinct_groups(self) -> list[str]:
        """The names of the groups, sorted so that `cluster 9` comes before `cluster 10`."""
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
    shown = np.sort(np.random.default_rng(0).permutation(len(shapes))[:MAX_POINTS])
    names, labels = ([shapes[row][column] for row in shown] for column in range(2))
    return ShapeMap(names, labels, _layout(one_vector_each(vectors[shown])))


def place_all(vectors: Rows) -> Float[np.ndarray, "shapes 2"]:
    """Return a point in the unit square for each of the `vectors`, however many there are.

    t-SNE lays out a random sample. Each other vector is placed among its nearest neighbours in it.
    """
    sample = np.random.default_rng(0).permutation(len(vectors))[:MAX_POINTS]
    points = np.empty((len(vectors), 2))
    points[sample] = _layout(vectors[sample])
    rest = np.setdiff1d(np.arange(len(vectors)), sample)
    to_sample = distance_rows(vectors[rest], vectors[sample], "euclidean")
    for row, distances in zip(rest, to_sample, strict=True):
        nearest = points[sample[np.argpartition(distances, range(_NEIGHBOURS))[:_NEIGHBOURS]]]
        # A neighbour in another cluster is ignored, or it would pull the point between the two.
        steps = nearest[1:] - nearest[0]
        is_near = np.linalg.norm(steps, axis=1) < _MAX_SPREAD
        points[row] = nearest[0] + steps[is_near].sum(axis=0) / _NEIGHBOURS
    return points


def _layout(vectors: Rows) -> Float[np.ndarray, "shapes 2"]:
    """Lay the `vectors` out in the unit square, by PCA and then t-SNE."""
    if not np.ptp(vectors, axis=0).any():
        return np.full((len(vectors), 2), 0.5)
    points = PCA(min(_DIMENSIONS, *vectors.shape), random_state=0).fit_transform(vectors)
    points = np.pad(points, [(0, 0), (0, 1)])
    if len(points) >= _MIN_FOR_TSNE:
        perplexity = min(30, (len(points) - 1) / 3)
        points = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points)
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    return 0.5 + (points[:, :2] - (low + high) / 2) / (high - low).max()
