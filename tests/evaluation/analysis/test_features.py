"""How an analysis treats the sizes of shapes and the variances of features."""

import numpy as np
import pytest
import trimesh
from shapes import QUICK
from sklearn.decomposition import PCA

import geojax

LENGTHS = {
    "area": lambda mesh: mesh.area**0.5,
    "volume": lambda mesh: mesh.volume ** (1 / 3),
    "longest side": lambda mesh: mesh.extents.max(),
    "diagonal": lambda mesh: np.linalg.norm(mesh.extents),
    "largest radius": lambda mesh: np.linalg.norm(mesh.vertices, axis=1).max(),
}
TABLE = {"kind": ["short"] * 8 + ["long"] * 8}


def specimens():
    stretches = np.random.default_rng(0).normal(1, 0.05, (16, 3))
    stretches[8:, 0] *= 1.5
    return [trimesh.creation.icosphere(1).apply_scale(own * [1.5, 1, 0.8]) for own in stretches]


@pytest.mark.parametrize("measure", LENGTHS)
def test_normalised_specimens_get_no_allometry_and_no_adjustment(measure):
    shapes = [mesh.apply_scale(1 / LENGTHS[measure](mesh)) for mesh in specimens()]
    result = geojax.analyse(shapes, "shapedna", labels=TABLE, permutations=99)
    (test,) = result.tests
    assert test.given_size == test.alone and test.p == 0.01
    assert result.as_json()["normalised_by"] and any("normalised" in n for n in result.notes)
    assert result.normalised_by == measure or measure not in ("area", "volume")  # others coincide
    assert {row[3] for row in result.test_table()[1]} == {"nothing"}


def test_specimens_of_nearly_one_size_are_not_taken_for_normalised():
    scales = np.random.default_rng(1).normal(1, 0.02, 16)
    shapes = [m.apply_scale(s / m.area**0.5) for m, s in zip(specimens(), scales, strict=True)]
    result = geojax.analyse(shapes, "shapedna", labels=TABLE, permutations=99)
    assert result.normalised_by is None and len(result.tests) == 2


def test_own_coordinates_keep_their_variances_unless_asked():
    rows = np.random.default_rng(0).normal(size=(16, 5)) * [10, 3, 1, 0.1, 0.01]
    kept = geojax.analyse(specimens(), rows, permutations=9)
    np.testing.assert_allclose(kept.variances, PCA().fit(rows).explained_variance_ratio_, 1e-5)
    expected = PCA().fit(rows / rows.std(axis=0)).explained_variance_ratio_
    for asked in ({"standardise": True}, {"settings": {"standardise": "always"}}):
        evened = geojax.analyse(specimens(), rows, permutations=9, **asked)
        np.testing.assert_allclose(evened.variances, expected, 1e-5)


@pytest.mark.parametrize("method", ["hks", "wks", "gm"])
def test_signatures_are_not_whitened_unless_asked(method):
    logs = np.log(geojax.describe(specimens(), method).descriptors)
    found = geojax.analyse(specimens(), method, permutations=9).variances
    np.testing.assert_allclose(found[:3], PCA(3).fit(logs).explained_variance_ratio_, 1e-3)
    asked = geojax.analyse(specimens(), method, permutations=9, settings={"retrieval_floor": 0.01})
    assert asked.variances[0] < 0.8 * found[0]


@pytest.mark.parametrize("method", ["fused", "mvcnn", "bovf", "lfd"])
def test_every_kind_of_pipeline_can_be_analysed(method):

    result = geojax.analyse(specimens(), method, labels=TABLE, settings=QUICK[method])
    assert result.tests[0].alone.p < 0.05
