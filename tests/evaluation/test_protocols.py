import shutil
from pathlib import Path

import numpy as np
import pytest

import geojax
from geojax._base.errors import UsageError
from geojax.evaluation.experiment import plan_experiment
from geojax.methods.pipeline import Pipeline


@pytest.fixture
def fits(monkeypatch):
    """What each fit was shown."""
    seen, fit = [], Pipeline.fit

    def recording(self, inputs, targets, run):
        seen.append(({row.tobytes() for row in inputs.values}, targets))
        return fit(self, inputs, targets, run)

    monkeypatch.setattr(Pipeline, "fit", recording)
    return seen


@pytest.fixture
def with_own_split(creatures, tmp_path):
    for path in creatures.glob("*/*.off"):
        folder = tmp_path / path.parent.name / ("test" if path.stem[-1] in "01" else "train")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    return tmp_path


@pytest.mark.parametrize("task", ["classify", "retrieve"])
def test_labels_are_learned_from_the_training_part_alone(with_own_split, fits, task):
    result = geojax.evaluate(with_own_split, "gm", task=task, supervised=True)
    geojax.train(with_own_split, "gm", task=task, supervised=True)
    training = geojax.describe(list(with_own_split.glob("*/train")), "gm").descriptors
    assert [shown for shown, _ in fits] == [{row.tobytes() for row in training}] * 2
    assert (result.conditions.split, result.conditions.test_shapes) == ("own", 12)


def test_test_shapes_stay_unseen_when_no_shape_is_marked_for_training(with_own_split, fits):
    for path in list(with_own_split.glob("*/train/*")):
        path.rename(path.parents[1] / path.name)
    geojax.train(with_own_split, "gm", seed=np.int64(1), out=with_own_split / "model")
    assert len(fits[0][0]) == 24


def test_plain_retrieval_sees_every_shape_and_no_label(with_own_split, fits):
    result = geojax.evaluate(with_own_split, "gm", task="retrieve")
    ((shown, targets),) = fits
    assert len(shown) == 36 and targets is None
    assert result.micro.nn == 1 and not result.conditions.labels_used
    assert all(ranking.query not in ranking.paths for ranking in result.rankings)


def test_repeats_draw_new_splits_and_add_up(with_own_split, fits):
    result = geojax.evaluate(with_own_split, "gm", train_fraction=0.5, repeats=2)
    assert fits[0][0] != fits[1][0]
    assert result.confusion.sum(axis=1).tolist() == [6] * 6
    assert result.accuracy == pytest.approx(np.trace(result.confusion) / 36)


def test_shuffled_labels_score_at_chance(creatures):
    labels = np.random.default_rng(0).permutation(np.arange(36) % 6).tolist()
    shapes = sorted(creatures.glob("*/*.off"))
    assert geojax.evaluate(shapes, "gm", labels=labels, repeats=2).accuracy < 0.45


def test_identical_files_across_the_split_are_reported(with_own_split):
    shutil.copy(with_own_split / "bird/train/bird-02.off", with_own_split / "bird/test/copy.off")
    notes = geojax.evaluate(with_own_split, "gm").notes
    assert any("copy.off" in note and "bird-02" in note for note in notes)
    assert "copy.off" in geojax.evaluate(with_own_split, "gm", task="retrieve").notes[-1]


@pytest.mark.parametrize("config", sorted((Path(__file__).parents[2] / "configs").glob("*.toml")))
def test_the_configurations_load(config):
    assert plan_experiment(None, config, None, {}).method.name in config.stem


def test_arguments_win_over_the_configuration(tmp_path):
    config = tmp_path / "a.toml"
    config.write_text(
        'method = "gm"\n[protocol]\nrepeats = 4\n[settings]\nmoments = 9\nsources = 9'
    )
    experiment = plan_experiment(
        None, config, {"sources": "all"}, {"repeats": None, "task": "retrieve"}
    )
    assert experiment.method.descriptor == geojax.GeodesicMoments(moments=9, sources="all")
    assert (experiment.protocol.repeats, experiment.protocol.task) == (4, "retrieve")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"momnets": 3}, "unknown setting 'momnets': did you mean 'moments'"),
        ({"steps": 3}, "ambiguous"),
        ({"moments": 1}, "descriptor.moments=1 is not valid"),
        ({"sources": "most"}, "'all'"),
        ({"layers": [5, 0]}, "layers"),
        ({"sparsity": float("nan")}, "sparsity"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(UsageError, match=cause):
        plan_experiment("deepgm", None, settings, {})
