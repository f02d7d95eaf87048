"""Time the training loops at equal sizes, batches and updates, and the image network."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import optax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier, MLPRegressor

import geojax
from geojax import nn
from geojax.pretrained.weights import DINOV2, find_weights
from geojax.training import train
from stages.timing import Timed, against, timed

_EPOCHS = 5  # of each timed run
_BATCH = 50  # rows in a step
_SIDE = 29  # of the images that the GraphCNN takes, as in the thesis
_ADAM, _PLAIN_STEPS = optax.adam(0.003), optax.sgd(0.003)

_WHOLE_NETWORK = geojax.Dinov2(patches="all", features="last", precision="float32")

_RNG = np.random.default_rng(0)
_WIDE, _NARROW, _IMAGES = (
    _RNG.random((1000, *s), np.float32) for s in ([1000], [400], [_SIDE**2, 4])
)
_TARGETS = _RNG.integers(10, size=1000, dtype=np.int32)

_SPARSE, _CLASSIFIER = "Sparse autoencoder 400-200", "Classifier 400-200-100-10"


def training(_: Path) -> Iterator[list[str]]:
    """Yield the training times against scikit-learn."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    peer = timed(lambda: BernoulliRBM(1000, batch_size=_BATCH, n_iter=_EPOCHS).fit(_WIDE), 3)
    for name, optimiser in ((", plain steps", _PLAIN_STEPS), ("", _ADAM)):
        own = _time_training(nn.RBM(1000), nn.ContrastiveDivergence(), _WIDE, optimiser)
        yield against(f"RBM 1000-1000{name}", own, "scikit-learn, plain steps", peer)

    same = {"activation": "logistic", "batch_size": _BATCH, "max_iter": _EPOCHS}
    peer = timed(lambda: MLPRegressor(hidden_layer_sizes=200, **same).fit(_NARROW, _NARROW), 3)
    yield against(_SPARSE, _sparse(), "scikit-learn", peer)
    peer = timed(lambda: MLPClassifier((200, 100), **same).fit(_NARROW, _TARGETS), 3)
    yield against(_CLASSIFIER, _classifier(), "scikit-learn", peer)


def pytorch(path: Path) -> Iterator[list[str]]:
    """Yield the training and inference times against PyTorch, if that is installed."""
    weights, images = find_weights(DINOV2.usual), geojax.shaded_images(geojax.load(path))
    own = {
        _SPARSE: _sparse(),
        "Variational autoencoder 400-200": _variational(),
        _CLASSIFIER: _classifier(),
        "GraphCNN of `deepsnf`": _graph_network(),
        "The image network on 20 whole views": timed(partial(_WHOLE_NETWORK, images)),
    }
    if not (find_spec("torch") and find_spec("transformers")):
        yield from (against(name, run, "", None) for name, run in own.items())
        return

    from stages import torch_peers as peers

    losses = [
        (peers.sparse_autoencoder(400, 200), (_NARROW,)),
        (peers.variational_autoencoder(400, 200), (_NARROW,)),
        (peers.classifier(400, 200, 100, 10), (_NARROW, _TARGETS)),
        (peers.lenet(_SIDE, (4, 8, 16), 100, 10, 0.3), (_IMAGES, _TARGETS)),
    ]
    *loops, (name, network) = own.items()
    for (loop, run), (loss, data) in zip(loops, losses, strict=True):
        yield against(
            loop, run, "PyTorch", timed(partial(peers.train, loss, data, _EPOCHS, _BATCH))
        )
    peer = timed(partial(peers.image_network(weights.config.parent), images))
    apart, usual = np.abs(network.result - peer.result).max(), peer.result.std()
    yield against(name, network, "PyTorch", peer, f"Within {apart:.0e}, of features of {usual:.1f}")


def _sparse() -> Timed:
    """Time the training of a sparse autoencoder."""
    return _time_training(nn.SparseAutoencoder(200), nn.SparseReconstruction(), _NARROW)


def _variational() -> Timed:
    """Time the training of a variational autoencoder."""
    return _time_training(nn.VariationalAutoencoder(200), nn.NegativeELBO(1e-4), _NARROW)


def _classifier() -> Timed:
    """Time the training of a classifier with two hidden layers."""
    classifier = nn.Classifier(nn.SigmoidEncoder((200, 100)), 10)
    return _time_training(classifier, nn.CrossEntropy(1e-4), (_NARROW, _TARGETS))


def _graph_network() -> Timed:
    """Time the training of `deepsnf`'s GraphCNN."""
    graphs = tuple(nn.walk_neighbours(nn.grid_graph(_SIDE >> depth), 1, 9) for depth in range(2))
    network = nn.GraphCNN(graphs, (8, 16), 10, pooling=True, dropout=0.3)
    return _time_training(network, nn.CrossEntropy(1e-4), (_IMAGES, _TARGETS))


def _time_training(module: Any, loss: Any, data: Any, optimiser: Any = _ADAM) -> Timed:
    """Time the training of a `module`. Its initial weights are drawn beforehand, as the peers'
    are.
    """
    start = train(module, loss, data, optimiser, steps=0).params
    return timed(
        partial(
            train, module, loss, data, optimiser, epochs=_EPOCHS, batch_size=_BATCH, params=start
        )
    )
