"""A small random network in DINOv2's published layout, and a reference implementation in NumPy."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.special import ndtr, softmax

WIDTH, HEADS, LAYERS, PATCH, SIDE = 32, 2, 2, 14, 4


def write_network(folder, seed=0):
    """Write the configuration and random weights into `folder`, and return it."""
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + SIDE**2, WIDTH),
    }
    dense = {"embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH)}
    dense["layernorm"] = (WIDTH,)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            dense[f"{layer}.attention.{name}"] = (WIDTH, WIDTH)
        dense |= {f"{layer}.mlp.fc1": (4 * WIDTH, WIDTH), f"{layer}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        dense |= {f"{layer}.norm{number}": (WIDTH,) for number in (1, 2)}
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
    for name, shape in dense.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {n: rng.normal(0, np.prod(s[1:]) ** -0.5, s).astype("f4") for n, s in shapes.items()}
    config = {"model_type": "dinov2", "hidden_size": WIDTH, "patch_size": PATCH, "mlp_ratio": 4}
    config |= {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def by_hand(weights, grey, kept=range(SIDE**2)):
    """Return the class token and the mean patch token of one `grey` image, computed in NumPy.

    The image must have the size that the position embeddings were made for.
    """

    def dense(name, x):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    colours = zip((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), strict=True)
    image = np.array([(grey / 255 - mean) / spread for mean, spread in colours])
    patches = [p.ravel() for row in np.split(image, SIDE, 1) for p in np.split(row, SIDE, 2)]
    x = dense("embeddings.patch_embeddings.projection", np.array(patches))
    x = np.vstack([weights["embeddings.cls_token"][0], x])
    x += weights["embeddings.position_embeddings"][0]
    x = x[[0, *np.add(kept, 1)]]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        normal, names = norm(f"{layer}.norm1", x), ("query", "key", "value")
        parts = (np.hsplit(dense(f"{layer}.attention.attention.{n}", normal), HEADS) for n in names)
        heads = [
            softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in zip(*parts, strict=True)
        ]
        mixed = dense(f"{layer}.attention.output.dense", np.hstack(heads))
        x = x + weights[f"{layer}.layer_scale1.lambda1"] * mixed
        hidden = dense(f"{layer}.mlp.fc1", norm(f"{layer}.norm2", x))
        x += weights[f"{layer}.layer_scale2.lambda1"] * dense(
            f"{layer}.mlp.fc2", hidden * ndtr(hidden)
        )
    x = norm("layernorm", x)
    return np.append(x[0], x[1:].mean(0))
