import numpy as np
import pytest
import trimesh
from shapes import blob, box, horseshoe, subdivided, together

import geojax
from geojax.descriptors.spectral_summary import SpectralSummary
from geojax.mesh.loading import Loading, read_shape
from geojax.mesh.repair import simplification

AWKWARD = {
    "slivers": trimesh.creation.cylinder(1, 10, sections=2000),
    "plate": together(
        *((blob(1)[0] + [5 * (n % 20), 5 * (n // 20), 0], blob(1)[1]) for n in range(200))
    ),
    "dust": together(*(box(at=p) for p in np.random.default_rng(0).normal(0, 1e3, (1000, 3)))),
    "ring": trimesh.creation.torus(1, 0.05),
    "wire": box((1, 1, 1e4)),
}


def simplify(shape):
    return Loading().repairer(read_shape(shape))(SpectralSummary.repair_options).mesh


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_shapes_simplify_to_a_small_mesh_with_a_summary(name):
    mesh = simplify(AWKWARD[name])
    assert len(mesh.vertices) < 5000
    found, fallback = SpectralSummary()(mesh), SpectralSummary().fallback.arrays
    assert all(found[n].shape == fallback[n].shape and found[n].min() > 0 for n in fallback)


@pytest.mark.parametrize("on_grid", [False, True])
def test_a_sphere_keeps_its_eigenvalues(on_grid, monkeypatch):
    monkeypatch.setattr(simplification, "_MAX_COLLAPSED", 8000 if on_grid else 10**6)
    found = SpectralSummary()(simplify(trimesh.creation.icosphere(5)))["shapedna"]
    degrees = np.repeat(range(1, 6), range(3, 12, 2))[:30]
    np.testing.assert_allclose(found, 4 * np.pi * degrees * (degrees + 1), 0.03)


@pytest.mark.parametrize(("turns", "width"), [(0.9, 4.0), (3.0, 0.5)])
def test_a_rolled_strip_of_slivers_keeps_the_eigenvalues_of_its_rectangle(turns, width):
    angles, length = np.linspace(0, 2 * np.pi * turns, 3000).repeat(2), 2 * np.pi * turns
    pitch = 2 * width / (2 * np.pi) if turns > 1 else 0  # it shears the rectangle very little
    heights = pitch * angles + np.tile([0, width], 3000)
    faces = np.add.outer(range(0, 5998, 2), [[0, 2, 1], [1, 2, 3]]).reshape(-1, 3)
    found = SpectralSummary()(simplify((np.c_[np.cos(angles), np.sin(angles), heights], faces)))
    length, width = length * np.hypot(1, pitch), width / np.hypot(1, pitch)
    along, across = np.pi * np.indices((12, 12)).reshape(2, -1)
    expected = np.sort((along / length) ** 2 + (across / width) ** 2)[1:11] * length * width
    np.testing.assert_allclose(found["shapedna"][:10], expected, 0.03)


def test_limbs_that_nearly_touch_stay_apart():
    shape = subdivided(horseshoe(0.05), 2)
    expected = geojax.laplace_spectrum(geojax.load(shape), 10).values
    np.testing.assert_allclose(SpectralSummary()(simplify(shape))["shapedna"][:10], expected, 0.02)
