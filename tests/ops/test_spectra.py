"""Derivatives of spectra where they are hard: repeated eigenvalues, links, and a whole descent."""

import jax
import numpy as np
import optax
import pytest
import trimesh
from scipy.linalg import eigh
from shapes import blob, together

import geojax
from geojax import ops
from geojax.geometry.spectral.laplacian import operators
from geojax.geometry.spectral.resolvent import reduced_resolvents

SPHERE = trimesh.creation.icosphere(2)


@pytest.mark.parametrize(
    "shape", [blob(3), (SPHERE.vertices, SPHERE.faces)], ids=["blob", "sphere"]
)
def test_the_reduced_resolvent_is_the_sum_over_all_other_eigenpairs(shape):
    mesh, count = geojax.Mesh(*shape), 6  # on the sphere, this cuts a cluster of five
    values, vectors = eigh(*(matrix.toarray() for matrix in operators(mesh, "mean")))
    loads = np.random.default_rng(0).normal(size=(len(values), count))
    gaps = values[:, None] - values[1 : count + 1]
    expected = vectors @ (vectors.T @ loads / np.where(np.abs(gaps) < 1e-6, np.inf, gaps))
    found = reduced_resolvents(mesh, "mean", loads)
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


def test_a_signature_of_the_sphere_has_its_true_derivative_in_forward_mode():
    vertices, faces = np.array(SPHERE.vertices), np.array(SPHERE.faces)
    direction, step = np.sin(vertices @ np.random.default_rng(0).normal(0, 2, (3, 3))), 1e-6

    def signature(vertices):
        return ops.wave_kernel_signature(vertices, faces, 8, "lumped", energies=(20, 90))

    with jax.enable_x64(True):
        jvp = jax.jit(lambda v: jax.jvp(signature, (v,), (direction,)))
        ahead, behind = (np.array(jvp(vertices + s * direction)[0]) for s in (step, -step))
        found = np.array(jvp(vertices)[1])
    expected = (ahead - behind) / (2 * step)
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()


def test_gradients_are_bounded_where_the_count_cuts_a_repeated_eigenvalue():
    def loss(vertices):
        pairs = ops.eigenpairs(vertices, SPHERE.faces, 6)
        return pairs.values[-1] + (pairs.functions[0] ** 2).sum()

    assert 0 < np.abs(jax.jit(jax.grad(loss))(SPHERE.vertices)).max() < 100


def test_links_join_pieces_as_on_the_host_and_have_derivatives():
    first, second = blob(1, 0), blob(1, 1)
    vertices, faces = together(first, (second[0] + [3.2, 0, 0], second[1]))
    gaps = np.linalg.norm(vertices[:42, None] - vertices[42:], axis=2)
    links = np.argwhere(gaps <= np.sort(gaps.ravel())[3]) + np.array([0, 42])
    mesh, padded_links = geojax.Mesh(vertices, faces, links), np.pad(links, ((0, 2), (0, 0)))
    direction, step = np.random.default_rng(0).normal(size=vertices.shape), 1e-7

    def measures(vertices):
        distances = ops.geodesic_distances(vertices, faces, [3], links=padded_links)
        return jax.numpy.append(ops.eigenvalues(vertices, faces, 5, links=padded_links), distances)

    with jax.enable_x64(True):
        jvp = jax.jit(lambda v: jax.jvp(measures, (v,), (direction,)))
        ahead, behind = (np.array(jvp(vertices + s * direction)[0]) for s in (step, -step))
        found, derivative = map(np.array, jvp(vertices))
    values, distances = (
        geojax.laplace_spectrum(mesh, 5).values,
        geojax.geodesic_distances(mesh, np.array([3])),
    )
    np.testing.assert_allclose(found, np.append(values, distances), rtol=1e-5)
    np.testing.assert_allclose(derivative, (ahead - behind) / (2 * step), rtol=1e-4, atol=1e-5)


def test_gradient_descent_gives_an_ellipsoid_the_first_20_eigenvalues_of_a_target():
    target = geojax.laplace_spectrum(geojax.Mesh(*blob(2, 1)), 20).values
    vertices, faces = SPHERE.vertices * [1.2, 1, 0.8], np.array(SPHERE.faces)
    optimiser = optax.adam(0.01)

    def largest_error(vertices):
        mesh = geojax.Mesh(np.array(vertices), faces)
        return np.abs(geojax.laplace_spectrum(mesh, 20).values / target - 1).max()

    @jax.jit
    def step(vertices, state):
        gradient = jax.grad(lambda v: ((ops.eigenvalues(v, faces, 20) / target - 1) ** 2).sum())
        updates, state = optimiser.update(gradient(vertices), state)
        return vertices + updates, state

    assert largest_error(vertices) > 0.2
    state = optimiser.init(vertices)
    for _ in range(200):
        vertices, state = step(vertices, state)
    assert largest_error(vertices) < 0.01
