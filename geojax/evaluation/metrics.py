"""Retrieval measures: Princeton's (Shilane et al. 2004) and SHREC's (Savva et al. 2016, 2017)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

# The names of the Princeton measures, in the order in which `query_scores` returns them.
METRICS = ("nn", "ft", "st", "e", "dcg", "map")
# The number of evenly spaced levels of recall on the precision-recall curve.
RECALL_LEVELS = 20
# The most results that SHREC 2016 lets a query submit.
MAX_LIST_LENGTH = 1000

# The number of results that the E-measure looks at, as Shilane et al. define it.
_E_MEASURE_DEPTH = 32

Scores = Float[np.ndarray, " _scores"]


@dataclass(frozen=True)
class RetrievalScores:
    """The Princeton measures, as means over queries, from 0 to 1.

    R is the number of other shapes in a query's class.

    Attributes:
        nn: Nearest neighbour: whether the first result is relevant.
        ft: First tier: the recall in the first R results.
        st: Second tier: the recall in the first 2R results.
        e: E-measure: the F1 score of the first 32 results.
        dcg: Discounted cumulative gain, over that of the ideal ranking.
        map: Mean average precision, over the full ranking.
        precision: The precision at a recall of 0.05, 0.10, ..., 1, interpolated between hits.
    """

    nn: float
    ft: float
    st: float
    e: float
    dcg: float
    map: float
    precision: tuple[float, ...]

    @classmethod
    def of(cls, row: Scores) -> "RetrievalScores":
        """Build the record from a row that is laid out as `query_scores` returns it."""
        nn, ft, st, e, dcg, mean_precision, *precision, _ = row.tolist()
        return cls(nn, ft, st, e, dcg, mean_precision, tuple(precision))


@dataclass(frozen=True)
class ShrecScores:
    """SHREC's measures of the lists that queries submit, as means from 0 to 1.

    Attributes:
        precision: The share of a list that is relevant.
        recall: Its hits over the size of the class, which counts as 1,000 at most.
        f1: The harmonic mean of the two.
        map: Mean average precision, over the hits in the list in 2016, and over the class in 2017.
        ndcg: Discounted cumulative gain, over that of the sorted list in 2016, and over that of
            the sorted class in 2017.
    """

    precision: float
    recall: float
    f1: float
    map: float
    ndcg: float


def micro_and_macro(
    rows: Sequence[Scores],
    labels: Sequence[str | None],
    mean: Callable[[np.ndarray], Scores] = lambda table: table.mean(axis=0),
) -> Float[np.ndarray, "2 scores"]:
    """Average the queries' `rows` of scores over all queries, and over the means of the classes.

    `labels` holds the class of each query, and `mean` averages a table of rows.
    """
    table, classes = np.array(rows), np.unique(np.array(labels), return_inverse=True)[1]
    by_class = [mean(table[classes == label]) for label in range(classes.max() + 1)]
    return np.array([mean(table), mean(np.array(by_class))])


def princeton_mean(table: Float[np.ndarray, "queries scores"]) -> Float[np.ndarray, " scores"]:
    """Average rows of `query_scores` as Princeton's own program does.

    The precision at a level of recall leaves out the queries whose first hit is already past that
    level, unless that would leave out all of them.
    """
    counted = np.ones(table.shape, bool)
    reaches = table[:, -1:] * np.arange(1, RECALL_LEVELS + 1) >= RECALL_LEVELS
    counted[:, len(METRICS) : -1] = reaches | ~reaches.any(axis=0)
    return table.mean(axis=0, where=counted)


def query_scores(relevant: Bool[np.ndarray, " ranks"]) -> Float[np.ndarray, " scores"]:
    """Score one query's ranking with the Princeton measures.

    Args:
        relevant: Whether each result is of the query's class, the best first and without the query
            itself. At least one must be.

    Returns:
        The six `METRICS`, the precision at each of the `RECALL_LEVELS`, and the number of hits.

    Example:
        >>> query_scores(np.array([True, False, True, False]))[:6].round(3).tolist()
        [1.0, 0.5, 1.0, 0.667, 0.815, 0.833]
    """
    ranks = np.flatnonzero(relevant) + 1
    total, ideal = len(ranks), np.arange(1, len(ranks) + 1)
    depth = min(_E_MEASURE_DEPTH, len(relevant))
    precision = ideal / ranks
    measures = [
        ranks[0] == 1,
        np.mean(ranks <= total),
        np.mean(ranks <= 2 * total),
        2 * np.sum(ranks <= depth) / (depth + total),
        _discounts(ranks).sum() / _discounts(ideal).sum(),
        precision.mean(),
    ]
    hits = np.arange(1, RECALL_LEVELS + 1) * total / RECALL_LEVELS
    return np.concatenate([measures, np.interp(hits, ideal, precision), [total]])


def list_scores(
    gains: Int[np.ndarray, " listed"], whole_class: Int[np.ndarray, " class"]
) -> Scores:
    """Score one query's list, which may hold the query, with SHREC's measures.

    Args:
        gains: The graded relevance of each result, the best first. Above 0 is a hit.
        whole_class: The graded relevance of each shape in the query's class. As in the organisers'
            program, only the first 1,000 count.

    Returns:
        Precision, recall and F1; average precision and NDCG as in 2016; and those as in 2017.

    Example:
        >>> list_scores(np.array([3, 0, 1, 0]), np.array([3, 3, 1, 1])).round(3).tolist()
        [0.5, 0.5, 0.5, 0.833, 0.908, 0.417, 0.509]
    """
    ranks, wanted = np.flatnonzero(gains) + 1, whole_class[:MAX_LIST_LENGTH]
    if not len(ranks):
        return np.zeros(7)
    precision, recall = len(ranks) / len(gains), len(ranks) / len(wanted)
    precisions = np.arange(1, len(ranks) + 1) / ranks
    return np.array([
        precision,
        recall,
        2 * precision * recall / (precision + recall),
        precisions.mean(),
        _dcg(gains) / _dcg(np.sort(gains)[::-1]),
        precisions.sum() / len(wanted),
        _dcg(gains[: len(wanted)]) / _dcg(np.sort(wanted)[::-1]),
    ])  # fmt: skip


def _dcg(gains: Int[np.ndarray, " listed"]) -> float:
    """Return the discounted cumulative gain of a list of `gains`, the best result first."""
    return float(gains @ _discounts(np.arange(1, len(gains) + 1)))


def _discounts(ranks: Int[np.ndarray, " ranks"]) -> Float[np.ndarray, " ranks"]:
    """Return the DCG weight of each rank, counted from 1: 1 / log2(rank), and 1 for the first."""
    return 1 / np.log2(np.maximum(ranks, 2))
