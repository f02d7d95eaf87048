import json
import os
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest

from geojax.errors import StorageError, TrainingError
from geojax.neighbours.walks import grid_graph, walk_neighbours
from geojax.nn.autoencoder import Autoencoder, SparseReconstruction
from geojax.nn.graph_cnn import LeNet, LeNetLoss
from geojax.nn.rbm import RBM, ContrastiveDivergence
from geojax.nn.stack import Classifier, CrossEntropy
from geojax.training import checkpoints, loop
from geojax.training.batches import Schedule, batch_indices
from geojax.training.loop import train
from geojax.training.run import Run

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(23, 4)).astype(np.float32)
TARGETS = RNG.normal(size=23).astype(np.float32)
SCHEDULE = Schedule(steps=350, batch_size=10, learning_rate=0.02)


def squares(params, batch):
    inputs, targets = batch.data
    return batch.mean((inputs @ params - targets) ** 2)


def fit(run, schedule=SCHEDULE, **options):
    return train(squares, np.zeros(4, np.float32), (INPUTS, TARGETS), schedule, run, **options)


def test_it_finds_the_least_squares_solution():
    trained = fit(Run(), Schedule(steps=600, learning_rate=0.05))
    np.testing.assert_allclose(trained.params, np.linalg.lstsq(INPUTS, TARGETS)[0], atol=1e-4)
    assert trained.losses.shape == (600,)
    assert trained.losses[0] == pytest.approx(np.mean(TARGETS**2))


@pytest.mark.parametrize("devices", [1, 3, 4, 16])
def test_an_epoch_shows_each_example_once(devices):
    indices = batch_indices(0, np.arange(3, 6), examples=23, batches=3, devices=devices)
    assert sorted(indices[indices >= 0]) == list(range(23))


def test_the_seed_decides_the_result():
    np.testing.assert_array_equal(fit(Run(1)).params, fit(Run(1)).params)
    assert np.any(fit(Run(1)).params != fit(Run(2)).params)


def test_an_interrupted_run_goes_on_and_ends_like_an_unbroken_one(tmp_path, monkeypatch):
    saved, save = [], checkpoints.save

    def save_and_stop(folder, step, state):
        save(folder, step, state)
        saved.append(step)
        if step == 200:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(checkpoints, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(Run(checkpoints=tmp_path))
    resumed, unbroken = fit(Run(checkpoints=tmp_path)), fit(Run())
    assert saved == [100, 200, 300, 350]
    np.testing.assert_array_equal(resumed.params, unbroken.params)
    np.testing.assert_array_equal(resumed.losses, unbroken.losses)


def test_a_damaged_checkpoint_is_trained_again(tmp_path):
    expected = fit(Run(checkpoints=tmp_path))
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        path.write_bytes(b"")
    (tmp_path / "2026").mkdir()
    mine = [tmp_path / "notes.txt", tmp_path / "2026" / "results.csv"]
    for path in mine:
        path.write_text("mine")
    np.testing.assert_array_equal(fit(Run(checkpoints=tmp_path)).params, expected.params)
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_the_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    run, start = Run(checkpoints=tmp_path), np.zeros(4, np.float32)
    usual = {"objective": squares, "params": start, "data": (INPUTS, TARGETS), "schedule": SCHEDULE}
    expected = train(**usual, run=run)
    for change in (
        {"data": (INPUTS, -TARGETS)},
        {"params": start + 1},
        {"objective": lambda params, batch: 2 * squares(params, batch)},
        {"schedule": Schedule(steps=350, batch_size=10)},
        {"optimiser": optax.scale_by_adam(b1=0.5)},
        {"run": Run(1, tmp_path)},
    ):
        with pytest.raises(StorageError, match="other data, another model"):
            train(**usual | {"run": run} | change)
    np.testing.assert_array_equal(train(**usual, run=run).params, expected.params)


def test_divergence_is_an_error_that_names_the_stage():
    with pytest.raises(TrainingError, match=r"NaN.*of fine tuning"):
        fit(Run().stage("fine tuning"), Schedule(learning_rate=1e30))


def differences_between_one_and_four_devices():
    """Plain gradient descent, since Adam would hide a gradient that is four times too large."""
    assert jax.local_device_count() == 4
    sparse = SparseReconstruction(Autoencoder(6, True), 0.01, 0.1, 3.0)
    noisy = CrossEntropy(Classifier((6,), 3), 0.01, noise=0.3)
    gibbs = ContrastiveDivergence(RBM(4, 6, "gaussian"), 2, 0.01)
    square = tuple(map(tuple, walk_neighbours(grid_graph(2), 1, 3).tolist()))
    graph = LeNetLoss(LeNet((square,), (3,), False, 5, 3, dropout=0.3), 0.01)
    for objective, module, data in [
        (gibbs, gibbs.rbm, INPUTS),
        (graph, graph.network, (INPUTS[..., None], np.arange(23) % 3)),
        (sparse, sparse.autoencoder, INPUTS),
        (sparse, sparse.autoencoder, INPUTS[:3]),
        (noisy, noisy.classifier, (INPUTS, np.arange(23) % 3)),
    ]:
        start = module.init(jax.random.key(0), jax.device_put(jax.tree.leaves(data)[0]))["params"]
        one, four = (
            train(objective, start, data, SCHEDULE, Run(devices=devices), optax.identity()).params
            for devices in (tuple(jax.devices()[:1]), None)
        )
        yield max(
            map(float, jax.tree.leaves(jax.tree.map(lambda a, b: abs(a - b).max(), one, four)))
        )


def test_four_devices_give_the_result_of_one():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, __file__], env=environment)
    np.testing.assert_allclose(json.loads(printed), np.zeros(5), atol=1e-5)


if __name__ == "__main__":
    print(json.dumps(list(differences_between_one_and_four_devices())))
