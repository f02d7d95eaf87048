import numpy as np
import pytest
import trimesh
from scipy.linalg import expm
from scipy.special import eval_legendre
from shapes import blob

import geojax
from geojax.descriptors import signatures
from geojax.descriptors.bands import band_means, quantiles
from geojax.geometry.geodesics.distances import biharmonic_distances
from geojax.geometry.spectral.laplacian import operators

BALL = trimesh.creation.icosphere(4)
SPHERE = geojax.Mesh(BALL.vertices, BALL.faces)
DEGREES = np.arange(1, 8)
LEVELS = 4 * np.pi * DEGREES * (DEGREES + 1)


@pytest.fixture(scope="module")
def spectrum():
    return geojax.laplace_spectrum(SPHERE, 63)


def test_the_heat_kernel_signature_is_the_diagonal_of_the_matrix_exponential():
    mesh = geojax.Mesh(*blob(2))
    stiffness, masses = (matrix.toarray() for matrix in operators(mesh, "lumped"))
    found = geojax.point_signatures(mesh, "hks", geojax.laplace_spectrum(mesh, 150, "lumped"))
    for column in (0, 7, 15):
        kernel = expm(-np.geomspace(0.012, 1, 16)[column] * np.linalg.solve(masses, stiffness))
        np.testing.assert_allclose(found[:, column], np.diag(kernel) / np.diag(masses), rtol=1e-4)


def test_signatures_on_a_sphere_have_their_closed_forms(spectrum):
    scaled = np.outer(np.geomspace(0.012, 0.5, 15), LEVELS)
    wavelets = (scaled * np.exp(-scaled)) @ (2 * DEGREES + 1)
    found = {
        name: geojax.point_signatures(SPHERE, name, spectrum) for name in ("sgws", "wks", "gps")
    }
    np.testing.assert_allclose(found["sgws"][:, :-1] / wavelets, 1, atol=0.015)
    np.testing.assert_allclose(found["wks"], 1, atol=0.02)
    np.testing.assert_allclose(
        (found["gps"] ** 2).sum(1), np.sum((2 * DEGREES + 1) / LEVELS), rtol=0.01
    )


def test_the_scale_invariant_signature_ignores_a_shift_in_time(spectrum):
    """The eigenvalues are scaled down, so that the heat decays within the sampled times."""
    slowed = [spectrum._replace(values=spectrum.values / factor) for factor in (30, 60)]
    np.testing.assert_allclose(*map(signatures.ScaleInvariantSignature(), slowed), atol=0.03)


def test_a_signature_uses_its_settings(spectrum):
    heat = 1 + np.exp(-np.outer([0.02, 0.04, 0.08], LEVELS)) @ (2 * DEGREES + 1)
    found = signatures.HeatKernelSignature((0.02, 0.08), 3)(spectrum)
    np.testing.assert_allclose(found / heat, 1, atol=0.01)
    with pytest.raises(geojax.GeojaxError, match="must differ"):
        signatures.WaveKernelSignature((9, 9))


def test_biharmonic_distances_on_a_sphere_are_a_legendre_series(spectrum):
    (block,) = biharmonic_distances(spectrum, np.array([0]))
    legendre = eval_legendre(DEGREES, (BALL.vertices @ BALL.vertices[0])[:, None])
    expected = np.sqrt((2 - 2 * legendre).clip(min=0) @ ((2 * DEGREES + 1) / LEVELS**2))
    np.testing.assert_allclose(block.distances[:, 0], expected, atol=1e-3)


def test_biharmonic_moments_from_the_shared_spectrum_are_those_of_the_whole_mesh():
    sampled = geojax.describe(blob(3), "gm", settings={"distance": "biharmonic"}).descriptors[0]
    settings = geojax.GeodesicMoments(distance="biharmonic", sources="all")
    whole = geojax.moment_descriptor(geojax.load(blob(3)), settings)
    assert geojax.length_error(sampled, whole) < 0.003


def test_bands_do_not_change_when_a_point_is_split_in_two():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(40, 3)), rng.dirichlet(np.ones(40))
    twice, halves = np.vstack([values, values]), np.append(weights, weights) / 2
    np.testing.assert_allclose(quantiles(values, weights, 7), quantiles(twice, halves, 7))
    by_first = band_means(values, weights, values[:, 0], 7)
    np.testing.assert_allclose(by_first[0], quantiles(values, weights, 7)[0])
    np.testing.assert_allclose(by_first.mean(axis=1), weights @ values)


def test_eigenvalue_descriptors_of_a_sphere():
    exact = np.repeat(LEVELS, 2 * DEGREES + 1)[:30]
    disc = np.array([2.404826, 3.831706, 3.831706, 5.135622, 5.135622, 5.520078]) ** 2
    for method, expected in {
        "shapedna": exact,
        "gps": exact**-0.5,
        "f1": exact[0] / exact[1:],
        "f2": exact[:-1] / exact[1:],
        "f3": exact[0] / exact[1:6] - disc[0] / disc[1:],
    }.items():
        (row,) = geojax.describe(SPHERE, method).descriptors
        np.testing.assert_allclose(row[: len(expected)], expected, rtol=0.005, atol=1e-3)


def test_the_affinitys_eigenvalues_on_a_sphere_follow_funk_and_hecke():
    angles = np.linspace(0, np.pi, 2000)
    kernel = np.exp(-((angles / np.sqrt(4 * np.pi) / 0.15) ** 2) / 2) * np.sin(angles) / 2
    levels = [np.trapezoid(kernel * eval_legendre(n, np.cos(angles)), angles) for n in range(3)]
    (row,) = geojax.describe(SPHERE, "evd").descriptors
    np.testing.assert_allclose(row[:9], np.repeat(levels, [1, 3, 5]), rtol=0.03)
