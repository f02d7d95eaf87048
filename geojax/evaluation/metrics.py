"""Retrieval measures: Princeton's (Shilane et al. 2004) and SHREC 2016's (Savva et al. 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

METRICS = ("nn", "ft", "st", "e", "dcg", "map")
RECALL_LEVELS = 20
LONGEST_LIST = 1000

_E_DEPTH = 32

Scores = Float[np.ndarray, " _scores"]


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
    def of(cls, row: Scores) -> "RetrievalScores":
        nn, ft, st, e, dcg, mean_precision, *precision = row.tolist()
        return cls(nn, ft, st, e, dcg, mean_precision, tuple(precision))


@dataclass(frozen=True)
class ContestScores:
    """SHREC 2016's measures of the lists that queries submit: means, as fractions."""

    precision: float
    recall: float
    f1: float
    map: float
    ndcg: float


def micro_and_macro(
    rows: Sequence[Scores], labels: Sequence[str | None]
) -> Float[np.ndarray, "2 scores"]:
    """The mean over queries, and the mean of the classes' means."""
    table, classes = np.array(rows), np.unique(np.array(labels), return_inverse=True)[1]
    by_class = [table[classes == label].mean(axis=0) for label in range(classes.max() + 1)]
    return np.array([table.mean(axis=0), np.mean(by_class, axis=0)])


def query_scores(relevant: Bool[np.ndarray, " ranks"]) -> Float[np.ndarray, " scores"]:
    """The `METRICS` of one ranking without its query, then the precision at each recall level.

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
        _discounts(ranks).sum() / _discounts(ideal).sum(),
        precision.mean(),
    ]
    # Each level takes the precision at the first hit that reaches it.
    hits = -(-np.arange(1, RECALL_LEVELS + 1) * total // RECALL_LEVELS)
    return np.concatenate([measures, precision[hits - 1]])


def list_scores(gains: Int[np.ndarray, " listed"], class_size: int) -> Scores:
    """The `ContestScores` of one list, which may hold its query. A gain above 0 is a hit.

    >>> list_scores(np.array([3, 0, 1, 0]), class_size=8).round(3).tolist()
    [0.5, 0.25, 0.333, 0.833, 0.908]
    """
    ranks = np.flatnonzero(gains) + 1
    if not len(ranks):
        return np.zeros(5)
    precision, recall = len(ranks) / len(gains), len(ranks) / min(class_size, LONGEST_LIST)
    discounts = _discounts(np.arange(1, len(gains) + 1))
    return np.array([
        precision,
        recall,
        2 * precision * recall / (precision + recall),
        np.mean(np.arange(1, len(ranks) + 1) / ranks),
        (gains @ discounts) / (np.sort(gains)[::-1] @ discounts),
    ])  # fmt: skip


def _discounts(ranks: Int[np.ndarray, " ranks"]) -> Float[np.ndarray, " ranks"]:
    return 1 / np.log2(np.maximum(ranks, 2))
