"""Functions, ready features and compositions, wherever the name of a method goes."""

import importlib
import json
import sys
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pandas
import pytest
from shapes import blob, write
from sklearn.model_selection import cross_val_predict

import geojax
from geojax import learning
from geojax._base.errors import DataError, StorageError, UsageError
from geojax._base.user_code import code_digest
from geojax.methods import registry

SHAPES = [blob(1, seed) for seed in range(3)]
MODULE = """
import numpy as np
POWER = {power}
def helper(mesh):
    covariance = np.cov(mesh.vertices.T, aweights=mesh.vertex_areas, ddof=0)
    return np.linalg.eigvalsh(covariance / mesh.area) * {factor}
def spread(mesh, count=3):  # {comment}
    return helper(mesh)[-count:] ** POWER
"""


def spread(mesh, count=3):
    covariance = np.cov(mesh.vertices.T, aweights=mesh.vertex_areas, ddof=0)
    return np.linalg.eigvalsh(covariance / mesh.area)[-count:]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Writes the user's module, and imports it anew."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(power=1, factor=1, comment=""):
        write(tmp_path / "mine.py", MODULE.format(power=power, factor=factor, comment=comment))
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()
        return importlib.import_module("mine").spread

    yield edit
    sys.modules.pop("mine", None)


def test_an_edit_renews_the_cache_and_a_comment_does_not(mine, empty_cache):
    def entries():
        return len(list(empty_cache.rglob("*.zip")))

    first = geojax.describe(SHAPES, mine()).descriptors
    np.testing.assert_allclose(first, [spread(geojax.load(shape)) for shape in SHAPES])
    geojax.describe(SHAPES, mine(comment="a remark\n"))
    assert entries() == 3
    np.testing.assert_allclose(geojax.describe(SHAPES, mine(factor=2)).descriptors, 2 * first)
    np.testing.assert_allclose(geojax.describe(SHAPES, mine(power=2)).descriptors, first**2)
    shorter = geojax.describe(SHAPES, mine(), settings={"count": 2}).descriptors
    np.testing.assert_allclose(shorter, first[:, 1:])
    assert entries() == 12


def test_the_digest_of_a_function_covers_what_it_captures():
    def scaled(factors):
        return lambda mesh: factors * mesh.area

    @dataclass
    class Scaled:
        factor: float

        def __call__(self, mesh):
            return self.factor * mesh.area

    for make in (lambda x: scaled(np.full(5000, x)), lambda x: partial(spread, count=x), Scaled):
        assert code_digest(make(1)) == code_digest(make(1)) != code_digest(make(2))


def test_a_module_is_named_on_the_command_line(mine, run, creatures):
    mine()
    query = creatures / "bird" / "bird-02.off"
    scores = json.loads(run("evaluate", creatures, "--method=mine:spread", "--json").out)
    assert scores["accuracy"] == geojax.evaluate(creatures, spread).accuracy
    run("train", creatures, "--method=mine.py:spread", "--set=count=2", "--out=model")
    assert "bird" in run("predict", "model", query, "--method=mine:spread").out
    run("index", creatures, "--method=mine:spread", "--out=index")
    options = ["--method=mine:spread", "--include-self", "--json", "--report=page.html"]
    found = run("search", "index", query, *options)
    first = json.loads(found.out)[0]["results"][0]
    assert (first["path"], first["distance"]) == (str(query), 0)

    del sys.modules["mine"]
    assert "pass that again" in run("search", "index", query, status=2).err
    assert "mine" not in sys.modules
    mine(factor=2)
    assert "other code" in run("predict", "model", query, "--method=mine:spread", status=1).err
    assert "does not load" in run("evaluate", creatures, "--method=mine:gone", status=2).err


def test_an_entry_point_is_a_name_like_any_other(mine, monkeypatch, creatures, tmp_path):
    mine()
    offered = [EntryPoint(name, "mine:spread", registry.ENTRY_POINTS) for name in ("ours", "gm")]
    monkeypatch.setattr(registry, "entry_points", lambda group: EntryPoints(offered))
    model = geojax.train(creatures, "ours", out=tmp_path / "model")
    assert (
        geojax.load_model(tmp_path / "model").predict(SHAPES).labels == model.predict(SHAPES).labels
    )
    assert geojax.describe(SHAPES, "gm").descriptors.shape == (3, 400)


def test_a_functions_version_replaces_the_digest_of_its_code(mine, creatures, tmp_path):
    first, second, third = mine(), mine(factor=1.0), mine(factor=2)
    first.version, second.version, third.version = "1", "1", "2"
    geojax.train(creatures, first, out=tmp_path / "model")
    assert len(geojax.load_model(tmp_path / "model", second).predict(SHAPES).labels) == 3
    with pytest.raises(StorageError, match="other code"):
        geojax.load_model(tmp_path / "model", third).predict(SHAPES)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda mesh: 1 / 0, r"ZeroDivisionError in <lambda>, line \d+"),
        (lambda mesh: None, "real numbers, not NoneType"),
        (lambda mesh: [np.nan], "NaN"),
        (lambda mesh: np.fft.fft([1, 2]), "real numbers, not complex"),
    ],
)
def test_the_error_of_a_faulty_function_gives_the_cause(function, cause):
    with pytest.raises(DataError, match=cause):
        geojax.train(SHAPES, function, task="retrieve")


