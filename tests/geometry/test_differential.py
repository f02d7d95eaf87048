import igl
import numpy as np
import pytest
from shapes import blob

from geojax.geometry import differential


@pytest.mark.parametrize("seed", range(3))
def test_the_formulas_agree_with_libigl(seed):
    vertices, faces = blob(1, seed)
    vertices, faces = np.array(vertices), np.array(faces)
    by_area = igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA
    masses = igl.massmatrix(vertices, faces, igl.MASSMATRIX_TYPE_BARYCENTRIC)
    expected = {
        differential.face_normals: igl.per_face_normals(vertices, faces, np.zeros(3)),
        differential.vertex_normals: igl.per_vertex_normals(vertices, faces, by_area),
        differential.vertex_areas: masses.diagonal(),
        differential.cotangent_weights: igl.cotmatrix_entries(vertices, faces)[:, [2, 0, 1]],
    }
    for formula, values in expected.items():
        np.testing.assert_allclose(formula(vertices, faces), values, atol=1e-12)
    function = np.random.default_rng(seed).normal(size=len(vertices))
    found = np.einsum("fc,fcx->xf", function[faces], differential.hat_gradients(vertices, faces))
    np.testing.assert_allclose(found.ravel(), igl.grad(vertices, faces) @ function, atol=1e-10)
