"""`deepgm`: stacked sparse autoencoders on geodesic moments (Luciano 2018, chapters 2 and 3)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float
from pydantic import BeforeValidator, Field
from scipy.special import softmax

from geojax.descriptors.contract import Rows
from geojax.descriptors.moments import GeodesicMoments
from geojax.methods.contract import Fitted, Targets
from geojax.methods.whitening import Whitening, whiten
from geojax.models.autoencoder import Autoencoder, SparseReconstruction
from geojax.models.objective import Params
from geojax.models.stack import Classifier, CrossEntropy, Encoder
from geojax.neighbours.ranking import Metric
from geojax.settings import Count, NonNegative, Share
from geojax.training.batches import Schedule
from geojax.training.loop import train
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
        whitening = self.whitening.fit(descriptors, supervised=targets is not None)
        inputs = whiten(whitening, descriptors).astype(np.float32)
        if targets is None:
            encoder = self._pretrain(inputs, self.retrieval_layers, self.retrieval_training, run)
            return {"whitening": whitening, "network": {"encoder": encoder}}
        encoder = self._pretrain(inputs, self.layers, self.pretraining, run)
        return {"whitening": whitening, "network": self._classify(encoder, inputs, targets, run)}

    def embed(self, fitted: Fitted, descriptors: Rows) -> Rows:
        layers = self.layers if "softmax" in fitted["network"] else self.retrieval_layers
        inputs = whiten(fitted["whitening"], descriptors)
        return _apply(Encoder(layers), fitted["network"]["encoder"], inputs)

    def probabilities(self, fitted: Fitted, descriptors: Rows) -> Float[np.ndarray, "_ classes"]:
        classifier = Classifier(self.layers, len(fitted["network"]["softmax"]["bias"]))
        logits = _apply(classifier, fitted["network"], whiten(fitted["whitening"], descriptors))
        return softmax(logits.astype(np.float64), axis=1)

    def _pretrain(
        self, inputs: Rows, layers: tuple[int, ...], schedule: Schedule, run: Run
    ) -> Params:
        encoder = {}
        for depth, units in enumerate(layers):
            autoencoder = Autoencoder(units, linear_decoder=depth == 0)
            objective = SparseReconstruction(
                autoencoder, self.weight_decay, self.sparsity, self.sparsity_weight
            )
            stage = run.stage(f"autoencoder {depth + 1}")
            initial = _initial(autoencoder, jax.random.key(stage.seed), inputs[:1])
            layer = train(objective, initial, inputs, schedule, stage).params["encoder"]
            encoder[f"layer_{depth}"] = layer
            inputs = _apply(Encoder((units,)), {"layer_0": layer}, inputs)
        return encoder

    def _classify(self, encoder: Params, inputs: Rows, targets: Targets, run: Run) -> Params:
        classes = int(targets.max()) + 1
        codes, stage = _apply(Encoder(self.layers), encoder, inputs), run.stage("softmax layer")
        head = CrossEntropy(Classifier((), classes), self.weight_decay)
        initial = _initial(head.classifier, jax.random.key(stage.seed), codes[:1])
        stack = {"encoder": encoder} | train(
            head, initial, (codes, targets), self.softmax, stage
        ).params
        whole = CrossEntropy(Classifier(self.layers, classes), self.weight_decay, self.noise)
        stage = run.stage("fine tuning")
        return train(whole, stack, (inputs, targets), self.fine_tuning, stage).params


@partial(jax.jit, static_argnums=0)
def _initial(module: nn.Module, key: jax.Array, example: jax.Array) -> Params:
    return module.init(key, example)["params"]


def _apply(module: nn.Module, params: Params, inputs: Rows) -> Rows:
    return np.asarray(_compiled_apply(module, params, inputs.astype(np.float32)))


@partial(jax.jit, static_argnums=0)
def _compiled_apply(module: nn.Module, params: Params, inputs: jax.Array) -> Any:
    return module.apply({"params": params}, inputs)
