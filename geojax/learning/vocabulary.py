"""A bag of visual words from SIFT features (Liu et al. 2014, section 2.1)."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from sklearn.cluster import MiniBatchKMeans

from geojax._base.arrays import squared_distances
from geojax._base.progress import progress
from geojax._base.settings import Count, Settings
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.local_features import Features, LocalFeatures, root_sift, sample_features
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# The number of features in a mini-batch of k-means.
_KMEANS_BATCH = 4096
# The number of features that are assigned to words at once, so that their distances fit the cache.
_BATCH = 256
# A word's standard deviation is raised to this share of the typical word's, so that a word that
# hardly varies does not drown the others. No tuning is on record.
_MIN_RELATIVE_STD = 0.25
# The floor for when no word varies at all, which avoids a division by zero.
_MIN_STD = 1e-9


class VocabularyState(NamedTuple):
    """The words, and the mean and standard deviation of the root of each one's frequency."""

    centres: Features
    mean: np.ndarray
    std: np.ndarray


@dataclass(frozen=True)
class Vocabulary(Settings, Transform[VocabularyState]):
    """A transform that turns a shape's local features into a histogram of their nearest words.

    A row holds the square root of each word's frequency, standardised. It is scaled to length 1.

    Attributes:
        words: The number of centres that k-means finds.
        sample: About how many features of the training shapes k-means is given.
    """

    words: Annotated[int, Field(ge=1, le=65536)] = 1000
    sample: Count = 100_000

    def fit(self, inputs: LocalFeatures, targets: Targets | None, run: Run) -> VocabularyState:
        """Learn the words, and the statistics that standardise their histograms."""
        return self.fit_transform(inputs, targets, run)[0]

    def fit_transform(
        self, inputs: LocalFeatures, targets: Targets | None, run: Run
    ) -> tuple[VocabularyState, Rows]:
        """Return the state and the rows, counting the words only once."""
        centres = self.fit_centres(inputs, run)
        roots = root_histograms(centres, inputs)
        floor = max(_MIN_RELATIVE_STD * np.sqrt(roots.var(axis=0).mean()), _MIN_STD)
        state = VocabularyState(centres, roots.mean(axis=0), np.maximum(roots.std(axis=0), floor))
        return state, unit_rows((roots - state.mean) / state.std)

    def transform(self, state: VocabularyState, inputs: LocalFeatures) -> Rows:
        """Return each shape's standardised histogram, at length 1."""
        return unit_rows((root_histograms(state.centres, inputs) - state.mean) / state.std)

    def fit_centres(self, inputs: LocalFeatures, run: Run) -> Features:
        """Return the words that k-means finds in a sample of the features of these shapes.

        If the sample has no more distinct features than `words`, each of them is a word.
        """
        features = sample_features(inputs, self.sample, run.generator("vocabulary"))
        if len(features) <= self.words:
            return features
        means = MiniBatchKMeans(
            self.words,
            init="random",
            n_init=1,
            batch_size=_KMEANS_BATCH,
            max_iter=10,
            max_no_improvement=None,
            compute_labels=False,
            random_state=run.stage("vocabulary").seed,
        )
        return means.fit(features).cluster_centers_


def root_histograms(centres: Features, shapes: LocalFeatures) -> Rows:
    """Return the square root of each word's frequency in each of the `shapes`.

    A shape without features gets zeros.
    """
    roots = np.empty((len(shapes), len(centres)))
    with progress("Counting words", len(shapes)) as advance:
        for index, arrays in enumerate(shapes):
            counts = word_counts(centres, root_sift(arrays["features"]))
            roots[index] = np.sqrt(counts / max(counts.sum(), 1))
            advance(1)
    return roots


def word_counts(centres: Features, features: Features) -> np.ndarray:
    """Count how many of the `features` have each of the `centres` as their nearest."""
    counts = np.zeros(len(centres), np.int64)
    for start in range(0, len(features), _BATCH):
        words = squared_distances(features[start : start + _BATCH], centres).argmin(axis=1)
        counts += np.bincount(words, minlength=len(centres))
    return counts
