"""Score the rankings that a search of an index gives, for the scripts that measure searches."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from geojax.learning.neighbours.ranking import Ranking


def nn_and_ft(
    rankings: Sequence[Ranking], queries: Sequence[str], labels: Mapping[str, object]
) -> str:
    """Return the NN and the FT in percent, as text.

    `queries` has the path of each query's own shape, which is left out of its ranking. `labels`
    has the class of every indexed path.
    """
    sizes, scores = Counter(labels.values()), []
    for ranking, query in zip(rankings, queries, strict=True):
        hits = [labels[path] == labels[query] for path in ranking.paths if path != query]
        if others := sizes[labels[query]] - 1:
            scores.append((hits[0], np.mean(hits[:others])))
    return "NN {:.1f}, FT {:.1f}".format(*100 * np.mean(scores, axis=0))
