"""`deepgm`: stacked sparse autoencoders on geodesic moments (Luciano 2018, chapters 2 and 3).

Flax is imported where a network is needed, so that describing shapes does not wait for it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Float
from pydantic import BeforeValidator, Field
from scipy.special import softmax

from geojax.descriptors.contract import Rows
from geojax.descriptors.moments import GeodesicMoments
from geojax.methods.contract import Fitted, Targets
from geojax.methods.whitening import Whitening, whiten
from geojax.neighbours.ranking import Metric
from geojax.settings import Count, NonNegative, Share
from geojax.training.batches import Schedule
from geojax.training.run import Run

Layers = Annotated[
    tuple[Count, ...],
    Field(min_length=1),
    BeforeValidator(lambda sizes: [sizes] if isinstance(sizes, int) else sizes),
]


@dataclass(frozen=True)
class DeepGM:
    """Train the layers one by one; with labels, add a softmax layer and fine-tune them all."""

    name: ClassVar[str] = "deepgm"
    metric: ClassVar[Metric] = "cityblock"

    descriptor: GeodesicMoments = GeodesicMoments()
    whitening: Whitening = Whitening()
    layers: Layers = (200, 100)
    weight_decay: NonNegative = 1e-4
    sparsity: Share = 0.1
    sparsity_weight: NonNegative = 3.0
    noise: NonNegative = 0.15
    pretraining: Schedule = Schedule(steps=1000, learning_rate=0.01)
    softmax: Schedule = Schedule(steps=300, learning_rate=0.03)
    fine_tuning: Schedule = Schedule(steps=1500, epochs=300, learning_rate=0.03)
    retrieval_layers: Layers = (1000, 500)
    retrieval_training: Schedule = Schedule(steps=1000, learning_rate=0.003)

    def fit(self, descriptors: Rows, targets: Targets | None, run: Run) -> Fitted:
        from geojax.models.autoencoder import SparseReconstruction
        from geojax.training.stacks import add_softmax, fine_tune, pretrain_autoencoders

        whitening = self.whitening.fit(descriptors, supervised=targets is not None)
        inputs = whiten(whitening, descriptors).astype(np.float32)
        sparse = partial(
            SparseReconstruction,
            weight_decay=self.weight_decay,
            sparsity=self.sparsity,
            sparsity_weight=self.sparsity_weight,
        )
        if targets is None:
            layers, schedule = self.retrieval_layers, self.retrieval_training
            network = {"encoder": pretrain_autoencoders(inputs, layers, sparse, schedule, run)}
        else:
            encoder = pretrain_autoencoders(inputs, self.layers, sparse, self.pretraining, run)
            network = add_softmax(encoder, inputs, targets, self.weight_decay, self.softmax, run)
            network = fine_tune(
                network, inputs, targets, self.weight_decay, self.noise, self.fine_tuning, run
            )
        return {"whitening": whitening, "network": network}

    def embed(self, fitted: Fitted, descriptors: Rows) -> Rows:
        from geojax.training.stacks import encode

        return encode(fitted["network"]["encoder"], whiten(fitted["whitening"], descriptors))

    def probabilities(self, fitted: Fitted, descriptors: Rows) -> Float[np.ndarray, "_ classes"]:
        from geojax.training.stacks import logits

        return softmax(logits(fitted["network"], whiten(fitted["whitening"], descriptors)), axis=1)
