"""Time SigLIP's two encoders against their reference implementation."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import geojax
from geojax.pretrained.running import operand_type
from geojax.pretrained.upright import UprightViews
from geojax.pretrained.weights import SIGLIP, find_weights
from stages.timing import against, timed

_TEXTS = ["A Café's chair, with armrests!", "M3 x 12  hex-bolt"]


def siglip(path: Path) -> Iterator[list[str]]:
    """Yield the times in each precision, against PyTorch if that is installed."""
    folder, exact = find_weights(SIGLIP.usual, SIGLIP).config.parent, {}
    views = UprightViews(geojax.Siglip(), "z").first_stage(geojax.load(path))["images"][0]
    for precision in dict.fromkeys(["float32", operand_type("auto")]):
        network = geojax.Siglip(precision=precision)
        own = {
            "12 views": timed(partial(_in_pairs, network, views), 3),
            "Two texts": timed(partial(network.words, _TEXTS), 3),
            "A whole shape": timed(partial(_described, UprightViews(network), path), 3),
        }
        if not (find_spec("torch") and find_spec("transformers")):
            yield from (against(f"{name}, {precision}", own[name], "", None) for name in own)
            continue

        from stages.torch_peers import Siglip

        reference = Siglip(folder, precision)
        peers = [timed(partial(reference.images, views), 3)]
        peers += [timed(partial(reference.words, _TEXTS), 3), peers[0]]
        for (name, run), peer in zip(own.items(), peers, strict=True):
            rows, agreement = exact.setdefault(name, peer.result), ""
            if run.result is not None:
                agreement = f"Cosine {np.sum(np.float64(run.result) * rows, axis=1).min():.6f}"
            yield against(f"{name}, {precision}", run, "PyTorch", peer, agreement)


def _in_pairs(network: geojax.Siglip, views: np.ndarray) -> np.ndarray:
    """Run the `network` on the `views` two at a time, as it is run when a shape is described."""
    return np.concatenate([network(pair) for pair in np.split(views, len(views) // 2)])


def _described(descriptor: UprightViews, path: Path) -> None:
    """Load a shape and compute its `descriptor`."""
    descriptor(geojax.load(path))
