import numpy as np
import pytest

from geojax.descriptors.powers import add_powers


@pytest.mark.parametrize("vertices", [1, 4, 6, 11])
def test_the_sums_match_numpy_for_any_number_of_vertices(vertices):
    rng = np.random.default_rng(vertices)
    steps = rng.integers(100, size=(vertices, 9), dtype=np.uint32)
    areas, weights, at_vertices = rng.random(vertices), rng.random(9), np.ones((vertices, 5))
    at_sources = add_powers(steps, 0.02, areas, weights, at_vertices)
    powers = (0.02 * steps[..., None]) ** np.arange(5)
    np.testing.assert_allclose(at_sources, np.einsum("v,vsk->sk", areas, powers))
    np.testing.assert_allclose(at_vertices, 1 + np.einsum("s,vsk->vk", weights, powers))
