"""SIFT features → a bag of visual words (Liu et al. 2014, section 2.1)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from jaxtyping import Float, Float32, UInt8
from pydantic import Field
from sklearn.cluster import MiniBatchKMeans

from geojax.descriptors.contract import Rows
from geojax.errors import DataError
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted
from geojax.methods.lengths import unit_rows
from geojax.methods.sizes import log_size
from geojax.progress import progress
from geojax.settings import WHEN_FITTING, Count, Settings
from geojax.training.run import Run

_BLOCK = 4096
_LEAST_SPREAD = 0.25  # of the usual word's; a word that hardly varied must not drown the others
_TINY = 1e-9

Features = Float32[np.ndarray, "_features 128"]


@dataclass(frozen=True)
class Vocabulary(Settings):
    """`words` centres, by k-means on at most about `sample` features of the training shapes."""

    words: Annotated[int, Field(ge=1, le=65536)] = 1000
    sample: Count = 100_000
    keep_size: Annotated[bool, WHEN_FITTING] = False

    def histograms(self, measured: Measured, run: Run) -> Rows:
        """The roots of each word's share, under a vocabulary that is learned from these shapes."""
        return _root_shares(self._centres(measured, run), measured)[0]

    def fit(self, measured: Measured, run: Run) -> tuple[Fitted, Rows]:
        """The vocabulary with each word's mean and spread, and the rows of these shapes."""
        centres = self._centres(measured, run)
        roots, sizes = _root_shares(centres, measured)
        floor = max(_LEAST_SPREAD * np.sqrt(roots.var(axis=0).mean()), _TINY)
        fitted = {
            "centres": centres,
            "mean": roots.mean(axis=0),
            "spread": np.maximum(roots.std(axis=0), floor),
            "size": np.array(sizes.mean()),
        }
        return fitted, self._rows(fitted, roots, sizes)

    def rows(self, fitted: Fitted, measured: Measured) -> Rows:
        """The roots of each word's share, standardised, with every row then scaled to length 1."""
        return self._rows(fitted, *_root_shares(fitted["centres"], measured))

    def _centres(self, measured: Measured, run: Run) -> Features:
        seed = run.stage("vocabulary").seed
        features = sample_features(measured, self.sample, np.random.default_rng(seed))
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
            random_state=seed,
        )
        return means.fit(features).cluster_centers_

    def _rows(self, fitted: Fitted, roots: Rows, sizes: Float[np.ndarray, " shapes"]) -> Rows:
        rows = unit_rows((roots - fitted["mean"]) / fitted["spread"])
        return np.column_stack([rows, sizes - fitted["size"]]) if self.keep_size else rows


def sample_features(measured: Measured, count: int, rng: np.random.Generator) -> Features:
    """About `count` distinct features at most, with an equal quota for each shape."""
    quota = -(-count // len(measured))
    everything = (arrays["features"] for arrays in measured)
    drawn = np.concatenate([own[rng.permutation(len(own))[:quota]] for own in everything])
    if not len(drawn):
        raise DataError(
            "SIFT finds no key point in any view of the shapes to be fitted on: "
            "use a method on moments or spectra"
        )
    distinct = np.unique(drawn.view(f"V{drawn.shape[1]}"))
    return root_sift(distinct[:, None].view(np.uint8))


def root_sift(features: UInt8[np.ndarray, "features 128"]) -> Features:
    """Euclidean distance between these is Hellinger's (Arandjelović and Zisserman 2012)."""
    return np.sqrt(features / features.sum(axis=1, keepdims=True, dtype=np.float32).clip(min=1))


def word_counts(centres: Features, features: Features) -> np.ndarray:
    """How many of the features have each centre as their nearest."""
    counts, halves = np.zeros(len(centres), np.int64), (centres**2).sum(axis=1) / 2
    for start in range(0, len(features), _BLOCK):
        nearness = features[start : start + _BLOCK] @ centres.T
        nearness -= halves
        counts += np.bincount(nearness.argmax(axis=1), minlength=len(centres))
    return counts


def _root_shares(
    centres: Features, measured: Measured
) -> tuple[Rows, Float[np.ndarray, " shapes"]]:
    """With them, the logarithm of each shape's size. A shape with no features has no shares."""
    roots, sizes = np.empty((len(measured), len(centres))), np.empty(len(measured))
    with progress("Counting words", len(measured)) as advance:
        for index, arrays in enumerate(measured):
            counts = word_counts(centres, root_sift(arrays["features"]))
            roots[index] = np.sqrt(counts / max(counts.sum(), 1))
            sizes[index] = log_size(arrays)
            advance(1)
    return roots, sizes
