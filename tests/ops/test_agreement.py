"""Every operation agrees with the host and with finite differences, and ignores padding."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from shapes import blob
from strategies import quick, seeds, surfaces

import geojax
from geojax import ops
from geojax.descriptors.signatures import HeatKernelSignature, WaveKernelSignature
from geojax.geometry import differential
from geojax.geometry.spectral.laplacian import operators

COUNT, SOURCES = 9, np.array([0, 7, 30])
SETTINGS = geojax.GeodesicMoments(moments=6, sources=16, keep_size=True)
MOMENTS = {"moments": 6, "sources": 16, "keep_size": True}


def spectrum(mesh):
    return geojax.laplace_spectrum(mesh, COUNT)


def on_arrays(formula):
    return lambda mesh: formula(mesh.vertices, mesh.faces)


def height_gradients(mesh):
    normals = differential.face_normals(mesh.vertices, mesh.faces)
    return [0, 0, 1] - normals * normals[:, 2:]


# Each operation, and what it must equal on the host.
CASES = {
    "face_areas": (ops.face_areas, on_arrays(differential.face_areas)),
    "vertex_areas": (ops.vertex_areas, lambda mesh: mesh.vertex_areas),
    "face_normals": (ops.face_normals, on_arrays(differential.face_normals)),
    "vertex_normals": (ops.vertex_normals, on_arrays(differential.vertex_normals)),
    "face_gradients": (lambda v, f: ops.face_gradients(v, f, v[:, 2]), height_gradients),
    "cotangent_matrix": (
        lambda v, f: ops.cotangent_matrix(v, f) @ v,
        lambda mesh: operators(mesh, "mean")[0] @ mesh.vertices,
    ),
    "mass_matrix": (
        lambda v, f: ops.mass_matrix(v, f) @ v,
        lambda mesh: mesh.area * operators(mesh, "mean")[1] @ mesh.vertices,
    ),
    "eigenvalues": (lambda v, f: ops.eigenvalues(v, f, COUNT), lambda m: spectrum(m).values),
    "eigenpairs": (
        lambda v, f: ops.eigenpairs(v, f, COUNT).functions,
        lambda mesh: spectrum(mesh).functions,
    ),
    "heat_kernel_signature": (
        lambda v, f: ops.heat_kernel_signature(v, f, COUNT),
        lambda mesh: HeatKernelSignature()(spectrum(mesh)),
    ),
    "wave_kernel_signature": (
        lambda v, f: ops.wave_kernel_signature(v, f, COUNT),
        lambda mesh: WaveKernelSignature()(spectrum(mesh)),
    ),
    "geodesic_distances": (
        lambda v, f: ops.geodesic_distances(v, f, SOURCES),
        lambda mesh: geojax.geodesic_distances(mesh, SOURCES),
    ),
    "moment_signatures": (
        lambda v, f: ops.moment_signatures(v, f, **MOMENTS),
        lambda mesh: geojax.moment_signatures(mesh, SETTINGS),
    ),
    "log_moment_descriptor": (
        lambda v, f: ops.log_moment_descriptor(v, f, **MOMENTS),
        lambda mesh: np.log(geojax.moment_descriptor(mesh, SETTINGS)),
    ),
}


@cache
def compiled(name):
    """Return a function that gives an operation's result and a gradient, for a batch of meshes."""

    def result_and_gradient(vertices, faces):
        result, pull_back = jax.vjp(lambda v: CASES[name][0](v, faces), vertices)
        return result, pull_back(cotangent(result.shape).astype(result.dtype))[0]

    return jax.jit(jax.vmap(result_and_gradient))


def cotangent(shape):
    return np.random.default_rng(0).normal(size=shape)


def padded(vertices, faces):
    return tuple(np.pad(a, ((0, n - len(a)), (0, 0))) for a, n in ((vertices, 170), (faces, 333)))


def batch_of(*shapes):
    return tuple(map(np.stack, zip(*(padded(*shape) for shape in shapes), strict=True)))


@pytest.mark.parametrize("name", CASES)
@settings(quick(4), phases=[Phase.generate])  # shrinking a seed would only take time
@given(shape=surfaces(), seed=seeds())
def test_a_padded_batch_agrees_with_the_host_and_with_finite_differences(name, shape, seed):
    (vertices, faces), step = shape, 1e-7
    direction = np.random.default_rng(seed).normal(size=vertices.shape)
    moved = [(vertices + sign * step * direction, faces) for sign in (1, -1)]
    with jax.enable_x64(True):
        results, gradients = map(np.array, compiled(name)(*batch_of(shape, *moved, blob(1))))

    expected = CASES[name][1](geojax.Mesh(vertices, faces))
    expected = np.pad(
        expected, [(0, a - b) for a, b in zip(results[0].shape, expected.shape, strict=True)]
    )
    if name == "eigenpairs":
        expected *= np.sign(np.sum(expected * results[0], axis=0))
    np.testing.assert_allclose(results[0], expected, rtol=1e-5, atol=1e-9)

    difference = np.sum(cotangent(expected.shape) * (results[1] - results[2])) / (2 * step)
    gradient, at_padding = np.split(gradients[0], [len(vertices)])
    assert abs(np.sum(gradient * direction) - difference) < 1e-4 * np.linalg.norm(gradient)
    assert np.isfinite(gradients).all()
    assert not at_padding.any()


def test_float32_agrees_with_float64():
    name = "wave_kernel_signature"
    vertices, faces = batch_of(*(blob(2, seed) for seed in range(4)))
    vertices = vertices.astype(np.float32)
    single = compiled(name)(vertices, faces)
    with jax.enable_x64(True):
        double = compiled(name)(vertices.astype(float), faces)
    for found, expected in zip(single, map(np.array, double), strict=True):
        assert found.dtype == jnp.float32
        assert np.abs(np.array(found) - expected).max() < 1e-3 * np.abs(expected).max()
