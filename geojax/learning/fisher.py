"""SIFT features → a short Fisher vector for each view (Luciano 2018, section 1.6.3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from geojax._base.progress import progress
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.local_features import LocalFeatures, root_sift, sample_features
from geojax.learning.mixture import Mixture, fisher_vectors, fit_mixture
from geojax.learning.projection import singular_vectors
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

_VIEWS_FOR_PCA = 4000


class FisherState(NamedTuple):
    """The Gaussian mixture, and the mean and the principal axes of the views' Fisher vectors."""

    mixture: Mixture
    centre: np.ndarray
    projection: Rows


@dataclass(frozen=True)
class FisherVectors(Transform[FisherState]):
    """Encodes each view, and reduces it by PCA so that all views of a collection fit in memory.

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
        rng = run.generator("mixture")
        mixture = self.fit_mixture(inputs, rng)
        chosen = inputs[np.sort(rng.permutation(len(inputs))[:_VIEWS_FOR_PCA])]
        quota = -(-_VIEWS_FOR_PCA // len(chosen))
        views = np.concatenate([rng.permutation(self.encode(mixture, a))[:quota] for a in chosen])
        centre, seed = views.mean(axis=0), int(rng.integers(2**31))
        axes = singular_vectors(views - centre, self.view_dimensions, seed, rounds=3)
        return FisherState(mixture, centre, axes)

    def transform(
        self, state: FisherState, inputs: LocalFeatures
    ) -> Float32[np.ndarray, "shapes views _"]:
        shapes = []
        with progress("Encoding views", len(inputs)) as advance:
            for arrays in inputs:
                centred = self.encode(state.mixture, arrays) - state.centre
                shapes.append(unit_rows(centred @ state.projection))
                advance(1)
        return np.array(shapes, np.float32)

    def fit_mixture(self, inputs: LocalFeatures, rng: np.random.Generator) -> Mixture:
        """The Gaussian mixture of a sample of these shapes' features."""
        features = sample_features(inputs, self.sample, rng)
        return fit_mixture(features, self.sift_dimensions, self.components, rng)

    def encode(self, mixture: Mixture, arrays: Mapping[str, np.ndarray]) -> Rows:
        """The whole Fisher vector of each view of one shape, with signed roots and at length 1."""
        counts = arrays["counts"].sum(keepdims=True) if self.pooled else arrays["counts"]
        vectors = fisher_vectors(mixture, root_sift(arrays["features"]), counts)
        return unit_rows(np.sign(vectors) * np.sqrt(np.abs(vectors)))
