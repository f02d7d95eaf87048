import json

import numpy as np
import pytest
from shapes import blob, write_off
from sklearn import metrics
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import cross_val_score

import geojax
from geojax._base.errors import DataError
from geojax.learning.gaussian_process import fit_process, predict_process
from geojax.methods.models.regression import conformal_margin, fit_regressor

SMALL = {"spheres": 6, "degrees": 4}
QUICK = ["--task", "regress", "--method", "shd", "--set", "spheres=6", "--set", "degrees=4"]


def stretched(length, seed=0, size=1):
    vertices, faces = blob(1, 0)
    noise = np.random.default_rng(seed).normal(0, 0.01, vertices.shape)
    return (vertices * [length, 1, 1] + noise) * size, faces


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("scans"), ["file;length;patient"]
    for number in range(28):
        length = 1 + number // 2 / 10
        write_off(folder / f"s{number:02}.off", stretched(length, number))
        lines.append(f"s{number:02};{length:.1f};p{number // 2}".replace(".", ","))
    (folder / "table.csv").write_text("\n".join(lines))
    return [folder, "--labels", folder / "table.csv", "--label-column", "length"]


def test_the_gaussian_process_matches_scikit_learn_at_the_fitted_variances():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 2))
    values = np.sin(2 * rows[:, 0]) + rows[:, 1] + 0.2 * rng.normal(size=60)
    ours = fit_process({"a": rows[:50]}, values[:50], np.arange(50), rng)
    widths = (np.sqrt(ours.medians["a"] * factor / 2) for factor in (1, 16))
    near, far = (v * kernels.RBF(w, "fixed") for v, w in zip(ours.variances, widths, strict=True))
    theirs = GaussianProcessRegressor(near + far + kernels.WhiteKernel(0.1), normalize_y=True)
    expected = theirs.fit(rows[:50], values[:50]).predict(rows[50:])
    np.testing.assert_allclose(predict_process(ours, {"a": rows[50:]}), expected, atol=0.05)


def test_logarithms_are_taken_where_errors_grow_with_the_number():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(1, 5, 60), rng.normal(0, 0.1, 60)
    assert fit_regressor({"a": x[:, None]}, np.exp(x + noise), np.arange(len(x)), 0).logarithmic
    assert not fit_regressor({"a": x[:, None]}, x + noise, np.arange(len(x)), 0).logarithmic


def test_the_margin_is_the_conformal_rank():
    assert [conformal_margin(-np.arange(1.0, n + 1)) for n in (9, 19, 20)] == [9, 18, 19]


@pytest.mark.slow
def test_intervals_cover_nine_times_in_ten(tmp_path):
    rng, coverages = np.random.default_rng(0), []
    paths = np.array([str(tmp_path / f"{n}.off") for n in range(100)])
    lengths = rng.uniform(1, 3, 100)
    for number, path in enumerate(paths):
        write_off(tmp_path / path, stretched(lengths[number], number))
    for _ in range(30):
        ages, (train, test) = (
            10 * lengths + rng.standard_t(4, 100),
            np.split(rng.permutation(100), [29]),
        )
        model = geojax.train(
            list(paths[train]), "shd", labels=ages[train], task="regress", settings=SMALL
        )
        found = model.predict(list(paths[test]))
        coverages.append(np.mean((found.low <= ages[test]) & (ages[test] <= found.high)))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.035)


def test_cross_validation_scores_each_shape_once_and_divides_no_subject(scans):
    result = geojax.evaluate(
        scans[0], "shd", labels=scans[2], label_column="length", task="regress", settings=SMALL
    )
    assert len({p.path for p in result.predictions}) == len(result.predictions) == 28
    for sides in result.splits:
        assert len({(member.group, member.split) for member in sides}) == 14
    values, predicted = np.transpose([(p.value, p.predicted) for p in result.predictions])
    assert result.r2 == pytest.approx(metrics.r2_score(values, predicted)) and result.r2 > 0.95
    assert result.mae == pytest.approx(metrics.mean_absolute_error(values, predicted))


def test_meaningless_numbers_are_not_predicted():
    shapes = [stretched(1 + n / 10, n) for n in range(24)]
    labels = np.random.default_rng(0).normal(size=24)
    assert geojax.evaluate(shapes, "shd", labels=labels, task="regress", settings=SMALL).r2 < 0.2


def test_mass_is_learned_from_size_and_another_unit_is_unfamiliar():
    sizes = np.geomspace(1, 4, 16)
    shapes = [blob(1, seed) for seed in range(16)]
    shapes = [
        (vertices * size, faces) for (vertices, faces), size in zip(shapes, sizes, strict=True)
    ]
    model = geojax.train(shapes, "shd", labels=sizes**3, task="regress", settings=SMALL)
    found = model.predict([(blob(1, 3)[0] * size, blob(1)[1]) for size in (2, 2000)])
    assert found.values[0] == pytest.approx(8, rel=0.25) and found.unfamiliar == (False, True)


def test_evaluate_train_and_predict_agree(run, scans):
    half = [*scans, *QUICK, "--train-fraction", 0.75]
    direct = json.loads(run("evaluate", *half, "--json", "--predictions", "p.csv").out)
    assert "model of a number" in run("train", *half, "--out", "model").out
    stored = json.loads(run("evaluate", *scans, "--model", "model", "--json").out)
    assert (stored["r2"], stored["test_shapes"]) == (
        pytest.approx(direct["r2"]),
        direct["test_shapes"],
    )
    (row,) = json.loads(run("predict", "model", scans[0] / "s10.off", "--json").out)
    assert row["low"] < row["value"] == pytest.approx(1.5, abs=0.1) and row["value"] < row["high"]
    assert (
        "regress or retrieve"
        in run("evaluate", *scans, "--model", "model", "--task", "classify", status=2).err
    )


def test_too_few_shapes_and_labels_that_are_no_numbers_are_refused():
    shapes = [stretched(1 + n / 10, n) for n in range(12)]
    for labels, cause in (
        ([*range(8), *[None] * 4], "needs 12 shapes with a number, and there are 8"),
        ([*range(11), "old"], "'old' is not a number"),
        ([3] * 12, "nothing to learn"),
    ):
        with pytest.raises(DataError, match=cause):
            geojax.evaluate(shapes, "shd", labels=labels, task="regress", settings=SMALL)


def test_the_estimator_works_in_scikit_learn():
    lengths = np.random.default_rng(0).uniform(1, 3, 24)
    shapes = [geojax.Mesh(*stretched(length, n)) for n, length in enumerate(lengths)]
    regressor = clone(geojax.ShapeRegressor("shd", SMALL))
    assert cross_val_score(regressor, shapes, lengths, cv=2).min() > 0.9
    low, high = regressor.fit(shapes, lengths).predict_interval(shapes).T
    assert np.all((low < regressor.predict(shapes)) & (regressor.predict(shapes) < high))
