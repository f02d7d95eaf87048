"""The descriptors of `lfd`, `shd`, `hapt` and `rbihdm`, against closed forms and brute force."""

from itertools import product
from math import factorial

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from shapes import blob

import geojax
from geojax.descriptors.area_projection import area_projection
from geojax.descriptors.biharmonic import reduced_biharmonic_matrix
from geojax.descriptors.harmonics import (
    SphericalHarmonics,
    degree_norms,
    quadratic_invariants,
    sphere_quadrature,
)
from geojax.descriptors.light_field import ZERNIKE_INDICES, silhouette_features
from geojax.geometry.crossings import Crossings
from geojax.geometry.rendering.cameras import dodecahedra, dodecahedron_symmetries
from geojax.learning.neighbours.light_fields import light_field_distances

PIXELS = np.add.outer(1j * np.arange(300), np.arange(300)) - (140 + 160j)


def test_zernike_moments_are_the_sums_over_the_pixels():
    image = (np.abs(PIXELS) < 70 + 25 * np.cos(3 * np.angle(PIXELS))) & (PIXELS.real < 60)
    points = PIXELS[image] - PIXELS[image].mean()
    points /= np.abs(points).max() + 0.5

    def moment(n, m):
        radial = sum(
            (-1) ** s * factorial(n - s) * np.abs(points) ** (n - 2 * s)
            / (factorial(s) * factorial((n + m) // 2 - s) * factorial((n - m) // 2 - s))
            for s in range((n - m) // 2 + 1)
        )  # fmt: skip
        return abs(np.mean(radial * np.exp(-1j * m * np.angle(points))))

    expected = [moment(n, m) for n, m in ZERNIKE_INDICES]
    np.testing.assert_allclose(silhouette_features(image)[:35], expected, atol=3e-3)


def test_an_outline_of_four_lobes_has_that_fourier_coefficient_alone():
    image = np.abs(PIXELS) < 100 * (1 + 0.3 * np.cos(4 * np.angle(PIXELS) + 1))
    np.testing.assert_allclose(silhouette_features(image)[35:], 0.15 * np.eye(10)[3], atol=4e-3)


def test_the_symmetries_are_sixty_and_keep_the_angles_between_cameras():
    axes, symmetries = dodecahedra(1)[::2, 2], dodecahedron_symmetries()
    assert len(np.unique(symmetries, axis=0)) == 60
    for order in symmetries:
        np.testing.assert_allclose(abs(axes[order] @ axes[order].T), abs(axes @ axes.T))


def test_the_distance_between_light_fields_is_the_best_of_all_matches():
    query, *gallery = np.random.default_rng(0).random((5, 3, 10, 6), np.float32)
    expected = [
        min(
            np.abs(own[order] - other).sum() / 10
            for own, other, order in product(query, shape, dodecahedron_symmetries())
        )
        for shape in gallery
    ]
    found = light_field_distances(query.reshape(30, 6), np.reshape(gallery, (4, 30, 6)))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_harmonic_norms_of_a_polynomial_however_it_is_turned():
    x, y, z = Rotation.random(rng=0).apply(sphere_quadrature(8)[0]).T
    values = (2 + z + x * y + x * y * z)[None]
    expected = np.sqrt(4 * np.pi * np.array([4, 1 / 3, 1 / 15, 1 / 105, 0, 0, 0, 0]))
    np.testing.assert_allclose(degree_norms(values, 8)[0], expected, atol=1e-12)
    parts = quadratic_invariants(values, 8)[0]
    assert np.linalg.norm(parts) == pytest.approx(np.hypot(expected[0], expected[2]))
    assert parts[2] - parts[1] == pytest.approx(parts[1] - parts[0])  # xy has -1/2, 0 and 1/2


def test_a_sphere_has_only_a_constant_on_each_sphere():
    sphere = geojax.load(trimesh.creation.icosphere(4))
    rows = SphericalHarmonics(8, 6, 0.25, reach=1.6)(sphere)["norms"]
    radii = np.arange(1, 9) / 5
    constants = np.sqrt(4 * np.pi) * radii * np.exp(-8 * (radii - 1) ** 2)
    np.testing.assert_allclose(np.linalg.norm(rows[:, :3], axis=1), constants, atol=5e-3)
    assert rows[:, 3:].max() < 5e-3


def lattices(mesh, spacing):
    faces = np.random.default_rng(0).permuted(mesh.faces, axis=1)  # any winding
    return [Crossings.of(np.array(mesh.vertices), faces, axis, spacing) for axis in range(3)]


def test_crossings_measure_a_torus():
    torus = trimesh.creation.torus(1, 0.3)
    found = lattices(torus, 0.02)
    assert sum(each.areas.sum() for each in found) == pytest.approx(torus.area, rel=0.01)
    assert [each.volume for each in found] == pytest.approx([torus.volume] * 3, rel=0.01)
    x, y, z = found[0].inside(2000).T
    squares = (np.hypot(x, y) - 1) ** 2 + z**2
    assert squares.max() < 0.31**2 and squares.mean() == pytest.approx(0.3**2 / 2, rel=0.05)


@pytest.mark.parametrize(
    ("mesh", "expected"),
    [
        (trimesh.creation.icosphere(4), [0, 1, 1]),
        (trimesh.creation.cylinder(1, 8, 64), [0, np.sqrt(0.4**2 - 0.2**2) / 0.8**2, 0.5]),
    ],
    ids=["ball", "tube"],
)
def test_the_area_projection_at_the_centre(mesh, expected):
    radii = np.array([0.5, 0.8, 1.0])
    found = area_projection(lattices(mesh, 0.02), np.zeros((1, 3)), radii)[0]
    scale = radii**-2 if expected[-1] == 1 else 1
    np.testing.assert_allclose(found, np.multiply(expected, scale), atol=0.015)


def test_the_reduced_matrix_is_the_projection_of_all_biharmonic_distances():
    spectrum = geojax.laplace_spectrum(geojax.load(blob()), 12, "lumped")
    embedded = spectrum.functions / spectrum.values
    basis = spectrum.weights[:, None] * np.insert(spectrum.functions, 0, 1, axis=1)
    expected = basis.T @ cdist(embedded, embedded, "sqeuclidean") @ basis
    np.testing.assert_allclose(reduced_biharmonic_matrix(spectrum), expected, atol=1e-9)
