"""Loading SigLIP's published weights, and running its two encoders. This module imports JAX."""

import string
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32

from geojax._base.errors import StorageError, UsageError, one_line
from geojax._base.optional import require
from geojax.nn.layers import Params
from geojax.nn.siglip import SiglipImage, SiglipText
from geojax.pretrained.running import NetworkFunction, WeightReader, compile_network, open_weights
from geojax.pretrained.weights import WeightFiles

Embeddings = Float32[np.ndarray, "_inputs _width"]

# The number of texts in every batch. It is fixed, so that the network is compiled only once.
_BATCH_SIZE = 2
# A table for `str.translate` that removes punctuation.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# The sizes of the base network. A published configuration leaves out those that are the same.
_BASE_SIZES = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
}


def encode_images(weights: WeightFiles, images: np.ndarray, precision: str) -> Embeddings:
    """Return an embedding of length 1 for each of the `images`, which are grey or in colour."""
    network, size = _load_image_encoder(weights, precision)
    if images.shape[1:3] != (size, size):
        raise UsageError(f"this network takes images of {size} pixels")
    return network(images)


def encode_texts(weights: WeightFiles, texts: Sequence[str], precision: str) -> Embeddings:
    """Return an embedding of length 1 for each of the `texts`.

    Raises:
        UsageError: A text has more tokens than the network takes.
    """
    network, tokenizer, length = _load_text_encoder(weights, precision)
    tokens = np.full((len(texts) + -len(texts) % _BATCH_SIZE, length), tokenizer.eos_id())
    for row, text in zip(tokens, texts, strict=False):
        # As in training, a text is in lower case, has no punctuation, and is padded with end marks.
        ids = tokenizer.encode(" ".join(text.lower().translate(_NO_PUNCTUATION).split()))
        if len(ids) >= length:
            raise UsageError(
                f"the words are too long: the network reads {length - 1} tokens, or some 40 words"
            )
        row[: len(ids)] = ids
    return np.concatenate(list(map(network, tokens.reshape(-1, _BATCH_SIZE, length))))[: len(texts)]


@lru_cache(maxsize=1)
def _load_image_encoder(weights: WeightFiles, precision: str) -> tuple[NetworkFunction, int]:
    """Return the compiled image encoder, and the number of pixels across the images it takes."""
    with open_weights(weights, precision) as reader:
        sizes, params = _convert_tower(reader, "vision", "post_layernorm")
        positions = reader.tensor("vision_model.embeddings.position_embedding.weight")
        projection = reader.patch_projection("vision_model.embeddings.patch_embedding")
        params["patches"] = {"positions": positions, "projection": projection}
        params["head"] = _convert_attention_pool(reader, "vision_model.head")
    patch = round((len(projection["kernel"]) / 3) ** 0.5)

    def to_colours(images: Any) -> Any:
        return (images if images.ndim == 4 else jnp.stack([images] * 3, axis=-1)) / 255

    network = _compile_encoder(SiglipImage(*sizes, patch, reader.operands), params, to_colours)
    return network, patch * round(len(positions) ** 0.5)


@lru_cache(maxsize=1)
def _load_text_encoder(weights: WeightFiles, precision: str) -> tuple[NetworkFunction, Any, int]:
    """Return the compiled text encoder, its tokenizer, and the number of tokens in a text."""
    with open_weights(weights, precision) as reader:
        sizes, params = _convert_tower(reader, "text", "final_layer_norm")
        words = reader.tensor("text_model.embeddings.token_embedding.weight")
        positions = reader.tensor("text_model.embeddings.position_embedding.weight")
        params["head"] = reader.dense("text_model.head")
    params |= {"words": {"embedding": words}, "positions": positions}
    file = weights.config.with_name("spiece.model")
    try:
        tokenizer = require("sentencepiece").SentencePieceProcessor(str(file))
    except (OSError, RuntimeError) as error:
        raise StorageError(f"{file}: is damaged ({one_line(error)}): fetch it again") from error
    module = SiglipText(*sizes, len(words), len(positions), reader.operands)
    return _compile_encoder(module, params, lambda tokens: tokens), tokenizer, module.length


def _convert_tower(
    reader: WeightReader, tower: str, final_norm: str
) -> tuple[tuple[int, int, int, int], Params]:
    """Return the sizes of the `vision` or `text` tower, and its blocks and final normalisation."""
    config = _BASE_SIZES | reader.config[f"{tower}_config"]
    width, layers, heads, hidden = (config[key] for key in _BASE_SIZES)
    attention = [f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
    params = {"norm": reader.norm(f"{tower}_model.{final_norm}")}
    for depth in range(layers):
        prefix = f"{tower}_model.encoder.layers.{depth}"
        params[f"blocks_{depth}"] = reader.block(prefix, attention, "layer_norm")
    return (width, layers, heads, hidden), params


def _convert_attention_pool(reader: WeightReader, head: str) -> Params:
    """Convert the image encoder's pooling `head`. Its constant query is projected in advance."""
    weight = reader.tensor(f"{head}.attention.in_proj_weight")
    bias, width = reader.tensor(f"{head}.attention.in_proj_bias"), weight.shape[1]
    return {
        "query": weight[:width] @ reader.tensor(f"{head}.probe").ravel() + bias[:width],
        "kv": {"kernel": weight[width:].astype(reader.operands).T, "bias": bias[width:]},
        "mix": reader.dense(f"{head}.attention.out_proj"),
        "norm": reader.norm(f"{head}.layernorm"),
        "fc1": reader.dense(f"{head}.mlp.fc1"),
        "fc2": reader.dense(f"{head}.mlp.fc2"),
    }


def _compile_encoder(module: Any, params: Params, prepare: Callable[[Any], Any]) -> NetworkFunction:
    """Compile either encoder, with `prepare` applied to its inputs and its outputs at length 1."""

    def embed(params: Params, inputs: Any) -> Any:
        return module.apply({"params": params}, prepare(inputs), method="embed")

    def pool(params: Params, tokens: list[Any]) -> Any:
        rows = module.apply({"params": params}, tokens[-1], method="pool")
        return rows / jnp.linalg.norm(rows, axis=1, keepdims=True)

    return compile_network(module.block(parent=None), params, embed, pool)
