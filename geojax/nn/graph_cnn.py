"""Convolution over a graph's random-walk neighbours (Hechtlinger et al. 2017), in a LeNet."""

from functools import partial, reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from geojax.nn.graphs import Neighbours
from geojax.nn.layers import PRECISION, AnyArray, dense

# A leaky ReLU. Its slope is part of the network's definition, and no tuning of it is on record.
_activation = partial(nn.leaky_relu, negative_slope=0.1)


class GraphConvolution(nn.Module):
    """A graph convolution with weights W: `out[i] = b + Σ_r x[neighbours[i][r]] · W[r]`.

    Attributes:
        neighbours: Each node's neighbours, nearest first, as `walk_neighbours` gives them.
        filters: The number of output channels.
        pooling: Whether 2 × 2 max pooling follows. The nodes must then form a square grid.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> layer = nn.GraphConvolution(nn.walk_neighbours(nn.grid_graph(4), 1, 9), filters=5)
        >>> inputs = jnp.ones((7, 16, 2))  # [rows, nodes, channels]
        >>> layer.apply(layer.init(jax.random.key(0), inputs), inputs).shape
        (7, 16, 5)
    """

    neighbours: Neighbours
    filters: int
    pooling: bool = False

    @nn.compact
    def __call__(
        self, inputs: Float[AnyArray, "*rows nodes channels"]
    ) -> Float[Array, "*rows _outputs filters"]:
        is_jax = isinstance(self.neighbours, jax.Array)  # as part of a fitted state under `jit`
        table: Any = self.neighbours if is_jax else np.array(self.neighbours)
        table = _by_pooling_cell(table) if self.pooling else table[None]
        shape = (table.shape[-1], inputs.shape[-1], self.filters)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.filters,), jnp.float32)
        # One plain matrix product, which XLA runs far faster than a contraction over two axes. The
        # kernel's gradient is faster if it comes out transposed.
        matrix = _unfused(kernel.reshape(-1, self.filters).T).T
        outputs = jnp.dot(_neighbourhoods(inputs, table), matrix, precision=PRECISION)
        outputs = _largest_of_four(outputs.reshape(4, -1)) if self.pooling else outputs
        return outputs.reshape(*inputs.shape[:-2], table.shape[1], self.filters) + bias


class GraphCNN(nn.Module):
    """Graph convolutions, a hidden layer that is the descriptor, and a linear output layer.

    It takes `[rows, nodes, channels]`. Train it with `CrossEntropy` or `SquaredError`.

    Attributes:
        graphs: The neighbours for each convolution.
        filters: The number of channels of each convolution.
        outputs: The size of the last layer, such as the number of classes.
        units: The size of the hidden layer.
        pooling: Whether 2 × 2 max pooling follows each convolution. The nodes must then form a
            square grid.
        dropout: The share of the hidden layer's inputs that is dropped in training.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> graphs = tuple(nn.walk_neighbours(nn.grid_graph(side), 1, 9) for side in (8, 4))
        >>> module, inputs = nn.GraphCNN(graphs, (4, 8), 3, pooling=True), jnp.ones((7, 64, 1))
        >>> variables = module.init(jax.random.key(0), inputs)
        >>> module.apply(variables, inputs).shape
        (7, 3)
        >>> module.apply(variables, inputs, method="embed").shape
        (7, 100)
    """

    graphs: tuple[Neighbours, ...]
    filters: tuple[int, ...]
    outputs: int
    units: int = 100
    pooling: bool = False
    dropout: float = 0.0

    def setup(self) -> None:
        """Create the convolutions, the hidden layer and the output layer."""
        self.layer = list(
            map(partial(GraphConvolution, pooling=self.pooling), self.graphs, self.filters)
        )
        self.hidden = dense(self.units)
        # With random output weights, the first steps would shrink the logits by turning the hidden
        # units off. So these weights start at zero.
        self.output = nn.Dense(self.outputs, kernel_init=nn.initializers.zeros, precision=PRECISION)

    def __call__(
        self, inputs: Float[AnyArray, "*rows nodes channels"], keys: Array | None = None
    ) -> Float[Array, "*rows outputs"]:
        return self.output(self.embed(inputs, keys))

    def embed(
        self, inputs: Float[AnyArray, "*rows nodes channels"], keys: Array | None = None
    ) -> Float[Array, "*rows units"]:
        """Return the hidden layer's activations for the `inputs`.

        Passing `keys`, a random key for each row, turns dropout on.
        """
        for convolution in self.layer:
            # The activation is monotonic, so pooling first gives the same result for less work.
            inputs = _activation(convolution(inputs))
        flat = inputs.reshape(*inputs.shape[:-2], -1)
        if keys is not None and self.dropout:
            draw = partial(jax.random.bernoulli, p=1 - self.dropout, shape=flat.shape[1:])
            flat *= jax.vmap(draw)(keys) / (1 - self.dropout)
        return _activation(self.hidden(flat))


def _neighbourhoods(
    inputs: Float[AnyArray, "*rows nodes channels"], table: Int[AnyArray, "groups _nodes count"]
) -> Float[Array, "_ _"]:
    """Return the channels of each node's neighbours side by side, by group, row and node.

    All rows' nodes are numbered in one run, since XLA's gradient of such a gather is much faster.
    """
    nodes, channels = inputs.shape[-2:]
    rows = _unfused(jnp.reshape(inputs, (-1, nodes, channels)))
    indices = table[:, None] + nodes * jnp.arange(rows.shape[0])[:, None, None]
    gathered = jnp.take(rows.reshape(-1, channels), indices.ravel(), axis=0, mode="clip")
    return gathered.reshape(-1, table.shape[-1] * channels)


def _unfused(array: Array) -> Array:
    """Return an `array` unchanged, but on a CPU through a loop, so that XLA keeps it in memory.

    XLA would otherwise compute each entry anew wherever a gather reads it, which is five times as
    slow. `optimization_barrier` does not prevent that.
    """
    return jax.lax.platform_dependent(array, cpu=partial(jax.lax.map, jnp.copy), default=jnp.copy)


def _by_pooling_cell(table: Int[AnyArray, "nodes count"]) -> Int[AnyArray, "4 cells count"]:
    """Arrange the `table` of a square grid's neighbours by the corners of its 2 × 2 cells.

    Pooling then compares four contiguous runs of nodes. If the grid's side is odd, its last row and
    column are dropped.
    """
    side, count = round(len(table) ** 0.5), table.shape[1]
    even = table.reshape(side, side, count)[: side // 2 * 2, : side // 2 * 2]
    cells = even.reshape(side // 2, 2, side // 2, 2, count)
    return cells.transpose(1, 3, 0, 2, 4).reshape(4, -1, count)


@jax.custom_jvp
def _largest_of_four(corners: Array) -> Array:
    """Return the maximum along the first axis, which has four entries."""
    return reduce(jnp.maximum, jnp.unstack(corners))


@_largest_of_four.defjvp
def _largest_of_four_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Pass on the first winner's tangent. JAX's own rule shares it among ties, which is slower."""
    largest, winner = _largest_of_four(*primals), jnp.int8(3)
    for corner in (2, 1, 0):
        winner = jnp.where(primals[0][corner] == largest, corner, winner)
    passed = (jnp.where(winner == n, own, 0) for n, own in enumerate(jnp.unstack(tangents[0])))
    return largest, reduce(jnp.add, passed)
