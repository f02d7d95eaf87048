"""The parts of a transformer that the image and the text encoders share."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

Tokens = Float[Array, "inputs _tokens _width"]
Images = Float[Array, "inputs size size 3"]


class TransformerBlock(nn.Module):
    """Self-attention and then an MLP, each with layer normalisation first and a residual.

    Attributes:
        heads: The number of attention heads.
        hidden: The size of the MLP's hidden layer.
        operands: The type in which the dense layers multiply. They always add in float32.
        has_gains: Whether each of the two branches is scaled by a learned gain (LayerScale).
        exact_gelu: Whether the activation is the exact GELU, and not its approximation by tanh.
    """

    heads: int
    hidden: int
    operands: DTypeLike
    has_gains: bool = True
    exact_gelu: bool = True

    @nn.compact
    def __call__(self, tokens: Tokens) -> Tokens:
        width, layer = tokens.shape[-1], partial(mixed_dense, operands=self.operands)
        gains = self.param("gains", nn.initializers.ones, (2, width)) if self.has_gains else (1, 1)
        projected = layer(3 * width, name="qkv")(nn.LayerNorm(name="norm1")(tokens))
        by_head = projected.reshape(*tokens.shape[:2], 3, self.heads, -1)
        attended = attend(*by_head.transpose(2, 0, 3, 1, 4)).reshape(tokens.shape)
        tokens += gains[0] * layer(width, name="mix")(attended)
        hidden = layer(self.hidden, name="fc1")(nn.LayerNorm(name="norm2")(tokens))
        hidden = _exact_gelu(hidden) if self.exact_gelu else nn.gelu(hidden)
        return tokens + gains[1] * layer(width, name="fc2")(hidden)


def attend(queries: Array, keys: Array, values: Array) -> Float[Array, "inputs _ heads depth"]:
    """Return scaled dot-product attention, for arguments of `[inputs, heads, tokens, depth]`."""
    return (nn.softmax(queries @ keys.mT / keys.shape[-1] ** 0.5) @ values).swapaxes(1, 2)


def split_patches(images: Images, patch: int) -> Float[Array, "inputs patches pixels 3"]:
    """Cut square `images` into patches of `patch` pixels across, listed row by row."""
    count, side = len(images), images.shape[1] // patch
    grid = images.reshape(count, side, patch, side, patch, 3).swapaxes(2, 3)
    return grid.reshape(count, side**2, -1, 3)


def mixed_dense(units: int, operands: DTypeLike, name: str) -> nn.Dense:
    """Return a mixed-precision dense layer, which multiplies in `operands` and adds in float32."""

    def product(left: Array, right: Array, axes: Any, precision: Any) -> Array:
        left, right = left.astype(operands), right.astype(operands)
        return jax.lax.dot_general(left, right, axes, precision, np.float32)

    def keep_types(*args: Any, dtype: Any = None, inexact: bool = True) -> list[Any]:
        return list(args)

    return nn.Dense(units, dot_general=product, promote_dtype=keep_types, name=name)


def _exact_gelu(inputs: Array) -> Array:
    """Return the exact GELU by erf. Flax's uses erfc, which XLA runs several times as slowly."""
    return inputs * (1 + jax.lax.erf(inputs * 0.5**0.5)) / 2
