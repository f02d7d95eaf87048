"""On the benchmarks in the folder that GEOJAX_TEST_DATA names."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shapes import QUICK

import geojax
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.repair.pipeline import looks_like_soup
from geojax.methods.registry import METHODS

pytestmark = pytest.mark.usefixtures("optimised")


@pytest.mark.parametrize(
    ("pattern", "step", "min_accuracy", "min_first_tier"),
    [("shrec11/*/test/*.obj", 1, 0.97, 0.96), ("modelnet10-sample/*/*/*.off", 2, 0.85, 0.63)],
    ids=["shapes that bend", "CAD models"],
)
def test_the_default_method_keeps_its_accuracy(
    pattern, step, min_accuracy, min_first_tier, real_data, real_network
):
    """It runs with the real network. Each floor is a few points under the measured score."""
    paths = sorted(real_data.glob(pattern))[::step]
    labels = [path.parts[-3] for path in paths]
    assert len(paths) >= 100
    assert geojax.evaluate(paths, labels=labels, repeats=3).accuracy > min_accuracy
    assert geojax.evaluate(paths, labels=labels, task="retrieve").micro.ft > min_first_tier


@pytest.mark.slow
def test_deepgm_classifies_shrec11(real_data):
    result = geojax.evaluate(real_data / "shrec11", "deepgm", train_fraction=0.7, repeats=3, seed=1)
    assert result.accuracy > 0.965


def test_gm_retrieves_shrec11_with_its_class_file(real_data):
    labels = real_data / "labels" / "shrec11.cla"
    result = geojax.evaluate(real_data / "shrec11", "gm", labels=labels, task="retrieve", seed=1)
    assert result.conditions.test_shapes == 600
    assert result.micro.nn > 0.95 and result.micro.ft > 0.71


@pytest.mark.slow
def test_shapedna_retrieves_a_third_of_shrec11(real_data):
    paths = [p for kind in sorted(real_data.glob("shrec11/*/"))[::3] for p in kind.glob("*/*.obj")]
    labels = [path.parts[-3] for path in paths]
    scores = geojax.evaluate(paths, "shapedna", labels=labels, task="retrieve").micro
    assert scores.nn > 0.99 and scores.ft > 0.96


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_raw_modelnet_files_all_get_descriptors(real_data, method):
    """All methods share the reading and the repair, so one meets every file."""
    paths = sorted(real_data.glob("modelnet10-sample/*/*/*.off"))[:: 1 if method == "gm" else 10]
    found = geojax.describe(paths, method, settings=QUICK[method])
    assert len(found.descriptors) == len(paths) >= 20 and not found.failures
    assert np.isfinite(found.descriptors).all()


def test_whether_a_shape_is_a_soup_does_not_depend_on_its_pose(real_data):
    """This one has T-junctions at vertices where several patches meet."""
    raw = parse(read_file(next(real_data.glob("modelnet10-sample/*/*/night_stand_0207.off"))))
    poses = [(Rotation.random(rng=seed).apply(raw.vertices), raw.faces) for seed in range(8)]
    assert len({looks_like_soup(geojax.load(pose)) for pose in poses}) == 1
