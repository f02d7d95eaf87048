"""Training a stack of sigmoid layers: one layer at a time, then as a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, Int

from geojax.models.autoencoder import Autoencoder
from geojax.models.objective import Objective, Params
from geojax.models.stack import Classifier, CrossEntropy, Encoder
from geojax.training.batches import Schedule
from geojax.training.loop import train
from geojax.training.run import Run

Inputs = Float[np.ndarray, "_rows _inputs"]
Targets = Int[np.ndarray, " _rows"]


def pretrain_autoencoders(
    inputs: Inputs,
    layers: tuple[int, ...],
    objective_for: Callable[[Autoencoder], Objective],
    schedule: Schedule,
    run: Run,
) -> Params:
    """An `Encoder`, each of whose layers learned to reconstruct the one below."""
    encoder = {}
    for depth, units in enumerate(layers):
        autoencoder = Autoencoder(units, linear_decoder=depth == 0)
        stage = run.stage(f"autoencoder {depth + 1}")
        initial = _initial(autoencoder, jax.random.key(stage.seed), inputs[:1])
        trained = train(objective_for(autoencoder), initial, inputs, schedule, stage)
        encoder[f"layer_{depth}"] = trained.params["encoder"]
        inputs = encode({"layer_0": trained.params["encoder"]}, inputs)
    return encoder


def add_softmax(
    encoder: Params,
    inputs: Inputs,
    targets: Targets,
    weight_decay: float,
    schedule: Schedule,
    run: Run,
) -> Params:
    """A `Classifier` whose softmax layer alone has been trained."""
    codes, stage = encode(encoder, inputs), run.stage("softmax layer")
    objective = CrossEntropy(Classifier((), int(targets.max()) + 1), weight_decay)
    initial = _initial(objective.classifier, jax.random.key(stage.seed), codes[:1])
    head = train(objective, initial, (codes, targets), schedule, stage).params
    return {"encoder": encoder} | head


def fine_tune(
    network: Params,
    inputs: Inputs,
    targets: Targets,
    weight_decay: float,
    noise: float,
    schedule: Schedule,
    run: Run,
) -> Params:
    objective = CrossEntropy(_classifier(network), weight_decay, noise)
    return train(objective, network, (inputs, targets), schedule, run.stage("fine tuning")).params


def encode(encoder: Params, inputs: Inputs) -> Float[np.ndarray, "rows units"]:
    return np.asarray(_apply(Encoder(_layers(encoder)), encoder, inputs.astype(np.float32)))


def logits(network: Params, inputs: Inputs) -> Float[np.ndarray, "rows classes"]:
    return np.asarray(_apply(_classifier(network), network, inputs.astype(np.float32)), np.float64)


def _layers(encoder: Params) -> tuple[int, ...]:
    return tuple(len(encoder[f"layer_{depth}"]["bias"]) for depth in range(len(encoder)))


def _classifier(network: Params) -> Classifier:
    return Classifier(_layers(network["encoder"]), len(network["softmax"]["bias"]))


@partial(jax.jit, static_argnums=0)
def _initial(module: nn.Module, key: jax.Array, example: jax.Array) -> Params:
    return module.init(key, example)["params"]


@partial(jax.jit, static_argnums=0)
def _apply(module: nn.Module, params: Params, inputs: jax.Array) -> Any:
    return module.apply({"params": params}, inputs)
