"""A small random network in SigLIP's published layout, and a reference implementation in NumPy."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.special import softmax
from sentencepiece import SentencePieceTrainer

from geojax.pretrained.references import background_names

WIDTH, HEADS, LAYERS, PATCH, SIDE, TOKENS, LENGTH = 32, 2, 2, 16, 4, 300, 48


def write_siglip(folder, seed=0):
    """Write the configuration, random weights and a tokenizer into `folder`, and return it."""
    shapes = {
        "vision_model.embeddings.position_embedding.weight": (SIDE**2, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.token_embedding.weight": (TOKENS, WIDTH),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
    }
    dense = {"vision_model.embeddings.patch_embedding": (WIDTH, 3, PATCH, PATCH)}
    squares = ["vision_model.head.attention.out_proj", "text_model.head"]
    norms = ["vision_model.post_layernorm", "vision_model.head.layernorm"]
    layers = [f"{t}_model.encoder.layers.{n}" for t in ("vision", "text") for n in range(LAYERS)]
    for layer in layers:
        squares += [f"{layer}.self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
        norms += [f"{layer}.layer_norm{number}" for number in (1, 2)]
    for layer in (*layers, "vision_model.head"):
        dense |= {f"{layer}.mlp.fc1": (4 * WIDTH, WIDTH), f"{layer}.mlp.fc2": (WIDTH, 4 * WIDTH)}
    dense |= dict.fromkeys(squares, (WIDTH, WIDTH))
    dense |= dict.fromkeys([*norms, "text_model.final_layer_norm"], (WIDTH,))
    for name, shape in dense.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(seed)
    tensors = {n: rng.normal(0, np.prod(s[1:]) ** -0.5, s).astype("f4") for n, s in shapes.items()}
    for name in tensors:
        tensors[name] *= 0.1 if name.endswith("bias") else 1  # or they drown the input
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    sizes["intermediate_size"] = 4 * WIDTH
    config = {"model_type": "siglip", "text_config": sizes}
    config["vision_config"] = sizes | {"image_size": PATCH * SIDE}
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    SentencePieceTrainer.train(
        sentence_iterator=iter((*background_names(), "0 1 2 3 4 5 6 7 8 9")),
        model_prefix=folder / "spiece",
        model_type="bpe",
        vocab_size=TOKENS,
        minloglevel=2,
    )
    return folder


class NumpySiglip:
    """SigLIP's two encoders in plain NumPy, on the tensors under their published names."""

    def __init__(self, tensors):
        self.tensors = tensors

    def image(self, colours):
        image = colours.transpose(2, 0, 1) / 127.5 - 1
        patches = [p.ravel() for row in np.split(image, SIDE, 1) for p in np.split(row, SIDE, 2)]
        x = self.dense("vision_model.embeddings.patch_embedding", np.array(patches))
        x, head = self.tower("vision_model", x, "post_layernorm"), "vision_model.head"
        weights, biases = (
            np.split(self.tensors[f"{head}.attention.in_proj_{kind}"], 3)
            for kind in ("weight", "bias")
        )
        inputs = zip((self.tensors[f"{head}.probe"][0], x, x), weights, biases, strict=True)
        x = self.dense(
            f"{head}.attention.out_proj", attention(*(y @ w.T + b for y, w, b in inputs))
        )
        (row,) = x + self.mlp(head, self.norm(f"{head}.layernorm", x))
        return row / np.linalg.norm(row)

    def text(self, tokens):
        x = self.tensors["text_model.embeddings.token_embedding.weight"][tokens]
        row = self.dense("text_model.head", self.tower("text_model", x, "final_layer_norm")[-1])
        return row / np.linalg.norm(row)

    def tower(self, name, x, last):
        x = x + self.tensors[f"{name}.embeddings.position_embedding.weight"]
        for layer in (f"{name}.encoder.layers.{number}" for number in range(LAYERS)):
            normal = self.norm(f"{layer}.layer_norm1", x)
            mixed = attention(*(self.dense(f"{layer}.self_attn.{n}_proj", normal) for n in "qkv"))
            x = x + self.dense(f"{layer}.self_attn.out_proj", mixed)
            x = x + self.mlp(layer, self.norm(f"{layer}.layer_norm2", x))
        return self.norm(f"{name}.{last}", x)

    def mlp(self, name, x):
        x = self.dense(f"{name}.mlp.fc1", x)
        gelu = x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))
        return self.dense(f"{name}.mlp.fc2", gelu)

    def dense(self, name, x):
        weight, bias = (self.tensors[f"{name}.{kind}"] for kind in ("weight", "bias"))
        return x @ weight.reshape(-1, x.shape[-1]).T + bias

    def norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]


def attention(*projections):
    """Return multi-head attention, for the projected queries, keys and values of one input."""
    heads = zip(*(np.hsplit(x, HEADS) for x in projections), strict=True)
    return np.hstack([softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in heads])
