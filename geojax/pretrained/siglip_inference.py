"""Running SigLIP with its published weights."""

import string
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, UInt8
from sentencepiece import SentencePieceProcessor

from geojax._base.errors import StorageError, UsageError, one_line
from geojax.nn.siglip import published_image, published_text
from geojax.pretrained.running import layer_by_layer, published
from geojax.pretrained.weights import Weights

Network = Callable[[np.ndarray], np.ndarray]
Rows = Float32[np.ndarray, "_inputs _width"]

_TEXTS_AT_ONCE = 2  # every batch has one size, so the network is compiled once
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def image_rows(
    weights: Weights, images: UInt8[np.ndarray, "images size size *_"], operands: str
) -> Rows:
    """A row of length 1 for each of the `images`, in grey or in colour."""
    network, size = _image_network(weights, operands)
    if images.shape[1:3] != (size, size):
        raise UsageError(f"this network takes images of {size} pixels")
    return network(images)


def text_rows(weights: Weights, texts: Sequence[str], operands: str) -> Rows:
    """A row of length 1 for each of the `texts`.

    Raises:
        UsageError: One has more tokens than the network takes.
    """
    network, tokenizer, length = _text_network(weights, operands)
    tokens = np.full((len(texts) + -len(texts) % _TEXTS_AT_ONCE, length), tokenizer.eos_id())
    for row, text in zip(tokens, texts, strict=False):
        # As in training: lower case, no punctuation, and padded with the mark for the end.
        numbers = tokenizer.encode(" ".join(text.lower().translate(_NO_PUNCTUATION).split()))
        if len(numbers) >= length:
            raise UsageError(
                f"the words are too long: the network reads {length - 1} tokens, or some 40 words"
            )
        row[: len(numbers)] = numbers
    batches = tokens.reshape(-1, _TEXTS_AT_ONCE, length)
    return np.concatenate(list(map(network, batches)))[: len(texts)]


@lru_cache(maxsize=1)
def _image_network(weights: Weights, operands: str) -> tuple[Network, int]:
    with published(weights) as (config, tensors):
        module, params = published_image(config, tensors, jnp.dtype(operands))
    size = module.patch * round(len(params["patches"]["positions"]) ** 0.5)

    def colours(images: Any) -> Any:
        return (images if images.ndim == 4 else jnp.stack([images] * 3, axis=-1)) / 255

    return _compiled(module, params, colours), size


@lru_cache(maxsize=1)
def _text_network(weights: Weights, operands: str) -> tuple[Network, SentencePieceProcessor, int]:
    with published(weights) as (config, tensors):
        module, params = published_text(config, tensors, jnp.dtype(operands))
    try:
        tokenizer = SentencePieceProcessor(str(file := weights.config.with_name("spiece.model")))
    except (OSError, RuntimeError) as error:
        raise StorageError(f"{file}: is damaged ({one_line(error)}): fetch it again") from error
    return _compiled(module, params, lambda tokens: tokens), tokenizer, module.length


def _compiled(module: Any, params: Any, prepare: Callable[[Any], Any]) -> Network:
    def embed(params: Any, inputs: Any) -> Any:
        return module.apply({"params": params}, prepare(inputs), method="embed")

    def pool(params: Any, tokens: list[Any]) -> Any:
        rows = module.apply({"params": params}, tokens[-1], method="pool")
        return rows / jnp.linalg.norm(rows, axis=1, keepdims=True)

    return layer_by_layer(module.block(parent=None), params, embed, pool)
