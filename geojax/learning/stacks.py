"""Stacks of sigmoid layers as parts of a method: pretrained alone, or fine-tuned with labels.

JAX is imported where a network is needed, so that describing shapes does not wait for it.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import ndtr

from geojax import nn, training
from geojax._base.arrays import compact, is_jax, softmax
from geojax.learning.contract import Head, Probabilities, Rows, Targets, Transform
from geojax.learning.networks import Variables, apply_module, train_stage
from geojax.training.run import Run
from geojax.training.schedule import Schedule


class StackState(NamedTuple):
    """The parameters of a `SigmoidEncoder`: a kernel and a bias for each layer."""

    encoder: Variables


class FineTunedState(NamedTuple):
    """The parameters of a `SigmoidEncoder`, and of the softmax layer on top of it."""

    encoder: Variables
    softmax: Variables


@dataclass(frozen=True)
class Stack(Transform[StackState]):
    """A transform of layers that are trained one at a time, without labels.

    Its output is the top layer's activations.

    Attributes:
        layers: The number of units of each layer.
        weight_decay: λ of the penalty (λ/2)‖W‖².
        schedule: How each layer is trained.
    """

    layer_name: ClassVar[str]

    layers: tuple[int, ...]
    weight_decay: float
    schedule: Schedule

    @abstractmethod
    def modules_and_loss(self) -> tuple[list[Any], Any]:
        """Return the Flax module of each layer, and the loss that each is trained on."""

    def first_layer_inputs(self, rows: Rows) -> Rows:
        """Convert the `rows` to what the first layer expects."""
        return compact(rows)

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> StackState:
        """Train each layer on the activations of the one below."""
        trained = training.pretrain_stack(
            *self.modules_and_loss(),
            self.first_layer_inputs(inputs),
            self.schedule.optimiser(len(inputs)),
            steps=self.schedule.total_steps(len(inputs)),
            batch_size=self.schedule.batch_size,
            validation=run.validation_inputs(inputs, self.first_layer_inputs),
            run=replace(run, name=self.layer_name),
        )
        return StackState(trained.params)

    def transform(self, state: StackState, inputs: Rows) -> Rows:
        """Return the top layer's activations."""
        encoder, rows = nn.SigmoidEncoder(self.layers), self.first_layer_inputs(inputs)
        return apply_module(encoder, {"params": state.encoder}, rows)


@dataclass(frozen=True)
class Autoencoders(Stack):
    """A stack of sparse or variational autoencoders.

    `sparsity` is the target activation ρ of a sparse one, and `sparsity_weight` is its penalty's β.
    """

    layer_name: ClassVar[str] = "autoencoder"

    kind: Literal["sparse", "variational"]
    sparsity: float
    sparsity_weight: float

    def modules_and_loss(self) -> tuple[list[Any], Any]:
        """Return the autoencoders, and their reconstruction loss or negative ELBO."""
        if self.kind == "variational":
            variational = [nn.VariationalAutoencoder(units) for units in self.layers]
            return variational, nn.NegativeELBO(self.weight_decay)
        # Only the first layer's inputs can lie outside the range of a sigmoid.
        sparse = [nn.SparseAutoencoder(units, i == 0) for i, units in enumerate(self.layers)]
        loss = nn.SparseReconstruction(self.weight_decay, self.sparsity, self.sparsity_weight)
        return sparse, loss


@dataclass(frozen=True)
class DeepBeliefNet(Stack):
    """A stack of restricted Boltzmann machines, for rows of length 1.

    `visible` is the kind of the first one's input units, and `gibbs_steps` is the k of CD-k.
    """

    layer_name: ClassVar[str] = "RBM"

    visible: Literal["gaussian", "bernoulli"]
    gibbs_steps: int

    def modules_and_loss(self) -> tuple[list[Any], Any]:
        """Return the RBMs, and contrastive divergence as their loss."""
        machines = [nn.RBM(self.layers[0], self.visible), *map(nn.RBM, self.layers[1:])]
        return machines, nn.ContrastiveDivergence(self.gibbs_steps, self.weight_decay)

    def first_layer_inputs(self, rows: Rows) -> Rows:
        """Scale the `rows` to unit variance and, for Bernoulli units, take their normal CDF."""
        standard = compact(rows * np.sqrt(rows.shape[1]))
        return standard if self.visible == "gaussian" else _normal_cdf(standard)


@dataclass(frozen=True)
class FineTuned(Head[FineTunedState]):
    """A head that pretrains a stack, adds a softmax layer, and then fine-tunes the whole.

    Attributes:
        stack: The layers.
        softmax: How the softmax layer is trained alone.
        fine_tuning: How the whole is trained.
        noise: The deviation of Gaussian noise on the inputs in fine-tuning.
    """

    stack: Stack
    softmax: Schedule
    fine_tuning: Schedule
    noise: float = 0.0

    def fit(self, inputs: Rows, targets: Any, run: Run) -> FineTunedState:
        """Run the three stages of training: the stack, the softmax layer, and both together."""
        pretrained, codes = self.stack.fit_transform(inputs, None, run)
        classes, decay = int(targets.max()) + 1, self.stack.weight_decay
        top = train_stage(
            nn.Classifier(nn.SigmoidEncoder(()), classes),
            nn.CrossEntropy(decay),
            (codes, targets),
            self.softmax,
            run.stage("softmax layer"),
            validation=run.validation(inputs, partial(self.stack.transform, pretrained)),
        )
        whole = train_stage(
            self._classifier(classes),
            nn.CrossEntropy(decay, self.noise),
            (self.stack.first_layer_inputs(inputs), targets),
            self.fine_tuning,
            run.stage("fine tuning"),
            params={"encoder": pretrained.encoder, **top["params"]},
            validation=run.validation(inputs, self.stack.first_layer_inputs),
        )
        return FineTunedState(**whole["params"])

    def transform(self, state: FineTunedState, inputs: Rows) -> Rows:
        """Return the activations of the stack's top layer."""
        return self.stack.transform(StackState(state.encoder), inputs)

    def probabilities(self, state: FineTunedState, inputs: Rows) -> Probabilities:
        """Return the softmax of the network's logits."""
        module = self._classifier(len(state.softmax["bias"]))
        rows = self.stack.first_layer_inputs(inputs)
        logits = apply_module(module, {"params": state._asdict()}, rows)
        return softmax(logits)

    def _classifier(self, classes: int) -> Any:
        """Build the Flax module of the stack under a softmax layer for this many `classes`."""
        return nn.Classifier(nn.SigmoidEncoder(self.stack.layers), classes)


def _normal_cdf(rows: Rows) -> Rows:
    """Apply the standard normal distribution function, which the Array API lacks, to `rows`."""
    if not is_jax(rows):
        return ndtr(rows)
    import jax.scipy.special

    return jax.scipy.special.ndtr(rows)
