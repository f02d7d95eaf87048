import errno
import json
import os
import shutil
import subprocess
import sys
from unittest.mock import patch

import flax.linen as linen
import jax
import numpy as np
import optax
import pytest

from geojax import nn
from geojax._base.errors import DataError, StorageError, TrainingError, UsageError
from geojax.training import Run, Schedule, pretrain_stack, resuming, train
from geojax.training.batching import BatchOrder

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(23, 4)).astype(np.float32)
TARGETS = RNG.normal(size=23).astype(np.float32)
LABELS = np.arange(23) % 3
LINEAR = linen.Dense(1, use_bias=False)
DEFAULTS = {
    "module": LINEAR,
    "loss": nn.SquaredError(),
    "data": (INPUTS, TARGETS),
    "optimiser": optax.adam(0.02),
}


def fit(**changes):
    return train(**DEFAULTS | {"steps": 350, "batch_size": 10} | changes)


def assert_same(first, second):
    jax.tree.map(
        np.testing.assert_array_equal, *((t.variables, t.metrics) for t in (first, second))
    )


class Normalised(linen.Module):
    @linen.compact
    def __call__(self, inputs, train):
        hidden = linen.BatchNorm(use_running_average=not train, momentum=0.9)(inputs)
        return linen.Dense(3)(linen.Dropout(0.5, deterministic=not train)(linen.Dense(16)(hidden)))


@pytest.mark.parametrize(
    "optimiser",
    [
        optax.adam(optax.cosine_decay_schedule(0.05, 600)),
        optax.adamw(0.02, weight_decay=0),
        optax.chain(optax.clip(1), optax.sgd(0.1, momentum=0.5)),
        optax.inject_hyperparams(optax.sgd)(learning_rate=0.2),
        optax.MultiSteps(optax.sgd(0.2), 2),
        optax.lbfgs(),
        optax.chain(optax.sgd(0.2), optax.contrib.reduce_on_plateau(patience=500)),
        optax.linear_schedule(0.05, 0, 600),
        0.02,
    ],
)
def test_any_optimiser_finds_the_least_squares_solution(optimiser):
    trained = fit(
        optimiser=optimiser, steps=600, batch_size=99, params={"kernel": np.zeros((4, 1))}
    )
    solution = np.linalg.lstsq(INPUTS, TARGETS)[0]
    np.testing.assert_allclose(trained.params["kernel"][:, 0], solution, atol=1e-3)
    assert trained.metrics["loss"].shape == (600,)
    assert trained.metrics["loss"][0] == pytest.approx(np.mean(TARGETS**2) / 2)


def test_it_takes_the_steps_of_a_plain_optax_loop():
    optimiser, params = optax.adamw(0.05, weight_decay=0.3), {"kernel": np.ones((4, 1), "f4")}
    trained = fit(optimiser=optimiser, steps=20, batch_size=99, params=params)
    state = optimiser.init(params)
    for _ in range(20):
        gradient = INPUTS.T @ (INPUTS @ params["kernel"] - TARGETS[:, None]) / 23
        changes, state = optimiser.update({"kernel": gradient}, state, params)
        params = optax.apply_updates(params, changes)
    np.testing.assert_allclose(trained.params["kernel"], params["kernel"], atol=1e-5)


def test_a_loss_may_be_a_plain_function_of_each_row_with_its_own_metrics():
    def loss(module, batch):
        errors = module(batch.inputs["x"])[:, 0] - batch.targets
        return errors**2 / 2, {"absolute": abs(errors)}

    data = {"x": INPUTS}, TARGETS
    trained = fit(loss=loss, data=data, validation=data)
    np.testing.assert_allclose(trained.params["kernel"], fit().params["kernel"], atol=1e-5)
    expected = np.abs(trained.apply(INPUTS)[:, 0] - TARGETS).mean()
    assert trained.validation["absolute"][-1] == pytest.approx(expected)
    assert trained.checks.tolist() == [100, 200, 300, 350]


