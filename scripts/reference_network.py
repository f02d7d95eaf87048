"""Compare the Flax network with the reference one in PyTorch, on the same views, and time both.

    python scripts/reference_network.py [WEIGHTS]

It needs `torch` and `transformers`, on which geojax does not depend.
"""

import sys
from functools import partial

import numpy as np
import torch
from stages.timing import blob, timed
from transformers import Dinov2Model

import geojax
from geojax.data.weights import find_weights
from geojax.methods.image_network import image_features
from geojax.methods.view_features import ViewFeatures


@torch.inference_mode()
def reference(model: Dinov2Model, images: np.ndarray) -> np.ndarray:
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    tokens = model((torch.tensor(images)[:, None] / 255 - mean) / spread).last_hidden_state
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy()


def main() -> None:
    weights = find_weights(sys.argv[1] if sys.argv[1:] else ViewFeatures.weights)
    model, mesh = Dinov2Model.from_pretrained(weights.config.parent), geojax.load(blob(2000))
    for size, repeats in ((112, 3), (224, 1)):
        images = geojax.shaded_images(mesh, geojax.ShadedViews(size=size))[
            : 20 if repeats > 1 else 2
        ]
        own = timed(partial(image_features, weights, images), repeats)
        peer = timed(partial(reference, model, images), repeats)
        apart, usual = np.abs(own.result - peer.result).max(), peer.result.std()
        times = f"; {own.seconds:.2f} s against {peer.seconds:.2f} s" * (repeats > 1)
        print(f"{size} pixels: at most {apart:.1e} apart, of features of size {usual:.1f}{times}")


if __name__ == "__main__":
    main()
