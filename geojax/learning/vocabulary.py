"""SIFT features → a bag of visual words (Liu et al. 2014, section 2.1)."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from sklearn.cluster import MiniBatchKMeans

from geojax._base.progress import progress
from geojax._base.settings import Count, Settings
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.local_features import Features, LocalFeatures, root_sift, sample_features
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

_BLOCK = 4096
_LEAST_SPREAD = 0.25  # of the usual word's; a word that hardly varied must not drown the others
_TINY = 1e-9


class VocabularyState(NamedTuple):
    """The words, and the mean and deviation of the root of each one's share of a shape."""

    centres: Features
    mean: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class Vocabulary(Settings, Transform[VocabularyState]):
    """Counts a shape's features by their nearest word.

    A row holds the roots of the words' shares, standardised, and is scaled to length 1.

    Attributes:
        words: The number of centres that k-means finds.
        sample: About how many features of the training shapes it sees.
    """

    words: Annotated[int, Field(ge=1, le=65536)] = 1000
    sample: Count = 100_000

    def fit(self, inputs: LocalFeatures, targets: Targets | None, run: Run) -> VocabularyState:
        return self.fit_transform(inputs, targets, run)[0]

    def fit_transform(
        self, inputs: LocalFeatures, targets: Targets | None, run: Run
    ) -> tuple[VocabularyState, Rows]:
        centres = self.fit_centres(inputs, run)
        roots = root_histograms(centres, inputs)
        floor = max(_LEAST_SPREAD * np.sqrt(roots.var(axis=0).mean()), _TINY)
        state = VocabularyState(centres, roots.mean(axis=0), np.maximum(roots.std(axis=0), floor))
        return state, unit_rows((roots - state.mean) / state.spread)

    def transform(self, state: VocabularyState, inputs: LocalFeatures) -> Rows:
        return unit_rows((root_histograms(state.centres, inputs) - state.mean) / state.spread)

    def fit_centres(self, inputs: LocalFeatures, run: Run) -> Features:
        """The words of these shapes. With fewer distinct features than words, each is a word."""
        features = sample_features(inputs, self.sample, run.generator("vocabulary"))
        if len(features) <= self.words:
            return features
        means = MiniBatchKMeans(
            self.words,
            init="random",
            n_init=1,
            batch_size=_BLOCK,
            max_iter=10,
            max_no_improvement=None,
            compute_labels=False,
            random_state=run.stage("vocabulary").seed,
        )
        return means.fit(features).cluster_centers_


def root_histograms(centres: Features, shapes: LocalFeatures) -> Rows:
    """For each of the `shapes`, the root of each word's share of its features, or else zeros."""
    roots = np.empty((len(shapes), len(centres)))
    with progress("Counting words", len(shapes)) as advance:
        for index, arrays in enumerate(shapes):
            counts = word_counts(centres, root_sift(arrays["features"]))
            roots[index] = np.sqrt(counts / max(counts.sum(), 1))
            advance(1)
    return roots


def word_counts(centres: Features, features: Features) -> np.ndarray:
    """How many of the `features` have each of the `centres` as their nearest."""
    counts, halves = np.zeros(len(centres), np.int64), (centres**2).sum(axis=1) / 2
    for start in range(0, len(features), _BLOCK):
        nearness = features[start : start + _BLOCK] @ centres.T
        nearness -= halves
        counts += np.bincount(nearness.argmax(axis=1), minlength=len(centres))
    return counts
