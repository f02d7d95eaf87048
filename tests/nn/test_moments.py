import jax
import jax.numpy as jnp
import numpy as np
from jax.test_util import check_grads
from shapes import blob

import geojax
from geojax.nn import geodesic_moments


def distances_and_areas(seed):
    mesh = geojax.Mesh(*blob(1, seed))
    return geojax.geodesic_distances(mesh, np.arange(42)), np.array(mesh.vertex_areas)


def test_a_jitted_batch_in_float32_agrees_with_the_compiled_kernel():
    batch = map(np.stack, zip(*map(distances_and_areas, range(3)), strict=True))
    for seed, found in enumerate(jax.jit(jax.vmap(geodesic_moments))(*batch)):
        every = geojax.GeodesicMoments(sources="all")
        expected = geojax.moment_descriptor(geojax.Mesh(*blob(1, seed)), every)
        assert found.dtype == jnp.float32 and geojax.length_error(np.array(found), expected) < 1e-5


def test_padding_changes_nothing():
    distances, areas = distances_and_areas(0)
    padded = geodesic_moments(np.pad(distances, (0, 5)), np.pad(areas, (0, 5)))
    np.testing.assert_allclose(padded, geodesic_moments(distances, areas), rtol=1e-5)


def test_the_gradient_is_that_of_finite_differences_even_at_zero_distances():
    with jax.enable_x64(True):
        check_grads(lambda *a: geodesic_moments(*a, moments=5), distances_and_areas(0), 1, eps=1e-6)
