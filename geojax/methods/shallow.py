"""The baselines' common part: features to rank by and, with labels, an SVM on them."""

from abc import abstractmethod
from typing import Any

import numpy as np

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted, Method, Probabilities, Targets
from geojax.methods.svm import decision_values, fit_svm, svm_probabilities
from geojax.training.run import Run


class Shallow(Method):
    """With labels, the SVM's decision values are the embedding."""

    @abstractmethod
    def fit_features(self, inputs: Any, supervised: bool, run: Run) -> tuple[Fitted, Rows]:
        """What `features` needs, and its result for these inputs."""

    @abstractmethod
    def features(self, fitted: Fitted, inputs: Any) -> Rows: ...

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> Fitted:
        fitted, features = self.fit_features(inputs, targets is not None, run)
        if targets is None:
            return fitted
        return fitted | {"svm": fit_svm(features, targets, np.random.default_rng(run.seed))}

    def embed(self, fitted: Fitted, inputs: Any) -> Rows:
        features = self.features(fitted, inputs)
        return decision_values(fitted["svm"], features) if "svm" in fitted else features

    def probabilities(self, fitted: Fitted, inputs: Any) -> Probabilities:
        return svm_probabilities(fitted["svm"], self.features(fitted, inputs))