def test_dropout_and_batch_statistics_are_on_in_training_alone():
    data = 5 + 3 * INPUTS, LABELS
    trained = fit(module=Normalised(), loss=nn.CrossEntropy(), data=data, validation=data)
    running = trained.variables["batch_stats"]["BatchNorm_0"]["mean"]
    np.testing.assert_allclose(running, data[0].mean(axis=0), atol=0.3)
    expected = optax.losses.softmax_cross_entropy_with_integer_labels(
        trained.apply(data[0]), LABELS
    )
    assert trained.validation["loss"][-1] == pytest.approx(expected.mean())
    assert trained.metrics["loss"][-50:].mean() > trained.validation["loss"][-1]


def test_the_callback_gets_metrics_and_can_stop_training():
    reports = []
    trained = fit(check_every=30, callback=lambda p: reports.append(p) or p.step == 90)
    assert [progress.step for progress in reports] == [30, 60, 90] and trained.step == 90
    assert reports[1].training["loss"] == pytest.approx(trained.metrics["loss"][30:60].mean())
    assert_same(trained, fit(steps=90, check_every=30))


def test_early_stopping_returns_the_best_and_stays_stopped(tmp_path):
    memorising = linen.Sequential((linen.Dense(64), linen.relu, linen.Dense(1)))
    options = {
        "module": memorising,
        "data": (INPUTS[:12], TARGETS[:12]),
        "validation": (INPUTS[12:], TARGETS[12:]),
        "check_every": 5,
        "patience": 3,
        "run": Run(checkpoints=tmp_path),
    }
    trained = fit(**options)
    best = trained.validation["loss"].argmin()
    assert len(trained.checks) == best + 4 < 70 and trained.step == trained.checks[best]
    error = np.mean((trained.apply(INPUTS[12:])[:, 0] - TARGETS[12:]) ** 2) / 2
    assert error == pytest.approx(trained.validation["loss"][best])
    assert_same(fit(**options), trained)


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"patience": 2}, UsageError, "pass validation"),
        (
            {"patience": 2, "validation": (INPUTS, TARGETS), "monitor": "f1"},
            UsageError,
            "error, loss",
        ),
        ({"epochs": 2}, UsageError, "not both"),
        ({"data": (INPUTS, TARGETS[1:])}, DataError, "one row for each"),
        ({"data": (INPUTS, ["a"] * 23)}, DataError, "must be numbers"),
        ({"data": (1e60 * INPUTS.astype(float), TARGETS)}, DataError, "past the range"),
        ({"params": {"params": {}}}, UsageError, "the module has"),
        ({"optimiser": 1e30, "run": Run().stage("tuning")}, TrainingError, "NaN.*of tuning"),
    ],
)
def test_a_bad_argument_gives_a_clear_error(changes, error, cause):
    with pytest.raises(error, match=cause):
        fit(**changes)


@pytest.mark.parametrize("devices", [1, 3, 4, 16])
def test_an_epoch_shows_each_example_once(devices):
    batches = [BatchOrder(23, None, 8).batch(step, devices) for step in range(3, 6)]
    indices, is_real = map(np.stack, zip(*batches, strict=True))
    assert sorted(indices[is_real]) == list(range(23))


def test_the_seed_decides_the_result():
    assert_same(fit(run=Run(1)), fit(run=Run(1)))
    assert np.any(fit(run=Run(1)).params["kernel"] != fit(run=Run(2)).params["kernel"])


@pytest.mark.parametrize("optimiser", [Schedule(350).optimiser(23), optax.noisy_sgd(0.01, key=0)])
def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path, monkeypatch, optimiser):
    def interrupt(progress):
        if progress.step == 200:
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    options = {"module": Normalised(), "loss": nn.CrossEntropy(), "data": (INPUTS, LABELS)}
    with pytest.raises(KeyboardInterrupt):
        fit(**options, optimiser=optimiser, callback=interrupt, run=Run(0, tmp_path))
    resumed = fit(**options, optimiser=optimiser, run=Run(0, tmp_path))
    assert resumed.resumed_from == 200
    assert_same(resumed, fit(**options, optimiser=optimiser))


