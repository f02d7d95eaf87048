"""Training a stack of sigmoid layers: one layer at a time, then as a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from geojax.nn.batch import Objective, Params
from geojax.nn.stack import Classifier, CrossEntropy, Encoder
from geojax.training.batches import Schedule
from geojax.training.loop import train
from geojax.training.run import Run

_BLOCK = 64

Inputs = Float[np.ndarray, "_rows _inputs"]
Targets = Int[np.ndarray, " _rows"]


def pretrain(
    inputs: Inputs,
    layers: tuple[int, ...],
    layer_for: Callable[[int, int, bool], tuple[nn.Module, Objective]],
    schedule: Schedule,
    run: Run,
    name: str,
) -> Params:
    """An `Encoder`, each of whose layers was trained alone on the activity of the one below.

    `layer_for(inputs, units, is_first)` gives a module with a dense `encoder`, and its objective.
    """
    encoder = {}
    for depth, units in enumerate(layers):
        module, objective = layer_for(inputs.shape[1], units, depth == 0)
        stage = run.stage(f"{name} {depth + 1}")
        trained = train(objective, initial(module, stage, inputs), inputs, schedule, stage)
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
    start = initial(objective.classifier, stage, codes)
    head = train(objective, start, (codes, targets), schedule, stage).params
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


def class_probabilities(network: Params, inputs: Inputs) -> Float[np.ndarray, "rows classes"]:
    logits = _apply(_classifier(network), network, inputs.astype(np.float32))
    return softmax(np.asarray(logits, np.float64), axis=1)


def initial(module: nn.Module, run: Run, inputs: Float[np.ndarray, "rows ..."]) -> Params:
    return _initial(module, jax.random.key(run.seed), inputs[:1])


def apply_in_blocks(
    module: nn.Module, params: Params, inputs: Float[np.ndarray, "rows ..."]
) -> Any:
    """For a module whose activations are too large to hold for all rows at once."""
    starts = range(0, len(inputs), _BLOCK)
    blocks = [_apply(module, params, inputs[start : start + _BLOCK]) for start in starts]
    return jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)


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
