"""Find outliers: the shapes that their nearest neighbours reconstruct badly."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import median_abs_deviation

from geojax.data.splits import Subjects
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranking import distance_rows, nearest_first

# The defaults of an analysis were chosen on generated specimens and on SHREC 2007.

# The number of neighbours that each shape is reconstructed from.
_NEIGHBOURS = 5
# The ridge penalty on their weights, as a share of their mean squared distance from the shape. It
# keeps the reconstruction from extrapolating far.
_RIDGE = 0.05
# A flagged shape's log score is more than this many robust standard deviations above the median.
_MIN_Z = 2.5
# A flagged shape's score is also more than this many times the median.
_MIN_SCORE = 1.5

# The fewest shapes that are listed, even if none is flagged.
_MIN_LISTED = 10
# The most shapes that are listed.
_MAX_LISTED = 200
# The number of ordinary neighbours that are shown beside each listed shape.
_NEAREST_SHOWN = 3

OutlierScores = Float[np.ndarray, " _shapes"]


class Outlier(NamedTuple):
    """One of the most unusual shapes.

    Attributes:
        path: The shape.
        score: Its distance from the best weighted mean of its neighbours, divided by the median of
            that distance over all shapes.
        flagged: Whether the score is high enough to call the shape an outlier.
        nearest: The nearest shapes of other subjects that are not flagged.
    """

    path: str
    score: float
    flagged: bool
    nearest: tuple[str, ...]


def outlier_scores(features: Rows, subjects: Subjects) -> OutlierScores:
    """Return each row's error of reconstruction from its neighbours, divided by the median error.

    The weights are those of locally linear embedding (Roweis and Saul 2000). A plain distance to
    the neighbours would also be large at the ends of any trend, as for the oldest specimen. Each
    neighbour is of a different one of the `subjects`, and none is of the row's own.
    """
    errors = np.zeros(len(features))
    for row, distances in enumerate(distance_rows(features, features, "euclidean")):
        order = nearest_first(distances)
        order = order[subjects[order] != subjects[row]]
        order = order[np.sort(np.unique(subjects[order], return_index=True)[1])[:_NEIGHBOURS]]
        offsets = features[order] - features[row]
        if (gram := offsets @ offsets.T).any():
            ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram))
            weights = np.linalg.solve(gram + ridge, np.ones(len(gram)))
            errors[row] = np.linalg.norm(weights @ offsets / weights.sum())
    return errors / np.median(errors[errors > 0]) if errors.any() else errors


def flag_outliers(scores: OutlierScores) -> Bool[np.ndarray, " _shapes"]:
    """Return which `scores` are high, relative both to their median and to their spread."""
    logs = np.log(scores.clip(min=1e-9))
    limit = np.median(logs) + _MIN_Z * median_abs_deviation(logs, scale="normal")
    return (logs > limit) & (scores > _MIN_SCORE)


def most_unusual(
    paths: tuple[str, ...], features: Rows, subjects: Subjects, scores: OutlierScores
) -> tuple[Outlier, ...]:
    """Return the shapes with the highest `scores`: the flagged ones, but from 10 to 200 in all."""
    flagged = flag_outliers(scores)
    listed = nearest_first(-scores)[: np.clip(flagged.sum(), _MIN_LISTED, _MAX_LISTED)]
    outliers = []
    listed_distances = distance_rows(features[listed], features, "euclidean")
    for row, distances in zip(listed, listed_distances, strict=True):
        order = nearest_first(distances)
        nearest = order[~flagged[order] & (subjects[order] != subjects[row])][:_NEAREST_SHOWN]
        names = tuple(paths[other] for other in nearest)
        outliers.append(Outlier(paths[row], float(scores[row]), bool(flagged[row]), names))
    return tuple(outliers)
