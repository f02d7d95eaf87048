from itertools import product

import numpy as np
from hypothesis import given
from scipy.special import roots_sh_jacobi, roots_sh_legendre
from shapes import box
from strategies import quick, surfaces

from geojax.geometry.integrals import moment_tensor, surface_moments
from geojax.mesh.records import face_areas


@quick(5)
@given(surfaces())
def test_moments_agree_with_a_gauss_rule(shape):
    vertices, faces = shape[0] + 0.3, shape[1]
    (u, outer), (v, inner) = roots_sh_jacobi(4, 2, 2), roots_sh_legendre(4)
    nodes = np.array([[1 - a, a * b, a * (1 - b)] for a, b in product(u, v)])
    points, weights = (
        nodes @ vertices[faces],
        np.outer(face_areas(vertices, faces), np.outer(outer, inner)),
    )
    moments = surface_moments(vertices, faces, 6)
    for powers in (p for p in product(range(7), repeat=3) if sum(p) <= 6):
        expected = np.average((points**powers).prod(axis=2), weights=weights)
        np.testing.assert_allclose(moments[powers], expected, atol=1e-12)


def test_the_second_moments_of_a_cube():
    # Two faces have x² = 1, and on the other four its mean is a third.
    found = moment_tensor(surface_moments(*box((2, 2, 2)), 2), 2)
    np.testing.assert_allclose(found, np.eye(3) * 5 / 9, atol=1e-15)
