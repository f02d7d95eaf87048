"""k-means on a method's vectors, with the number of clusters given or chosen by silhouette."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score

from geojax._base.errors import UsageError
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, Failure
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranking import Vectors, one_vector_each

_SAMPLE = 2000
_COUNTS_TRIED = 16
_MOST_CHOSEN = 200


class Cluster(NamedTuple):
    """`paths` go from the centre outwards, so the first is the representative."""

    paths: tuple[str, ...]

    @property
    def representative(self) -> str:
        """The shape that is nearest to the centre."""
        return self.paths[0]


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `cluster` gives.

    Attributes:
        clusters: From the largest down, each with its `paths` and its `representative`.
        paths: The shapes that could be described.
        assignments: Each one's cluster, by its place in `clusters`.
        vectors: Each one's vector.
        silhouette: How well the clusters are separated, from −1 to 1.
        ari: The adjusted Rand index against the labels, if there are some.
        nmi: The normalised mutual information with them.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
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

    def as_json(self) -> dict[str, Any]:
        """The document that `geojax cluster --json` prints."""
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
    """Sort the vectors that were `found` of a `collection` into `count` clusters: see `cluster`."""
    vectors = one_vector_each(found.descriptors)
    distinct = len(np.unique(vectors, axis=0))
    if count is not None and count > distinct:
        raise UsageError(f"{distinct:,} distinct shapes cannot make {count:,} clusters")
    sample = np.random.default_rng(seed).permutation(len(vectors))[:_SAMPLE]
    means = KMeans(count or _best_count(vectors[sample], seed), n_init=10, random_state=seed)
    means.fit(vectors)
    numbers = np.argsort(np.argsort(-np.bincount(means.labels_), kind="stable"))[means.labels_]
    outwards = np.argsort(np.linalg.norm(vectors - means.cluster_centers_[means.labels_], axis=1))
    clusters = tuple(
        Cluster(tuple(found.paths[row] for row in outwards[numbers[outwards] == number]))
        for number in np.unique(numbers)
    )
    labels = {row: collection.members[place].label for row, place in enumerate(found.indices)}
    labels = {row: label for row, label in labels.items() if label is not None}
    ari, nmi = (
        float(measure(list(labels.values()), numbers[list(labels)]))
        if len(set(labels.values())) > 1
        else None
        for measure in (adjusted_rand_score, normalized_mutual_info_score)
    )
    return Clustering(
        clusters,
        found.paths,
        tuple(numbers.tolist()),
        vectors,
        _silhouette(vectors[sample], numbers[sample]),
        ari,
        nmi,
        found.notes,
        found.failures,
    )


def _best_count(vectors: Rows, seed: int) -> int:
    """From 2 to 3√n: first in even ratios, and then around the best of those."""
    distinct = len(np.unique(vectors, axis=0))
    most = min(round(3 * distinct**0.5), distinct - 1, _MOST_CHOSEN)
    if most < 2:
        return distinct
    scores: dict[int, float] = {}
    counts = np.geomspace(2, most, _COUNTS_TRIED)
    for _ in range(2):
        for count in sorted(set(counts.round().astype(int).tolist()) - scores.keys()):
            numbers = KMeans(count, n_init=3, random_state=seed).fit_predict(vectors)
            scores[count] = _silhouette(vectors, numbers) or 0
        best = max(scores, key=scores.__getitem__)
        counts = np.geomspace(best / 1.2, best * 1.2, _COUNTS_TRIED // 2).clip(2, most)
    return best


def _silhouette(vectors: Rows, numbers: np.ndarray) -> float | None:
    return (
        float(silhouette_score(vectors, numbers)) if 1 < len(set(numbers)) < len(numbers) else None
    )
