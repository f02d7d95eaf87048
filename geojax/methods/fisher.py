"""`fisher`: a Fisher vector of SIFT features for each view (Luciano 2018, section 1.6.3)."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Float32
from pydantic import Field
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from geojax.descriptors.contract import Arrays, Rows
from geojax.descriptors.depth import SIFT_LENGTH, DepthViews
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Method, Probabilities, Targets
from geojax.methods.lengths import unit_rows
from geojax.methods.mixture import fisher_vectors, fit_mixture
from geojax.methods.sizes import log_size
from geojax.methods.svm import fit_linear_svm
from geojax.methods.words import root_sift, sample_features
from geojax.neighbours.ranking import Embedded
from geojax.progress import progress
from geojax.settings import WHEN_FITTING, WITH_LABELS, Count, Positive
from geojax.training.run import Run

_VIEWS_FOR_PROJECTION = 4000


@dataclass(frozen=True)
class Fisher(Method):
    """Without labels the embedding is a vector for each view, for equation 1.36.

    With labels it is a linear SVM's decision values, summed over the views.
    """

    name: ClassVar[str] = "fisher"

    descriptor: DepthViews = DepthViews(cameras="rolled")
    sift_dimensions: Annotated[int, Field(ge=1, le=SIFT_LENGTH)] = 80
    components: Annotated[int, Field(ge=1, le=1024)] = 32
    sample: Count = 30_000
    view_dimensions: Annotated[Count, WHEN_FITTING] = 128
    pooled: Annotated[bool, WHEN_FITTING] = False
    penalty: Annotated[Positive, WITH_LABELS] = 1.0
    keep_size: Annotated[bool, WHEN_FITTING] = False

    def rows(self, inputs: Measured, run: Run) -> Rows:
        """One whole Fisher vector for each shape."""
        mixture, pooled = self._mixture(inputs, _generator(run)), replace(self, pooled=True)
        return np.vstack([pooled._full(mixture, arrays) for arrays in inputs])

    def fit(self, inputs: Measured, targets: Targets | None, run: Run) -> Fitted:
        rng = _generator(run)
        mixture = self._mixture(inputs, rng)
        fitted = {"mixture": mixture} | self._fit_projection(mixture, inputs, rng)
        if targets is None:
            return fitted
        views = self._views(fitted, inputs)
        return fitted | {"svm": fit_linear_svm(views, targets, self.penalty, rng)}

    def features(self, fitted: Fitted, inputs: Measured) -> Rows:
        return self._views(fitted, inputs).mean(axis=1)

    def embed(self, fitted: Fitted, inputs: Measured) -> Embedded:
        views = self._views(fitted, inputs)
        if "svm" not in fitted:
            return views
        return views.mean(axis=1, dtype=float) @ fitted["svm"]["weights"] + fitted["svm"]["bias"]

    def probabilities(self, fitted: Fitted, inputs: Measured) -> Probabilities:
        return softmax(fitted["svm"]["sharpness"] * self.embed(fitted, inputs), axis=1)

    def _mixture(self, inputs: Measured, rng: np.random.Generator) -> Fitted:
        features = sample_features(inputs, self.sample, rng)
        return fit_mixture(features, self.sift_dimensions, self.components, rng)

    def _fit_projection(
        self, mixture: Fitted, inputs: Measured, rng: np.random.Generator
    ) -> Fitted:
        """The principal directions of a sample of views, so that all views fit in memory."""
        chosen = inputs[np.sort(rng.permutation(len(inputs))[:_VIEWS_FOR_PROJECTION])]
        quota = -(-_VIEWS_FOR_PROJECTION // len(chosen))
        sample = np.concatenate([rng.permutation(self._full(mixture, a))[:quota] for a in chosen])
        centre, count = sample.mean(axis=0), min(self.view_dimensions, *sample.shape)
        seed = int(rng.integers(2**31))
        directions = randomized_svd(sample - centre, count, n_iter=3, random_state=seed)[2]
        size = np.mean([log_size(arrays) for arrays in chosen])
        return {"centre": centre, "projection": directions.T, "size": np.array(size)}

    def _full(self, mixture: Fitted, arrays: Arrays) -> Rows:
        counts = arrays["counts"].sum(keepdims=True) if self.pooled else arrays["counts"]
        vectors = fisher_vectors(mixture, root_sift(arrays["features"]), counts)
        return unit_rows(np.sign(vectors) * np.sqrt(np.abs(vectors)))

    def _views(self, fitted: Fitted, inputs: Measured) -> Float32[np.ndarray, "shapes views _"]:
        shapes = []
        with progress("Encoding views", len(inputs)) as advance:
            for arrays in inputs:
                full = self._full(fitted["mixture"], arrays)
                views = unit_rows((full - fitted["centre"]) @ fitted["projection"])
                if self.keep_size:
                    size = log_size(arrays) - fitted["size"]
                    views = np.pad(views, [(0, 0), (0, 1)], constant_values=size)
                shapes.append(views)
                advance(1)
        return np.array(shapes, np.float32)


def _generator(run: Run) -> np.random.Generator:
    return np.random.default_rng(run.stage("mixture").seed)