def test_a_damaged_checkpoint_is_refused_and_left_until_it_is_deleted(tmp_path):
    expected = fit(run=Run(checkpoints=tmp_path))
    (own,) = tmp_path.iterdir()
    for path in (files := [path for path in own.rglob("*") if path.is_file()]):
        path.write_bytes(b"")
    with pytest.raises(StorageError, match=r"cannot be read .* delete this folder"):
        fit(run=Run(checkpoints=tmp_path))
    assert all(path.exists() for path in files)
    shutil.rmtree(own)
    assert_same(fit(run=Run(checkpoints=tmp_path)), expected)


@pytest.mark.parametrize(
    ("error", "raised"),
    [(MemoryError(), MemoryError), (OSError(errno.ESTALE, "Stale file handle"), StorageError)],
)
def test_an_error_in_restoring_does_not_delete_the_checkpoint(tmp_path, error, raised):
    expected = fit(run=Run(checkpoints=tmp_path))
    with (
        patch("orbax.checkpoint.CheckpointManager.restore", side_effect=error),
        pytest.raises(raised),
    ):
        fit(run=Run(checkpoints=tmp_path))
    resumed = fit(run=Run(checkpoints=tmp_path))
    assert resumed.resumed_from == resumed.step > 0
    assert_same(resumed, expected)


def test_pretraining_a_stack_equals_training_its_layers_in_turn():
    layers, loss = [nn.RBM(5, "gaussian"), nn.RBM(2)], nn.ContrastiveDivergence()
    stack, codes = pretrain_stack(layers, loss, INPUTS, steps=30), INPUTS
    for number, layer in enumerate(layers, 1):
        codes = train(layer, loss, codes, steps=30, run=Run().stage(f"training {number}")).apply(
            codes
        )
    np.testing.assert_allclose(stack.apply(INPUTS), codes, atol=1e-6)


def differences_between_one_and_four_devices():
    """Yield the largest difference in parameters between one and four devices, for each case.

    Plain gradient descent is used, since Adam would hide a gradient that is four times too large.
    """
    assert jax.local_device_count() == 4
    square = nn.walk_neighbours(nn.grid_graph(2), 1, 3)
    for module, loss, data, batch_size in [
        (nn.RBM(6, "gaussian"), nn.ContrastiveDivergence(2, 0.01), INPUTS, 10),
        (
            nn.GraphCNN((square,), (3,), 3, 5, dropout=0.3),
            nn.CrossEntropy(0.01),
            (INPUTS[..., None], LABELS),
            10,
        ),
        (nn.SparseAutoencoder(6), nn.SparseReconstruction(0.01), INPUTS, 10),
        (nn.SparseAutoencoder(6), nn.SparseReconstruction(0.01), INPUTS[:3], 10),
        (
            nn.Classifier(nn.SigmoidEncoder((6,)), 3),
            nn.CrossEntropy(0.01, 0.3),
            (INPUTS, LABELS),
            10,
        ),
        (LINEAR, lambda module, batch: (module(batch.inputs) - 1) ** 2, INPUTS, 10),
        (LINEAR, lambda module, batch: ((module(batch.inputs) - 1) ** 2).mean(), INPUTS[:16], 8),
    ]:
        one, four = (
            train(
                module, loss, data, optax.sgd(0.01), steps=200, batch_size=batch_size, run=run
            ).params
            for run in (Run(devices=tuple(jax.devices()[:1])), Run())
        )
        yield max(
            map(float, jax.tree.leaves(jax.tree.map(lambda a, b: abs(a - b).max(), one, four)))
        )
    searched = fit(optimiser=optax.lbfgs(), steps=20, batch_size=99).params["kernel"][:, 0]
    yield float(np.abs(searched - np.linalg.lstsq(INPUTS, TARGETS)[0]).max()) / 100


def test_four_devices_give_the_result_of_one():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, __file__], env=environment)
    np.testing.assert_allclose(json.loads(printed), np.zeros(8), atol=1e-5)


if __name__ == "__main__":
    print(json.dumps(list(differences_between_one_and_four_devices())))
