"""`deepgm`: stacked sparse autoencoders on geodesic moments (Luciano 2018, chapters 2 and 3).

Flax is imported where a network is needed, so that describing shapes does not wait for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted, Probabilities, Targets
from geojax.methods.gm import OnMoments
from geojax.methods.whitening import whiten
from geojax.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS, Layers, NonNegative, Share
from geojax.training.batches import Schedule
from geojax.training.run import Run


@dataclass(frozen=True)
class DeepGM(OnMoments):
    """Train the layers one by one; with labels, add a softmax layer and fine-tune them all."""

    name: ClassVar[str] = "deepgm"
    calibrates: ClassVar[bool] = False

    autoencoder: Annotated[Literal["sparse", "variational"], WHEN_FITTING] = "sparse"
    layers: Annotated[Layers, WITH_LABELS] = (200, 100)
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 1e-4
    sparsity: Annotated[Share, WHEN_FITTING] = 0.1
    sparsity_weight: Annotated[NonNegative, WHEN_FITTING] = 3.0
    noise: Annotated[NonNegative, WITH_LABELS] = 0.15
    pretraining: Annotated[Schedule, WITH_LABELS] = Schedule(steps=1000, learning_rate=0.01)
    softmax: Annotated[Schedule, WITH_LABELS] = Schedule(steps=300, learning_rate=0.03)
    fine_tuning: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=1500, epochs=300, learning_rate=0.03
    )
    retrieval_layers: Annotated[Layers, WITHOUT_LABELS] = (1000, 500)
    retrieval_training: Annotated[Schedule, WITHOUT_LABELS] = Schedule(
        steps=1000, learning_rate=0.003
    )

    def overridden(self) -> Mapping[str, str]:
        names = ("sparsity", "sparsity_weight") if self.autoencoder == "variational" else ()
        return dict.fromkeys(names, "autoencoder=variational")

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Fitted:
        from geojax.training.stacks import add_softmax, fine_tune, pretrain

        whitening = self.whitening.fit(inputs, supervised=targets is not None)
        white, decay = whiten(whitening, inputs).astype(np.float32), self.weight_decay
        layers, schedule = self.layers, self.pretraining
        if targets is None:
            layers, schedule = self.retrieval_layers, self.retrieval_training
        encoder = pretrain(white, layers, self._layer, schedule, run, "autoencoder")
        network = {"encoder": encoder}
        if targets is not None:
            network = add_softmax(encoder, white, targets, decay, self.softmax, run)
            network = fine_tune(network, white, targets, decay, self.noise, self.fine_tuning, run)
        return {"whitening": whitening, "network": network}

    def embed(self, fitted: Fitted, inputs: Rows) -> Rows:
        from geojax.training.stacks import encode

        return encode(fitted["network"]["encoder"], whiten(fitted["whitening"], inputs))

    def probabilities(self, fitted: Fitted, inputs: Rows) -> Probabilities:
        from geojax.training.stacks import class_probabilities

        return class_probabilities(fitted["network"], whiten(fitted["whitening"], inputs))

    def _layer(self, inputs: int, units: int, is_first: bool) -> tuple[Any, Any]:
        from geojax.nn.autoencoder import Autoencoder, SparseReconstruction
        from geojax.nn.variational import NegativeEvidenceBound, VariationalAutoencoder

        if self.autoencoder == "variational":
            variational = VariationalAutoencoder(units)
            return variational, NegativeEvidenceBound(variational, self.weight_decay)
        autoencoder = Autoencoder(units, linear_decoder=is_first)
        return autoencoder, SparseReconstruction(
            autoencoder, self.weight_decay, self.sparsity, self.sparsity_weight
        )
