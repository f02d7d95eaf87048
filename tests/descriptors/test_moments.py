import numpy as np
import pytest
import trimesh
from scipy.integrate import quad
from scipy.spatial.transform import Rotation
from shapes import blob, box, descriptor, difference, horseshoe, reordered

import geojax
from geojax._base.errors import ShapeError

ORDERS = np.arange(1, 21)


def brute_force_moments(mesh):
    distances = geojax.geodesic_distances(mesh, np.arange(len(mesh.vertices)))
    return np.column_stack([k * distances ** (k - 1) @ mesh.vertex_areas for k in ORDERS])


@pytest.mark.parametrize(("distance", "tolerance"), [("graph", 0.015), ("heat", 0.025)])
def test_the_closed_form_on_a_sphere(distance, tolerance):
    radius = (4 * np.pi) ** -0.5
    moments = [
        k * quad(lambda t, k=k: (radius * t) ** (k - 1) * np.sin(t) / 2, 0, np.pi)[0]
        for k in ORDERS
    ]
    found = descriptor(trimesh.creation.icosphere(4), distance=distance)
    assert geojax.length_error(found, np.outer(moments, moments)) < tolerance


def test_all_vertices_as_sources_give_the_defining_sum():
    mesh = geojax.Mesh(*blob())
    moments = brute_force_moments(mesh)
    expected = moments.T @ (mesh.vertex_areas[:, None] * moments)
    np.testing.assert_allclose(descriptor(mesh, sources="all", keep_size=True), expected, rtol=1e-9)


def test_the_literal_form_is_on_the_files_own_vertices_and_units():
    moments = brute_force_moments(geojax.Mesh(*blob()))
    found = geojax.describe(blob(), "gm", settings={"literal": True, "sources": "all"})
    np.testing.assert_allclose(found.descriptors[0], (moments.T @ moments).ravel(), rtol=1e-5)


@pytest.mark.parametrize("shape", [blob(4), horseshoe(0.2), box((1, 2, 3))])
def test_the_quadrature_is_close_to_using_all_sources(shape):
    assert geojax.length_error(descriptor(shape), descriptor(shape, sources="all")) < 0.002


def test_point_signatures_are_close_to_using_all_sources():
    mesh = geojax.load(blob(3))
    exact = geojax.moment_signatures(mesh, geojax.GeodesicMoments(sources="all"))
    ratios = (geojax.moment_signatures(mesh) / exact)[:, 1:] ** (1 / ORDERS[:-1])
    assert np.abs(ratios - 1).mean() < 0.003 and np.abs(ratios - 1).max() < 0.04


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [blob(3), horseshoe(0.2), box()])
def test_invariance_to_pose_size_mirroring_and_order(shape, seed):
    rng = np.random.default_rng(seed)
    vertices, faces = reordered(*shape, rng)
    moved = Rotation.random(rng=rng).apply(vertices * [-1, 1, 1] + 100) * 10 ** rng.uniform(-6, 6)
    assert difference(shape, (moved, faces)) < 0.003


def test_bending_without_stretching_changes_nothing():
    vertices, faces = trimesh.remesh.subdivide_to_size(
        np.array([[0, 0, 0], [4, 0, 0], [4, 1, 0], [0, 1, 0]]), [[0, 1, 2], [0, 2, 3]], 0.08
    )
    x, y, _ = vertices.T
    assert (
        difference((vertices, faces), (np.column_stack([np.cos(x), y, np.sin(x)]), faces)) < 0.003
    )


def test_a_kept_size_scales_each_entry_by_its_power():
    vertices, faces = blob()
    small, large = (descriptor((vertices * s, faces), keep_size=True) for s in (1, 2))
    np.testing.assert_allclose(large / small, 2.0 ** (ORDERS[:, None] + ORDERS + 4), rtol=1e-6)
    with pytest.raises(ShapeError, match="past the range"):
        descriptor((vertices * 1e9, faces), keep_size=True)
