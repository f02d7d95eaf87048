"""The Princeton Shape Benchmark's retrieval measures (Shilane et al. 2004)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from geojax.errors import DataError
from geojax.neighbours.ranking import Ranked

MEASURES = ("nn", "ft", "st", "e", "dcg", "map")
RECALL_LEVELS = 20

_E_DEPTH = 32


@dataclass(frozen=True)
class RetrievalScores:
    """Means, as fractions. `precision` is at a recall of 0.05, 0.10, ..., 1."""

    nn: float
    ft: float
    st: float
    e: float
    dcg: float
    map: float
    precision: tuple[float, ...]

    @classmethod
    def mean_of(cls, rows: Float[np.ndarray, "rows scores"]) -> "RetrievalScores":
        nn, ft, st, e, dcg, mean_precision, *precision = rows.mean(axis=0).tolist()
        return cls(nn, ft, st, e, dcg, mean_precision, tuple(precision))

    def as_row(self) -> list[float]:
        return [*(getattr(self, name) for name in MEASURES), *self.precision]


def retrieval_scores(
    rankings: Iterable[Ranked], targets: Int[np.ndarray, " shapes"]
) -> tuple[RetrievalScores, RetrievalScores]:
    """The mean over queries (micro), and the mean of the classes' means (macro).

    A query that is alone in its class has no score.
    """
    rows, classes = [], []
    for ranked in rankings:
        for query, order in zip(ranked.queries, ranked.order, strict=True):
            relevant = targets[order] == targets[query]
            if relevant.any():
                rows.append(query_scores(relevant))
                classes.append(targets[query])
    if not rows:
        raise DataError("no class has two shapes among those ranked, so none can be scored")
    table, labels = np.array(rows), np.array(classes)
    by_class = np.array([table[labels == label].mean(axis=0) for label in np.unique(labels)])
    return RetrievalScores.mean_of(table), RetrievalScores.mean_of(by_class)


def query_scores(relevant: Bool[np.ndarray, " ranks"]) -> Float[np.ndarray, " scores"]:
    """The `MEASURES` of one ranking without its query, then the precision at each recall level.

    >>> query_scores(np.array([True, False, True, False]))[:6].round(3).tolist()
    [1.0, 0.5, 1.0, 0.667, 0.815, 0.833]
    """
    ranks = np.flatnonzero(relevant) + 1
    total, ideal = len(ranks), np.arange(1, len(ranks) + 1)
    depth = min(_E_DEPTH, len(relevant))
    precision = ideal / ranks
    measures = [
        ranks[0] == 1,
        np.mean(ranks <= total),
        np.mean(ranks <= 2 * total),
        2 * np.sum(ranks <= depth) / (depth + total),
        _discounted(ranks) / _discounted(ideal),
        precision.mean(),
    ]
    # Each level takes the precision at the first hit that reaches it.
    hits = -(-np.arange(1, RECALL_LEVELS + 1) * total // RECALL_LEVELS)
    return np.concatenate([measures, precision[hits - 1]])


def _discounted(ranks: Int[np.ndarray, " hits"]) -> float:
    return float(np.sum(1 / np.log2(np.maximum(ranks, 2))))
