import pickle

import numpy as np
import pandas
import pytest
from shapes import QUICK, blob
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import geojax


@pytest.fixture
def data(creatures):
    paths = sorted(creatures.rglob("*.off"))
    return paths, np.repeat([2, 10, 1, 30, 4, 5], 6)  # not in the order of their text


def test_cross_validation_of_a_classifier_and_of_a_pipeline(data):
    pipeline = make_pipeline(geojax.ShapeEmbedder("shapedna"), KNeighborsClassifier(1))
    for estimator in (pipeline, geojax.ShapeClassifier(settings=QUICK["fused"])):
        assert cross_val_score(estimator, *data, cv=2, error_score="raise").min() > 0.9


def test_a_search_over_methods_keeps_the_labels_as_they_are(data):
    paths, labels = np.array(data[0], str)[:, None], data[1]
    search = GridSearchCV(geojax.ShapeClassifier(), {"method": ["wks", "gps"]}, cv=2)
    np.testing.assert_array_equal(search.fit(paths, labels).predict(paths), labels)


def test_a_shape_that_fails_raises_an_error_and_is_not_left_out():
    embedder, shapes = geojax.ShapeEmbedder("gm"), [blob(1, seed) for seed in range(3)]
    with pytest.raises(NotFittedError):
        embedder.transform(shapes)
    assert len(embedder.fit_transform(shapes)) == 3
    with pytest.raises(geojax.GeojaxError, match=r"gone\.off"):
        embedder.transform([shapes[0], "gone.off"])


def test_a_grid_search_varies_a_setting(data):
    classifier = geojax.ShapeClassifier("gm", settings={"descriptor.moments": 9}, jobs=-1)
    search = GridSearchCV(classifier, {"settings__moments": [2, 20]}, cv=2).fit(*data)
    assert search.best_estimator_.model_.method.settings["descriptor.moments"] == 20
    assert search.best_estimator_.get_params()["settings__descriptor__moments"] == 20
    assert classifier.settings == {"descriptor.moments": 9}


def test_the_embedder_takes_and_returns_data_frames(data):
    frame = pandas.DataFrame({"file": data[0], "mass": data[1]}, index=range(100, 136))
    columns = make_column_transformer(
        (geojax.ShapeEmbedder("f2"), ["file"]), remainder="passthrough"
    )
    found = columns.set_output(transform="pandas").fit_transform(frame)
    assert list(found.index) == list(frame.index)
    assert list(found.columns[[0, -1]]) == ["shapeembedder__shapeembedder0", "remainder__mass"]
    alone = geojax.describe(data[0], "f2", scored=True).descriptors
    np.testing.assert_allclose(found.to_numpy()[:, :-1], alone, atol=1e-6)
    assert list(pickle.loads(pickle.dumps(columns)).transform(frame).columns) == list(found.columns)


@pytest.mark.parametrize("estimator", [geojax.ShapeClassifier(), geojax.ShapeEmbedder("gm")])
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_own_checks_that_need_no_numbers_for_x(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)