def test_rows_of_unequal_length_are_refused():
    with pytest.raises(DataError, match="as long for every shape"):
        geojax.describe([blob(1), blob(3)], lambda mesh: mesh.vertex_areas, scored=True)


def test_ready_features_score_as_their_function_does(creatures, tmp_path):
    found, expected = geojax.describe(creatures, spread), geojax.evaluate(creatures, spread)
    names = [path.rpartition("/")[2] for path in found.paths]
    frame = pandas.DataFrame(found.descriptors, names).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "features.csv")
    found.save(tmp_path / "features.npz")
    by_name = dict(zip(names[::-1], found.descriptors[::-1], strict=True))
    files = [tmp_path / "features.csv", str(tmp_path / "features.npz")]
    for features in (found.descriptors, found, frame, by_name, *files):
        assert geojax.evaluate(creatures, features).outcomes == expected.outcomes
    with pytest.raises(DataError, match="35 rows"):
        geojax.evaluate(creatures, found.descriptors[1:])


def test_an_index_of_ready_features_takes_new_rows_for_new_queries(creatures, tmp_path):
    found = geojax.describe(creatures, spread)
    geojax.index(creatures, found.descriptors, out=tmp_path / "index")
    stored = geojax.open_index(tmp_path / "index")
    assert stored.search(found.paths[7], include_self=True)[0].paths[0] == found.paths[7]
    assert "has no row" in stored.search(SHAPES[0]).failures[0].cause
    given = geojax.open_index(tmp_path / "index", found.descriptors[[5]])
    assert given.search(SHAPES[0])[0].paths[0] == found.paths[5]


def test_a_composition_of_a_methods_own_parts_is_that_method(creatures):
    again = geojax.compose(geojax.GeodesicMoments(), learning.Whitening(), metric="cityblock")
    for task in ("classify", "retrieve"):
        rows = [geojax.train(creatures, m, task=task).describe(SHAPES) for m in (again, "gm")]
        np.testing.assert_allclose(rows[0].descriptors, rows[1].descriptors, atol=1e-5)


def test_a_transform_is_fitted_on_the_training_shapes_alone(creatures):
    seen = []

    class Watch(learning.Transform):
        def fit(self, inputs, targets, run):
            seen.append(len(inputs))

        def transform(self, state, inputs):
            return inputs

    result = geojax.evaluate(creatures, geojax.compose("wks", Watch()), train_fraction=0.5)
    assert seen == [18] and result.accuracy == 1


def test_the_image_encoder_can_be_any_function():
    def ink(images):
        return np.column_stack([(images < 255).mean(axis=(1, 2)), images.mean(axis=(1, 2)) / 255])

    found = geojax.describe(SHAPES, "mvcnn", settings={"encoder": ink, "pooling": "mean"})
    expected = ink(
        geojax.shaded_images(geojax.load(SHAPES[0]), geojax.ShadedViews(None, 196, "axes"))
    ).mean(axis=0)
    np.testing.assert_allclose(found.descriptors[0], expected / np.linalg.norm(expected), 0.01)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: geojax.compose(spread, learning.SVM()), "pass it as head="),
        (lambda: geojax.compose(spread, geojax.nn.RBM(3)), "wrap a Flax module"),
        (lambda: geojax.compose(spread, head=geojax.nn.RBM(3)), "NetworkClassifier"),
        (lambda: geojax.make_method(geojax.nn.RBM(3)), "starts from a descriptor"),
        (lambda: geojax.compose(geojax.GeodesicMoments), "not a class"),
        (lambda: learning.NetworkClassifier(geojax.nn.RBM), "not a class"),
        (lambda: geojax.make_method(lambda mesh, count: 0), "a mesh alone"),
    ],
)
def test_the_error_of_a_misplaced_part_says_where_it_belongs(build, cause):
    with pytest.raises(UsageError, match=cause):
        build()


def test_a_table_of_features_serves_new_shapes_and_gives_no_label_away(creatures, tmp_path):
    found = geojax.describe(creatures, spread)
    paths, labels = list(found.paths), np.repeat(range(6), 6)
    frame = pandas.DataFrame(found.descriptors).assign(
        Label=labels, file=[Path(p).name for p in paths]
    )
    text = frame.reset_index(names="id").to_csv(sep=";", decimal=",", index=False)
    write(tmp_path / "saved.csv", "Features\n\n" + text.replace("\n", ";\r\n"))
    expected = cross_val_predict(geojax.ShapeClassifier(spread), paths, labels, cv=2)
    for features in (frame, tmp_path / "saved.csv"):
        predicted = cross_val_predict(geojax.ShapeClassifier(features), paths, labels, cv=2)
        np.testing.assert_array_equal(predicted, expected)
        assert "the column 'Label' is no feature" in " ".join(
            geojax.evaluate(creatures, features).notes
        )
    with pytest.raises(DataError, match=r"'note' holds 'fine' for 'bird-00\.off'"):
        geojax.make_method(frame.assign(note="fine"))


def test_a_function_that_mixes_rows_is_no_transform():
    with pytest.raises(UsageError, match="each row by itself"):
        geojax.train(SHAPES, geojax.compose(spread, lambda x: x - x.mean(0)), task="retrieve")
