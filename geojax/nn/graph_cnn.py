"""Convolution over a graph's random-walk neighbours (Hechtlinger et al. 2017), in a LeNet."""

from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Params, weight_penalty
from geojax.nn.stack import PRECISION, dense

# Each node's neighbours, nearest first. Tuples, so that equal networks share one compilation.
Neighbours = tuple[tuple[int, ...], ...]

_activation = partial(nn.leaky_relu, negative_slope=0.1)


class GraphConvolution(nn.Module):
    """out[i] = b + Σ_r x[neighbours[i][r]] · W[r], with the same W at every node."""

    neighbours: Neighbours
    filters: int

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "*rows nodes channels"]
    ) -> Float[Array, "*rows nodes filters"]:
        table = np.array(self.neighbours)
        shape = (table.shape[1], inputs.shape[-1], self.filters)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.filters,), jnp.float32)
        # One plain matrix product, which XLA runs far faster than a contraction over two axes.
        gathered = inputs[..., table, :].reshape(*inputs.shape[:-1], -1)
        return jnp.dot(gathered, kernel.reshape(-1, self.filters), precision=PRECISION) + bias


class LeNet(nn.Module):
    """Graph convolutions, a hidden layer that is the descriptor, and a linear layer of `outputs`.

    `graphs` has the neighbours for each convolution. With `pooling`, the nodes are a square grid
    that is halved after each, by the maximum of 2 × 2.
    """

    graphs: tuple[Neighbours, ...]
    filters: tuple[int, ...]
    pooling: bool
    units: int
    outputs: int
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "rows nodes channels"], keys: Array | None = None
    ) -> tuple[Float[Array, "rows units"], Float[Array, "rows outputs"]]:
        """`keys`, one for each row, turn dropout on."""
        for depth, (graph, filters) in enumerate(zip(self.graphs, self.filters, strict=True)):
            inputs = GraphConvolution(graph, filters, name=f"layer_{depth}")(inputs)
            # The activation keeps the order of its inputs, so it can wait for the pooling.
            inputs = _activation(_pool(inputs) if self.pooling else inputs)
        flat = inputs.reshape(len(inputs), -1)
        if keys is not None and self.dropout:
            draw = partial(jax.random.bernoulli, p=1 - self.dropout, shape=flat.shape[1:])
            flat *= jax.vmap(draw)(keys) / (1 - self.dropout)
        codes = _activation(dense(self.units, "hidden")(flat))
        # From zero, so that the first steps do not turn the hidden units off to quiet it.
        last = nn.Dense(
            self.outputs, kernel_init=nn.initializers.zeros, precision=PRECISION, name="output"
        )
        return codes, last(codes)


@dataclass(frozen=True)
class LeNetLoss:
    """Cross-entropy for whole-number targets, and else half the squared error; plus (λ/2)‖W‖²."""

    network: LeNet
    weight_decay: float

    def __call__(self, params: Params, batch: Batch) -> Float[Array, ""]:
        inputs, targets = batch.data
        _, outputs = self.network.apply({"params": params}, inputs, batch.keys)
        if jnp.issubdtype(targets.dtype, jnp.integer):
            losses = optax.losses.softmax_cross_entropy_with_integer_labels(outputs, targets)
        else:
            losses = optax.losses.l2_loss(outputs, targets).sum(axis=1)
        return batch.mean(losses) + self.weight_decay * weight_penalty(params)


def _pool(inputs: Float[Array, "rows nodes channels"]) -> Float[Array, "rows quarter channels"]:
    """An odd side loses its last row and column."""
    rows, nodes, channels = inputs.shape
    side = round(nodes**0.5)
    even = inputs.reshape(rows, side, side, channels)[:, : side // 2 * 2, : side // 2 * 2]
    cells = even.reshape(rows, side // 2, 2, side // 2, 2, channels)
    return cells.max(axis=(2, 4)).reshape(rows, -1, channels)
