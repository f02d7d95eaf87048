import numpy as np
import pytest
from shapes import QUICK, blob
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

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


def test_rows_never_fall_out_of_step():
    embedder, shapes = geojax.ShapeEmbedder("gm"), [blob(1, seed) for seed in range(3)]
    with pytest.raises(NotFittedError):
        embedder.transform(shapes)
    assert len(embedder.fit_transform(shapes)) == 3
    with pytest.raises(geojax.GeojaxError, match=r"gone\.off"):
        embedder.transform([shapes[0], "gone.off"])
