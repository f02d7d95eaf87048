"""Shapes that their neighbours do not account for."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import median_abs_deviation

from geojax.data.splits import Subjects
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranking import distance_rows, nearest_first

_NEIGHBOURS = 5
_RIDGE = 0.05  # of the mean squared distance to them; it keeps a blend from reaching far out
_LEAST_Z, _LEAST_SCORE = 2.5, 1.5
_LISTED, _MOST_LISTED, _BESIDE = 10, 200, 3

Scores = Float[np.ndarray, " _shapes"]


class Outlier(NamedTuple):
    """One of the most unusual shapes.

    Attributes:
        path: The shape.
        score: Its distance from the best blend of its neighbours, over the median of that.
        flagged: Whether the score stands out from the others'.
        nearest: The nearest shapes of other subjects that are not flagged.
    """

    path: str
    score: float
    flagged: bool
    nearest: tuple[str, ...]


def outlier_scores(features: Rows, subjects: Subjects) -> Scores:
    """How badly a blend of its nearest reconstructs each row (Roweis and Saul 2000); 1 is usual.

    A plain distance would be large at the ends of any trend too, as for the oldest specimen. Rows
    of the same one of the `subjects` do not vouch for each other.
    """
    errors = np.zeros(len(features))
    for row, distances in enumerate(distance_rows(features, features, "euclidean")):
        order = nearest_first(distances)
        order = order[subjects[order] != subjects[row]]
        order = order[np.sort(np.unique(subjects[order], return_index=True)[1])[:_NEIGHBOURS]]
        steps = features[order] - features[row]
        if (gram := steps @ steps.T).any():
            ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram))
            weights = np.linalg.solve(gram + ridge, np.ones(len(gram)))
            errors[row] = np.linalg.norm(weights @ steps / weights.sum())
    return errors / np.median(errors[errors > 0]) if errors.any() else errors


def stand_out(scores: Scores) -> Bool[np.ndarray, " _shapes"]:
    """Which `scores` are large, both beside their median and beside their spread."""
    logs = np.log(scores.clip(min=1e-9))
    limit = np.median(logs) + _LEAST_Z * median_abs_deviation(logs, scale="normal")
    return (logs > limit) & (scores > _LEAST_SCORE)


def most_unusual(
    paths: tuple[str, ...], features: Rows, subjects: Subjects, scores: Scores
) -> tuple[Outlier, ...]:
    """The shapes with the highest `scores`: those that stand out, and ten at least."""
    flagged = stand_out(scores)
    listed = nearest_first(-scores)[: np.clip(flagged.sum(), _LISTED, _MOST_LISTED)]
    outliers = []
    for row, distances in zip(
        listed, distance_rows(features[listed], features, "euclidean"), strict=True
    ):
        order = nearest_first(distances)
        nearest = order[~flagged[order] & (subjects[order] != subjects[row])][:_BESIDE]
        names = tuple(paths[other] for other in nearest)
        outliers.append(Outlier(paths[row], float(scores[row]), bool(flagged[row]), names))
    return tuple(outliers)
