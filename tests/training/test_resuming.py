import flax.linen as linen
import jax
import numpy as np
import optax
import pytest

from geojax import nn
from geojax._base.errors import StorageError, UsageError
from geojax.training import Run, Schedule, Stream, load, train

RNG = np.random.default_rng(0)
INPUTS, TARGETS = RNG.normal(size=(23, 4)), RNG.normal(size=23)
MODULE = linen.Sequential((linen.Dense(32), linen.relu, linen.Dense(1)))
DEFAULTS = {
    "module": MODULE,
    "loss": nn.SquaredError(),
    "data": (INPUTS, TARGETS),
    "optimiser": optax.adam(0.02),
    "steps": 25,
    "batch_size": 10,
    "check_every": 10,
}


def fit(folder=None, **changes):
    return train(**DEFAULTS | {"run": Run(checkpoints=folder)} | changes)


def assert_same(first, second):
    records = ((t.variables, t.step, t.metrics, t.validation, t.checks) for t in (first, second))
    jax.tree.map(np.testing.assert_array_equal, *records)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, fit(folder)


def test_a_finished_run_is_loaded_as_it_was_returned(finished):
    folder, trained = finished
    assert_same(load(folder), trained)
    np.testing.assert_array_equal(load(folder, MODULE).apply(INPUTS), trained.apply(INPUTS))
    with pytest.raises(UsageError, match="pass the module"):
        load(folder).apply(INPUTS)
    with pytest.raises(StorageError, match=r"the module \(Sequential there, Dense here\)"):
        load(folder, linen.Dense(1))
    with pytest.raises(StorageError, match=r"only at \[25\]"):
        load(folder, step=10)
    with pytest.raises(StorageError, match="holds no checkpoint"):
        load(folder / "absent")


def test_a_continued_stream_ends_like_an_unbroken_one_and_keeps_its_earlier_end(tmp_path):
    stream = Stream(lambda indices: (INPUTS[indices], TARGETS[indices]), 16, np.arange(16) % 2)
    options = {"data": stream, "validation": (INPUTS[16:], TARGETS[16:]), "patience": 4}
    short = fit(tmp_path, **options, steps=3)
    continued = fit(tmp_path, **options, steps=35)
    assert continued.resumed_from == 3 and continued.checks.tolist() == [10, 20, 30, 35]
    assert_same(continued, fit(**options, steps=35))
    assert_same(load(tmp_path), continued)
    assert_same(load(tmp_path, step=3), short)
    assert_same(fit(tmp_path, **options, steps=3), short)


def test_a_stretched_schedule_goes_on_at_its_new_rate_with_a_warning(tmp_path):
    def descent(steps):  # the weight falls by the sum of the learning rates
        optimiser = optax.sgd(optax.linear_schedule(0.1, 0, steps))
        options = {"params": {"kernel": np.zeros((1, 1))}, "data": np.ones((1, 1)), "steps": steps}
        module, loss = linen.Dense(1, use_bias=False), lambda module, batch: module(batch.inputs)
        return fit(tmp_path, module=module, loss=loss, optimiser=optimiser, **options)

    descent(10)
    with pytest.warns(UserWarning, match="from 10 to 30.*not that of an unbroken run"):
        kernel = descent(30).params["kernel"]
    rates = [*(0.1 * (1 - np.arange(10) / 10)), *(0.1 * (1 - np.arange(10, 30) / 30))]
    assert kernel.item() == pytest.approx(-sum(rates), rel=1e-5)


def test_the_built_in_schedule_can_be_stretched(tmp_path):
    fit(tmp_path, optimiser=Schedule(25, 0).optimiser(23))
    with pytest.warns(UserWarning, match="new schedule"):
        assert fit(tmp_path, optimiser=Schedule(30, 0).optimiser(23), steps=30).resumed_from == 25


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            {"module": linen.Sequential((linen.Dense(8), linen.relu, linen.Dense(1)))},
            r"the module's layers\[0\].features \(32 there, 8 here\):",
        ),
        ({"loss": nn.SquaredError(0.1)}, r"the loss's weight_decay \(0.0 there, 0.1 here\):"),
        ({"loss": lambda module, batch: module(batch.inputs)}, "the code of the module or the"),
        ({"data": (INPUTS, -TARGETS)}, "the training targets:"),
        ({"validation": (INPUTS, TARGETS)}, r"the number of validation examples \(0 there, 23"),
        ({"batch_size": 9}, r"batch_size \(10 there, 9 here\):"),
        ({"params": {"layers_2": {"kernel": np.ones((32, 1)), "bias": np.ones(1)}}}, "the given"),
        ({"augment": lambda key, x, y: (-x, y)}, "the augmentation:"),
        ({"optimiser": 0.01}, r"the optimiser \(its numbers: 0.02 there, 0.01 here\):"),
        ({"optimiser": optax.adam(0.02, b1=0.5), "steps": 50}, "the optimiser"),
    ],
)
def test_the_checkpoint_of_another_run_says_what_differs_and_is_kept(finished, change, named):
    folder, trained = finished
    with pytest.raises(StorageError, match=f"differs in {named}"):
        fit(folder, **change)
    assert_same(load(folder), trained)


def test_another_seed_or_fewer_steps_are_refused(finished):
    with pytest.raises(StorageError, match=r"the seed \(0 there, 1 here\):"):
        fit(run=Run(1, finished[0]))
    with pytest.raises(StorageError, match="made 25 steps already"):
        fit(finished[0], steps=20)


def test_a_checkpoint_of_an_earlier_version_is_refused_and_kept(tmp_path):
    (old := tmp_path / f"geojax-checkpoint-{'a' * 32}" / "100").mkdir(parents=True)
    for call in (fit, load):
        with pytest.raises(StorageError, match="another version of geojax"):
            call(tmp_path)
    assert old.is_dir() and list(tmp_path.iterdir()) == [old.parent]
