"""Features that a convolutional GAN learns from square matrices, without labels."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from geojax import nn
from geojax._base.arrays import compact, matmul
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.networks import Variables, apply_module, train_stage
from geojax.learning.whitening import Logarithms, Whitening, WhiteningState
from geojax.training.run import Run
from geojax.training.schedule import Schedule


class AdversarialState(NamedTuple):
    """The fitted whitening, the typical length of a whitened row, and the network's variables."""

    whitening: WhiteningState
    row_norm: float
    variables: Variables


@dataclass(frozen=True)
class AdversarialFeatures(Transform[AdversarialState]):
    """A transform that gives the features of a `ConvolutionalGAN`, with rows as square images.

    The rows are whitened and rotated back into their own coordinates (ZCA), so that each entry
    stays at its pixel.

    Attributes:
        whitening: How the rows are whitened.
        filters: The number of channels of each convolution.
        latents: The length of the generator's random input.
        schedule: How the network is trained.
    """

    whitening: Whitening
    filters: tuple[int, ...]
    latents: int
    schedule: Schedule

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> AdversarialState:
        """Fit the whitening, and train the GAN on the whitened images."""
        whitening, white = self.whitening.fit_transform(inputs, targets, run)
        state = AdversarialState(whitening, max(float(np.sqrt(white.var(axis=0).sum())), 1.0), {})
        images, optimiser = self._images(state, inputs), _adam(self.schedule.learning_rate)
        module, loss = self._module(images), nn.AdversarialLoss()
        stage, held = run.stage("GAN"), run.validation_inputs(inputs, partial(self._images, state))
        trained = train_stage(
            module, loss, images, self.schedule, stage, optimiser, validation=held
        )
        return state._replace(variables=trained)

    def transform(self, state: AdversarialState, inputs: Rows | Logarithms) -> Rows:
        """Return the trained network's features of the `inputs`."""
        images = self._images(state, inputs)
        return apply_module(self._module(images), state.variables, images)

    def _images(self, state: AdversarialState, inputs: Rows | Logarithms) -> Any:
        """Turn rows into whitened square images, whose pixels have a typical size of 1."""
        side = round(len(state.whitening.centre) ** 0.5)
        pixels = matmul(self.whitening.transform(state.whitening, inputs), state.whitening.axes)
        return compact(pixels * side / state.row_norm).reshape(-1, side, side)

    def _module(self, images: Any) -> Any:
        """Build the Flax module for `images` of this size."""
        return nn.ConvolutionalGAN(images.shape[1], self.filters, self.latents)


@cache  # repeated fits share their compilation only if they get the same optimiser object
def _adam(learning_rate: float) -> Any:
    """Return Adam with β₁ = 0.5, which steadies the training of a GAN (Radford et al. 2016)."""
    import optax

    return optax.adam(learning_rate, b1=0.5)
