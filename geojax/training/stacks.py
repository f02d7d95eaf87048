"""Greedy layer-wise pretraining, of autoencoders and of deep belief nets."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import numpy as np

from geojax._base.errors import UsageError
from geojax.nn.batch import Loss
from geojax.nn.classifier import SigmoidEncoder
from geojax.training.arguments import Optimiser
from geojax.training.loop import train
from geojax.training.results import Trained
from geojax.training.run import Run


def pretrain_stack(
    layers: Sequence[nn.Module],
    loss: Loss,
    inputs: Any,
    optimiser: Optimiser = 1e-3,
    *,
    steps: int = 1000,
    batch_size: int = 128,
    validation: Any = None,
    run: Run = Run(),
) -> Trained:
    """Train layers one at a time, each on the outputs of the one below (Hinton et al. 2006).

    Args:
        layers: `RBM`s, `SparseAutoencoder`s or `VariationalAutoencoder`s, from the bottom up.
            Any module will do whose output is the sigmoid of a dense layer named `encoder`.
        loss: The loss of each layer, such as `ContrastiveDivergence()`.
        inputs: An array with a row for each example.
        optimiser: As for `train`.
        steps: The number of updates of each layer.
        batch_size: The most examples in a batch.
        validation: Held-out inputs, on which each layer's metrics are recorded too.
        run: As for `train`. Each layer is a stage of it, named by the run and its number.

    Returns:
        A `SigmoidEncoder` with the layers' weights. Its metrics hold one layer after another. To
        fine-tune it, train `Classifier(stack.module, classes)` with
        `params={"encoder": stack.params}`.

    Example:
        >>> import numpy as np
        >>> from geojax import nn, training
        >>> inputs = np.random.default_rng(0).random((100, 12)) < 0.3
        >>> layers, loss = [nn.RBM(8), nn.RBM(4)], nn.ContrastiveDivergence()
        >>> training.pretrain_stack(layers, loss, inputs, steps=50).apply(inputs).shape
        (100, 4)
    """
    if not layers:
        raise UsageError("a stack needs one layer or more")
    train_layer = partial(train, optimiser=optimiser, steps=steps, batch_size=batch_size)
    params, stages = {}, []
    for depth, layer in enumerate(layers):
        stage = run.stage(f"{run.name} {depth + 1}")
        trained = train_layer(layer, loss, inputs, validation=validation, run=stage)
        params[f"layer_{depth}"] = trained.params["encoder"]
        inputs = trained.apply(inputs)
        validation = None if validation is None else trained.apply(validation)
        stages.append(trained)
    return Trained(
        SigmoidEncoder(tuple(len(layer["bias"]) for layer in params.values())),
        {"params": params},
        steps * len(layers),
        {name: np.concatenate([s.metrics[name] for s in stages]) for name in stages[0].metrics},
        {n: np.concatenate([s.validation[n] for s in stages]) for n in stages[0].validation},
        np.concatenate([depth * steps + stage.checks for depth, stage in enumerate(stages)]),
        sum(stage.resumed_from for stage in stages),
    )
