import jax
import numpy as np
import pytest
from shapes import QUICK
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import geojax
from geojax._base.errors import UsageError
from geojax.training import TensorBoard

SETTINGS = QUICK["deepgm"]
STAGES = ["autoencoder 1", "autoencoder 2", "softmax layer", "fine tuning"]


@pytest.fixture(scope="module")
def parts(creatures, tmp_path_factory):
    """Return a folder with a train, a val and a test part."""
    root = tmp_path_factory.mktemp("parts")
    for folder in sorted(path for path in creatures.iterdir() if path.is_dir()):
        shapes = zip(sorted(folder.iterdir()), ["train"] * 4 + ["val", "test"], strict=True)
        for path, part in shapes:
            (root / part / folder.name).mkdir(parents=True, exist_ok=True)
            (root / part / folder.name / path.name).write_bytes(path.read_bytes())
    return root


def logged(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


def test_the_val_part_is_scored_and_logged_and_changes_nothing(parts, tmp_path):
    reports = []
    callbacks = [reports.append, TensorBoard(tmp_path / "logs")]
    model = geojax.train(parts, "deepgm", settings=SETTINGS, callback=callbacks, out=tmp_path / "m")
    alone = geojax.train(parts, "deepgm", settings=SETTINGS, part="train")
    jax.tree.map(np.testing.assert_array_equal, model.state, alone.state)
    assert not [name for name in alone.curves if "validation" in name]

    curves, val = geojax.load_model(tmp_path / "m").curves, sorted(parts.glob("val/*/*"))
    right = np.mean(np.array(model.predict(val).labels) == [path.parent.name for path in val])
    assert curves["fine tuning/validation accuracy"][-1] == pytest.approx(right)
    assert curves["autoencoder 2/validation kl"].shape == (2,)
    assert list(dict.fromkeys(r.stage for r in reports if r.context == ("repeat 0",))) == STAGES

    scalars = logged(tmp_path / "logs" / "repeat 0")
    events = scalars["fine tuning/validation loss"]
    assert [e.step for e in events] == curves["fine tuning/validation steps"].tolist()
    np.testing.assert_allclose([e.value for e in events], curves["fine tuning/validation loss"])
    kl = curves["autoencoder 1/kl"][:100].mean()
    assert scalars["autoencoder 1/kl"][0].value == pytest.approx(kl)

    plots = {(a.get_ylabel(), len(a.lines)) for a in geojax.plot_training(model).axes}
    assert {("Loss", 3), ("KL term", 3), ("Accuracy", 3)} <= plots


class Spy(geojax.learning.Head):
    """A head that records how many shapes of each class it is given to train and to validate."""

    def __init__(self):
        self.counts = []

    def fit(self, inputs, targets, run):
        rows, classes = run.validation(inputs) or (np.zeros((0, inputs.shape[1])), [])
        assert run.validation(inputs.copy()) is None
        assert not (rows[:, None] == inputs).all(axis=2).any()
        self.counts.append((len(targets), len(classes)))
        return np.zeros(targets.max() + 1)

    def transform(self, state, inputs):
        return inputs

    def probabilities(self, state, inputs):
        return np.full((len(inputs), len(state)), 1 / len(state))


def test_no_test_shape_or_copy_of_one_is_validated_on(parts, tmp_path):
    paths = sorted(parts.glob("*/*/*"))
    for path in paths:
        (target := tmp_path / path.relative_to(parts)).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(path.read_bytes())
    (tmp_path / "val" / paths[0].parent.name / "copy.off").write_bytes(paths[0].read_bytes())
    method = geojax.compose("wks", head=(spy := Spy()))
    geojax.evaluate(tmp_path, method)
    geojax.evaluate(parts, method, train_fraction=0.5)  # the val part is trained or tested on
    result = geojax.evaluate(parts, method, validation_fraction=0.25)
    assert spy.counts == [(24, 6), (18, 0), (18, 6)]
    held_out = [member.shape for member in result.splits[0] if member.split == "val"]
    assert len(held_out) == 6 and all("train" in str(path) for path in held_out)
    geojax.train(parts, method, validation_fraction=0.25)
    assert spy.counts[3] == (18, 6)
    with pytest.raises(UsageError, match="from labels"):
        geojax.evaluate(parts, "wks", task="retrieve", validation_fraction=0.25)
    with pytest.raises(UsageError, match="a callback must be a function"):
        geojax.train(parts, "wks", callback="logs")
