"""Cluster a method's vectors by k-means, with the number of clusters given or chosen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score

from geojax._base.errors import UsageError
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, Failure
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranking import Vectors, one_vector_each

# The silhouette is computed on at most this many shapes, since its cost is quadratic.
_SILHOUETTE_SAMPLE = 2000
# How many numbers of clusters the coarse search tries. The fine search tries half as many.
_COUNTS_TRIED = 16
# The most clusters that are chosen automatically. These three bound the cost, and are not tuned.
_MAX_CLUSTERS = 200


class Cluster(NamedTuple):
    """One cluster. Its `paths` are ordered from the centre outwards."""

    paths: tuple[str, ...]

    @property
    def representative(self) -> str:
        """The shape that is nearest to the centre."""
        return self.paths[0]


@dataclass(frozen=True, eq=False)
class Clustering:
    """The result of `cluster`.

    Attributes:
        clusters: The clusters from the largest down, each with `paths` and a `representative`.
        paths: The shapes that could be described.
        assignments: Each shape's cluster, as an index into `clusters`.
        vectors: Each shape's vector.
        silhouette: How well the clusters are separated, from −1 to 1.
        ari: The adjusted Rand index against the labels, if there are some.
        nmi: The normalised mutual information with them.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
        up: The shapes' up axis, if they have one.
    """

    clusters: tuple[Cluster, ...]
    paths: tuple[str, ...]
    assignments: tuple[int, ...]
    vectors: Rows
    silhouette: float | None
    ari: float | None
    nmi: float | None
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    up: Axis | None = None

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax cluster --json` prints."""
        return {
            "clusters": [
                {"representative": c.representative, "paths": c.paths} for c in self.clusters
            ],
            "silhouette": self.silhouette,
            "ari": self.ari,
            "nmi": self.nmi,
            "failures": [failure.as_json() for failure in self.failures],
        }


def find_clusters(
    collection: Collection, found: Descriptors[Vectors], count: int | None, seed: int
) -> Clustering:
    """Group the vectors that were `found` for a `collection` into `count` clusters by k-means.

    If `count` is None, it is chosen by the silhouette.
    """
    vectors = one_vector_each(found.descriptors)
    distinct = len(np.unique(vectors, axis=0))
    if count is not None and count > distinct:
        raise UsageError(f"{distinct:,} distinct shapes cannot make {count:,} clusters")
    sample = np.random.default_rng(seed).permutation(len(vectors))[:_SILHOUETTE_SAMPLE]
    kmeans = KMeans(count or _best_count(vectors[sample], seed), n_init=10, random_state=seed)
    kmeans.fit(vectors)
    assigned = np.argsort(np.argsort(-np.bincount(kmeans.labels_), kind="stable"))[kmeans.labels_]
    outwards = np.argsort(np.linalg.norm(vectors - kmeans.cluster_centers_[kmeans.labels_], axis=1))
    clusters = tuple(
        Cluster(tuple(found.paths[row] for row in outwards[assigned[outwards] == number]))
        for number in np.unique(assigned)
    )
    labels = {row: collection.members[index].label for row, index in enumerate(found.indices)}
    labels = {row: label for row, label in labels.items() if label is not None}
    ari, nmi = (
        float(measure(list(labels.values()), assigned[list(labels)]))
        if len(set(labels.values())) > 1
        else None
        for measure in (adjusted_rand_score, normalized_mutual_info_score)
    )
    return Clustering(
        clusters,
        found.paths,
        tuple(assigned.tolist()),
        vectors,
        _silhouette(vectors[sample], assigned[sample]),
        ari,
        nmi,
        found.notes,
        found.failures,
    )


def _best_count(vectors: Rows, seed: int) -> int:
    """Return the number of clusters, from 2 to 3√n, that has the highest silhouette.

    It tries counts in geometric steps, and then finer steps within 20% of the best.
    """
    distinct = len(np.unique(vectors, axis=0))
    max_count = min(round(3 * distinct**0.5), distinct - 1, _MAX_CLUSTERS)
    if max_count < 2:
        return distinct
    scores: dict[int, float] = {}
    counts = np.geomspace(2, max_count, _COUNTS_TRIED)
    for _ in range(2):
        for count in sorted(set(counts.round().astype(int).tolist()) - scores.keys()):
            assigned = KMeans(count, n_init=3, random_state=seed).fit_predict(vectors)
            scores[count] = _silhouette(vectors, assigned) or 0
        best = max(scores, key=scores.__getitem__)
        counts = np.geomspace(best / 1.2, best * 1.2, _COUNTS_TRIED // 2).clip(2, max_count)
    return best


def _silhouette(vectors: Rows, assigned: np.ndarray) -> float | None:
    """Return the mean silhouette of the `assigned` clusters, or None where it is not defined."""
    return (
        float(silhouette_score(vectors, assigned))
        if 1 < len(set(assigned)) < len(assigned)
        else None
    )
