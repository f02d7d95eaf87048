"""`explain` marks the region that sets a class apart, on the vertices of the shape's own file."""

import json

import numpy as np
import pytest
import trimesh
from explanations import specimen

import geojax
from geojax._base.errors import UsageError
from geojax.geometry.regions import covering_regions, region_smoother
from geojax.mesh.records import Mesh


def unit_sphere():
    sphere = trimesh.creation.icosphere(4)
    return Mesh(np.array(sphere.vertices), np.array(sphere.faces))


@pytest.fixture(scope="module")
def model():
    rng, labels = np.random.default_rng(1), ["plain", "bump"] * 10
    shapes = [specimen(rng, label == "bump")[0] for label in labels]
    return geojax.train(shapes, "gm", labels=labels, jobs=1)


@pytest.fixture(scope="module")
def unseen():
    return specimen(np.random.default_rng(2), True)


def test_the_bump_is_marked_and_speaks_against_the_other_class(model, unseen):
    shape, is_on_bump = unseen
    (found,) = geojax.explain(model, [shape], regions=32, jobs=1).shapes
    assert found.label == "bump" and is_on_bump[found.support.argmax()]
    assert is_on_bump[found.marked].mean() > 0.7 and found.probability_without < 0.5

    (other,) = geojax.explain(model, [shape], label="plain", regions=32, jobs=1).shapes
    np.testing.assert_allclose(other.support, -found.support, atol=1e-6)


def test_the_command_answers_for_each_corner_of_an_stl_file(model, unseen, run, tmp_path):
    (vertices, faces), is_on_bump = unseen
    trimesh.Trimesh(vertices, faces, process=False).export(tmp_path / "<b>.stl")
    model.save(tmp_path / "model")
    options = "--regions=32", "--jobs=1", "--json", "--out=support", "--report=why.html"
    (printed,) = json.loads(run("explain", "model", "<b>.stl", *options).out)
    assert is_on_bump[np.linalg.norm(vertices - printed["peak"], axis=1).argmin()]

    support, marked = np.loadtxt(tmp_path / "support/<b>.csv", delimiter=",", skiprows=1).T
    assert len(support) == faces.size and is_on_bump[faces.ravel()][marked == 1].mean() > 0.7
    page = (tmp_path / "why.html").read_text("utf-8")
    assert page.count("<img") == 4 and "&lt;b&gt;.stl" in page


@pytest.mark.parametrize(
    ("options", "cause"), [({"label": "dent"}, "no class 'dent'"), ({"regions": 2}, "from 16")]
)
def test_a_bad_request_is_refused(model, unseen, options, cause):
    with pytest.raises(UsageError, match=cause):
        geojax.explain(model, [unseen[0]], **options)


def test_regions_on_a_sphere_are_caps_of_the_asked_area_that_cover_it():
    mesh = unit_sphere()
    weights = covering_regions(mesh, 32, 1 / 8)
    assert weights.sum(axis=0).min() > 0
    for row in weights:
        cosines = mesh.vertices @ mesh.vertices[row.argmax()]
        assert cosines[row > 0].min() == pytest.approx(1 - 2 / 8, abs=0.03)


def test_smoothing_removes_a_bump_and_moves_nothing_else():
    sphere = unit_sphere()
    heights = sphere.vertices[:, 2]
    raised = sphere.vertices * (1 + 6 * np.maximum(heights - 0.95, 0))[:, None]
    bumpy, is_inside = Mesh(raised, sphere.faces), heights > 0.9
    vertices = region_smoother(bumpy)(is_inside)
    assert np.array_equal(vertices[~is_inside], bumpy.vertices[~is_inside])
    np.testing.assert_allclose(np.linalg.norm(vertices, axis=1), 1, atol=0.02)
