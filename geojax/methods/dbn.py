"""`dbn`: a deep belief net on bags of visual words (Liu et al. 2014)."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from geojax.descriptors.contract import Rows
from geojax.extraction.tasks import Measured
from geojax.methods.bovf import OnWords
from geojax.methods.contract import Fitted, Probabilities, Targets
from geojax.settings import WHEN_FITTING, WITH_LABELS, Layers, NonNegative
from geojax.training.batches import Schedule
from geojax.training.run import Run


@dataclass(frozen=True)
class DBN(OnWords):
    """Train the RBMs one by one; with labels, add a softmax layer and fine-tune them all."""

    name: ClassVar[str] = "dbn"
    calibrates: ClassVar[bool] = False

    layers: Annotated[Layers, WHEN_FITTING] = (1000, 800)
    visible: Annotated[Literal["gaussian", "bernoulli"], WHEN_FITTING] = "gaussian"
    gibbs_steps: Annotated[int, Field(ge=1, le=100), WHEN_FITTING] = 1
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 1e-4
    pretraining: Annotated[Schedule, WHEN_FITTING] = Schedule(
        steps=500, batch_size=50, learning_rate=0.001
    )
    softmax: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=300, batch_size=50, learning_rate=0.01
    )
    fine_tuning: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=300, batch_size=50, learning_rate=0.0003
    )

    def fit(self, inputs: Measured, targets: Targets | None, run: Run) -> Fitted:
        from geojax.training.stacks import add_softmax, fine_tune, pretrain

        vocabulary, rows = self.vocabulary.fit(inputs, run)
        visible, decay = self._visible(rows), self.weight_decay
        encoder = pretrain(visible, self.layers, self._layer, self.pretraining, run, "RBM")
        network = {"encoder": encoder}
        if targets is not None:
            network = add_softmax(encoder, visible, targets, decay, self.softmax, run)
            network = fine_tune(network, visible, targets, decay, 0.0, self.fine_tuning, run)
        return {"vocabulary": vocabulary, "network": network}

    def embed(self, fitted: Fitted, inputs: Measured) -> Rows:
        from geojax.training.stacks import encode

        rows = self.vocabulary.rows(fitted["vocabulary"], inputs)
        return encode(fitted["network"]["encoder"], self._visible(rows))

    def probabilities(self, fitted: Fitted, inputs: Measured) -> Probabilities:
        from geojax.training.stacks import class_probabilities

        rows = self.vocabulary.rows(fitted["vocabulary"], inputs)
        return class_probabilities(fitted["network"], self._visible(rows))

    def _visible(self, rows: Rows) -> Rows:
        """Unit variance for Gaussian units; for Bernoulli units, its normal quantile."""
        standard = (rows * np.sqrt(rows.shape[1])).astype(np.float32)
        return standard if self.visible == "gaussian" else ndtr(standard)

    def _layer(self, inputs: int, units: int, is_first: bool) -> tuple[Any, Any]:
        from geojax.nn.rbm import RBM, ContrastiveDivergence

        rbm = RBM(inputs, units, self.visible if is_first else "bernoulli")
        return rbm, ContrastiveDivergence(rbm, self.gibbs_steps, self.weight_decay)
