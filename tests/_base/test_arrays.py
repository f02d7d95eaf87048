"""The squared distances that kernels and rankings share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geojax._base.arrays import padded_size, squared_distances


@pytest.mark.parametrize("xp", [np, jnp])
def test_squared_distances_agree_with_scipy(xp):
    a, b = np.random.default_rng(0).normal(size=(2, 7, 5)).astype(np.float32)
    squares = squared_distances(xp.asarray(a), xp.asarray(b[:3]))
    assert squares.__array_namespace__() is xp
    assert squares.dtype == np.float32
    np.testing.assert_allclose(squares, cdist(a, b[:3], "sqeuclidean"), rtol=1e-5)
    assert squared_distances(xp.asarray(a + 1000), xp.asarray(a + 1000)).min() >= 0


def test_every_product_on_jax_has_full_precision():
    program = str(jax.make_jaxpr(squared_distances)(jnp.ones((2, 3)), jnp.ones((4, 3))))
    assert program.count("dot_general") == program.count("precision=(Precision.HIGHEST") > 0


def test_a_padded_size_is_the_next_number_of_the_series():
    series = sorted(factor * 2**power for factor in (64, 96) for power in range(8))
    series = sorted(series + [factor * 2**power for factor in (1280, 1792) for power in range(3)])
    for count in range(5000):
        assert padded_size(count) == next(size for size in series if size >= count)
