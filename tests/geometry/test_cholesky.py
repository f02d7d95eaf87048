import numpy as np
import pytest
from scipy.sparse import csc_array, eye_array, random_array

from geojax.geometry.spectral.cholesky import CholeskyFactor


@pytest.mark.parametrize("vectors", [1, 8, 19])
def test_both_solves_together_invert_the_matrix(vectors):
    rng = np.random.default_rng(vectors)
    half = random_array((60, 60), density=0.05, rng=rng)
    matrix = csc_array(half @ half.T + eye_array(60))
    root, block = CholeskyFactor.of(matrix), rng.normal(size=(60, vectors))
    expected = np.linalg.solve(matrix.toarray()[np.ix_(root.order, root.order)], block)
    np.testing.assert_allclose(root.solve_transposed(root.solve(block)), expected, atol=1e-12)
