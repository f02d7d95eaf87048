"""The transformer block that the image and the text encoders share."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from geojax.nn.layers import Params

Tokens = Float[Array, "inputs _tokens _width"]
Tensors = Mapping[str, np.ndarray]


class Block(nn.Module):
    """Attention and a two-layer network, each after a normalisation and added to the tokens.

    Attributes:
        heads: The number of attention heads.
        hidden: The size of the hidden layer.
        operands: The type in which the dense layers multiply. They always add in float32.
        has_gains: Whether each of the two is scaled by a learned gain (LayerScale).
        exact_gelu: Whether the activation is GELU itself, and not its approximation by tanh.
    """

    heads: int
    hidden: int
    operands: DTypeLike
    has_gains: bool = True
    exact_gelu: bool = True

    @nn.compact
    def __call__(self, tokens: Tokens) -> Tokens:
        width, layer = tokens.shape[-1], partial(dense, operands=self.operands)
        gains = self.param("gains", nn.initializers.ones, (2, width)) if self.has_gains else (1, 1)
        projected = layer(3 * width, name="qkv")(nn.LayerNorm(name="norm1")(tokens))
        by_head = projected.reshape(*tokens.shape[:2], 3, self.heads, -1)
        attended = attend(*by_head.transpose(2, 0, 3, 1, 4)).reshape(tokens.shape)
        tokens += gains[0] * layer(width, name="mix")(attended)
        hidden = layer(self.hidden, name="fc1")(nn.LayerNorm(name="norm2")(tokens))
        # By erf: XLA's erfc, which `nn.gelu` calls, is several times as slow.
        hidden = (
            hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
            if self.exact_gelu
            else nn.gelu(hidden)
        )
        return tokens + gains[1] * layer(width, name="fc2")(hidden)


def attend(
    queries: Array, keys: Array, values: Array
) -> Float[Array, "inputs queries heads depth"]:
    """Attention of `queries` on `keys` and `values`, each `[inputs, heads, tokens, depth]`."""
    return (nn.softmax(queries @ keys.mT / keys.shape[-1] ** 0.5) @ values).swapaxes(1, 2)


def dense(units: int, operands: DTypeLike, name: str) -> nn.Dense:
    """A layer of that `name` and so many `units`. It multiplies `operands`, and adds float32."""

    def product(left: Array, right: Array, axes: Any, precision: Any) -> Array:
        left, right = left.astype(operands), right.astype(operands)
        return jax.lax.dot_general(left, right, axes, precision, np.float32)

    def as_given(*args: Any, dtype: Any = None, inexact: bool = True) -> list[Any]:
        return list(args)

    return nn.Dense(units, dot_general=product, promote_dtype=as_given, name=name)


def published_dense(tensors: Tensors, operands: DTypeLike, *names: str) -> Params:
    """PyTorch's linear layers of these `names` among the `tensors`, as one of `operands`."""
    kernel, bias = (
        np.concatenate([tensors[f"{n}.{kind}"] for n in names]) for kind in ("weight", "bias")
    )
    return {"kernel": kernel.astype(operands).T, "bias": bias}


def published_norm(tensors: Tensors, name: str) -> Params:
    """PyTorch's layer normalisation of that `name` among the `tensors`."""
    return {"scale": tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}
