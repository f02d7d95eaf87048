"""`gm`: the shallow baseline on geodesic moments (Luciano 2018, section 2.4)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Rows
from geojax.descriptors.moments import GeodesicMoments
from geojax.methods.contract import Fitted, Targets
from geojax.methods.svm import decision_values, fit_svm, svm_probabilities
from geojax.methods.whitening import Whitening, whiten
from geojax.neighbours.ranking import Metric
from geojax.training.run import Run


@dataclass(frozen=True)
class GM:
    """Whitened moments. With labels, an SVM on them, whose decision values are the embedding."""

    name: ClassVar[str] = "gm"
    metric: ClassVar[Metric] = "cityblock"

    descriptor: GeodesicMoments = GeodesicMoments()
    whitening: Whitening = Whitening()

    def fit(self, descriptors: Rows, targets: Targets | None, run: Run) -> Fitted:
        whitening = self.whitening.fit(descriptors, supervised=targets is not None)
        if targets is None:
            return {"whitening": whitening}
        svm = fit_svm(whiten(whitening, descriptors), targets, np.random.default_rng(run.seed))
        return {"whitening": whitening, "svm": svm}

    def embed(self, fitted: Fitted, descriptors: Rows) -> Rows:
        inputs = whiten(fitted["whitening"], descriptors)
        return decision_values(fitted["svm"], inputs) if "svm" in fitted else inputs

    def probabilities(self, fitted: Fitted, descriptors: Rows) -> Float[np.ndarray, "_ classes"]:
        return svm_probabilities(fitted["svm"], whiten(fitted["whitening"], descriptors))
