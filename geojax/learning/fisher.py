"""A short Fisher vector of the SIFT features of each view (Luciano 2018, section 1.6.3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geojax._base.progress import progress
from geojax.learning.contract import Rows, Targets, Transform, Views
from geojax.learning.local_features import LocalFeatures, root_sift, sample_features
from geojax.learning.mixture import Mixture, fisher_vectors, fit_mixture
from geojax.learning.projection import singular_vectors
from geojax.learning.sampling import random_sample
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# About how many views the principal axes are fitted on, which bounds the memory in use.
_PCA_SAMPLE = 4000


class FisherState(NamedTuple):
    """The Gaussian mixture, and the mean and the principal axes of the views' Fisher vectors."""

    mixture: Mixture
    centre: np.ndarray
    projection: Rows


@dataclass(frozen=True)
class FisherVectors(Transform[FisherState]):
    """A transform that encodes each view as a Fisher vector, and shortens that by PCA.

    The PCA lets all the views of a collection fit in memory.

    Attributes:
        sift_dimensions: How many principal components of a feature are kept.
        components: The number of Gaussians.
        sample: About how many features they are fitted on.
        view_dimensions: How many principal components of a Fisher vector are kept.
        pooled: Whether all of a shape's features count as one view.
    """

    sift_dimensions: int
    components: int
    sample: int
    view_dimensions: int
    pooled: bool

    def fit(self, inputs: LocalFeatures, targets: Targets | None, run: Run) -> FisherState:
        """Fit the mixture, and then the principal axes of a sample of Fisher vectors."""
        rng = run.generator("mixture")
        mixture = self.fit_mixture(inputs, rng)
        chosen = inputs[random_sample(len(inputs), _PCA_SAMPLE, rng)]
        quota = -(-_PCA_SAMPLE // len(chosen))
        views = np.concatenate([rng.permutation(self.encode(mixture, a))[:quota] for a in chosen])
        centre, seed = views.mean(axis=0), int(rng.integers(2**31))
        axes = singular_vectors(views - centre, self.view_dimensions, seed, iterations=3)
        return FisherState(mixture, centre, axes)

    def transform(self, state: FisherState, inputs: LocalFeatures) -> Views:
        """Return the shortened Fisher vector of each view of each shape, at length 1."""
        shapes = []
        with progress("Encoding views", len(inputs)) as advance:
            for arrays in inputs:
                centred = self.encode(state.mixture, arrays) - state.centre
                shapes.append(unit_rows(centred @ state.projection))
                advance(1)
        return np.array(shapes, np.float32)

    def fit_mixture(self, inputs: LocalFeatures, rng: np.random.Generator) -> Mixture:
        """Fit a Gaussian mixture to a sample of these shapes' features."""
        features = sample_features(inputs, self.sample, rng)
        return fit_mixture(features, self.sift_dimensions, self.components, rng)

    def encode(self, mixture: Mixture, arrays: Mapping[str, np.ndarray]) -> Rows:
        """Return the full Fisher vector of each view of one shape.

        Each entry is replaced by its signed square root, and each vector is scaled to length 1.
        """
        counts = arrays["counts"].sum(keepdims=True) if self.pooled else arrays["counts"]
        vectors = fisher_vectors(mixture, root_sift(arrays["features"]), counts)
        return unit_rows(np.sign(vectors) * np.sqrt(np.abs(vectors)))
