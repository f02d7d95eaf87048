"""The training loops: equal sizes, float32, batch size and updates. Compiling is not counted."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import optax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier, MLPRegressor

from geojax.models.autoencoder import Autoencoder, SparseReconstruction
from geojax.models.rbm import RBM, ContrastiveDivergence
from geojax.models.stack import Classifier, CrossEntropy
from geojax.training.batches import Schedule
from geojax.training.loop import train
from geojax.training.run import Run
from geojax.training.stacks import initial
from stages.timing import Timed, against, timed

_EPOCHS, _BATCH = 5, 50
_PLAIN_STEPS = optax.identity()


def training(_: Path) -> Iterator[list[str]]:
    def own(module: object, objective: object, data: object, *optimiser: object) -> Timed:
        start = initial(module, Run(), data[0] if isinstance(data, tuple) else data)
        schedule = Schedule(steps=0, epochs=_EPOCHS, batch_size=_BATCH)
        return timed(lambda: train(objective, start, data, schedule, Run(), *optimiser), 3)

    warnings.simplefilter("ignore", ConvergenceWarning)
    rng = np.random.default_rng(0)
    wide, targets = rng.random((1000, 1000), np.float32), rng.integers(10, size=1000, dtype="i4")
    narrow, rbm = wide[:, :400].copy(), RBM(1000, 1000, "bernoulli")
    peer = timed(lambda: BernoulliRBM(1000, batch_size=_BATCH, n_iter=_EPOCHS).fit(wide), 2)
    for name, optimiser in (("plain steps", [_PLAIN_STEPS]), ("Adam", [])):
        ours = own(rbm, ContrastiveDivergence(rbm), wide, *optimiser)
        yield against(f"RBM 1000-1000, {name}", ours, "scikit-learn, plain steps", peer)

    same = {"activation": "logistic", "batch_size": _BATCH, "max_iter": _EPOCHS}
    coder, classifier = Autoencoder(200, linear_decoder=True), Classifier((200, 100), 10)
    ours = own(coder, SparseReconstruction(coder, 1e-4, 0.1, 3.0), narrow)
    peer = timed(lambda: MLPRegressor(hidden_layer_sizes=200, **same).fit(narrow, narrow), 2)
    yield against("Autoencoder 400-200", ours, "scikit-learn", peer)
    ours = own(classifier, CrossEntropy(classifier, 1e-4), (narrow, targets))
    peer = timed(lambda: MLPClassifier((200, 100), **same).fit(narrow, targets), 2)
    yield against("Classifier 400-200-100-10", ours, "scikit-learn", peer)
