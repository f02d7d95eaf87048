"""Sampling, the range of float32, the callbacks to the host, and bad input."""

import os
import subprocess
import sys
import warnings
from functools import partial

import jax
import numpy as np
import pytest
import trimesh
from shapes import blob, together

import geojax
from geojax import ops
from geojax._base.errors import ShapeError, UsageError
from geojax.ops import host

VERTICES, FACES = blob(1)


def test_a_traced_matrix_multiplies_a_numpy_array():
    found = jax.jit(lambda v, f: ops.cotangent_matrix(v, f) @ VERTICES)(VERTICES, FACES)
    expected = ops.cotangent_matrix(VERTICES, FACES).to_scipy() @ VERTICES
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_samples_estimate_an_integral_and_its_gradient_whatever_the_padding():
    def sampled(vertices, faces):
        samples = ops.sample_points(vertices, faces, 50_000, jax.random.key(0))
        return samples.weights @ samples.points[:, 0] ** 2

    def exact(vertices):
        masses, x = ops.mass_matrix(vertices, FACES, "consistent"), vertices[:, 0]
        return x @ (masses @ x) / masses.diagonal.sum()

    @jax.jit
    def three_ways(vertices):
        def with_padding(v):
            return sampled(jax.numpy.pad(v, ((0, 3), (0, 0))), np.pad(FACES, ((5, 9), (0, 0))))

        ways = exact, partial(sampled, faces=FACES), with_padding
        return [jax.value_and_grad(way)(vertices) for way in ways]

    (value, gradient), plain, padded = jax.device_get(three_ways(VERTICES))
    assert plain[0] == pytest.approx(value, rel=0.02)
    assert np.linalg.norm(plain[1] - gradient) < 0.05 * np.linalg.norm(gradient)
    assert padded[0] == pytest.approx(plain[0], rel=1e-4)


def test_the_log_descriptor_of_a_long_wire_fits_float32_in_any_unit():
    wire = trimesh.creation.capsule(60, 0.05, (6, 6))
    vertices, faces = trimesh.remesh.subdivide(wire.vertices, wire.faces)
    settings = geojax.GeodesicMoments(sources="all")
    expected = np.log(geojax.moment_descriptor(geojax.Mesh(vertices, faces), settings))
    assert expected.max() > np.log(np.finfo(np.float32).max)

    def total(vertices):
        logs = ops.log_moment_descriptor(vertices, faces, sources="all")
        return logs.sum(), logs

    differentiate = jax.jit(jax.grad(total, has_aux=True))
    for scale in (1e-12, 1, 1e12):
        gradient, logs = map(np.array, differentiate(scale * vertices))
        np.testing.assert_allclose(logs, expected, atol=1e-3)
        assert logs.dtype == np.float32 and np.isfinite(gradient).all() and gradient.any()


def test_the_callback_for_accelerators_keeps_float64(monkeypatch):
    monkeypatch.setattr(host, "_call_on_buffers", host._call_on_copies)
    with jax.enable_x64(True):
        found = np.array(jax.jit(lambda v: ops.eigenvalues(v, FACES, 4))(VERTICES))
    expected = geojax.laplace_spectrum(geojax.Mesh(VERTICES, FACES), 4).values
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot choose the cores")
def test_a_large_mesh_does_not_hang_on_a_single_core():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, trimesh
from geojax import ops
sphere = trimesh.creation.icosphere(5)
print(jax.jit(ops.geodesic_distances)(sphere.vertices, sphere.faces, 0).max())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], timeout=300)
    assert float(printed) == pytest.approx(np.pi, rel=0.02)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.face_areas(VERTICES[None], FACES), ShapeError, "jax.vmap"),
        (lambda: ops.face_areas(VERTICES, FACES + 1), ShapeError, "from 0 to 41"),
        (lambda: ops.face_areas(VERTICES, FACES * 1.0), ShapeError, "integers"),
        (lambda: ops.face_gradients(VERTICES, FACES, np.ones(3)), UsageError, "each of 42"),
        (lambda: ops.mass_matrix(VERTICES, FACES, "voronoi"), UsageError, "lumped"),
        (lambda: ops.eigenvalues(VERTICES, FACES, 64), ShapeError, "cannot give 64"),
        (lambda: ops.eigenvalues(VERTICES, FACES, 0), UsageError, "1 or more"),
        (lambda: ops.eigenvalues(VERTICES * np.nan, FACES, 3), ShapeError, "finite"),
        (lambda: ops.eigenvalues(VERTICES * 0, FACES, 3), ShapeError, "no area"),
        (lambda: ops.eigenvalues(VERTICES, FACES * 0, 3), ShapeError, "but padding"),
        (lambda: ops.eigenvalues(*together(blob(1), blob(1)), 3), ShapeError, "links=mesh.links"),
        (lambda: jax.jit(ops.eigenvalues)(VERTICES, FACES, 3), UsageError, "static_argnames"),
        (lambda: ops.geodesic_distances(VERTICES, FACES, [42]), ShapeError, "from 0 to 41"),
        (lambda: ops.moment_descriptor(VERTICES, FACES, sources="any"), UsageError, "sources"),
        (lambda: ops.heat_kernel_signature(VERTICES, FACES, times=(0, 1)), UsageError, "positive"),
    ],
)
def test_bad_input_gets_an_error_that_names_it(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_bad_input_under_jit_is_an_error_or_nan():
    eigenvalues = jax.jit(lambda v, f: ops.eigenvalues(v, f, 3))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="from 0 to 41"):
        jax.block_until_ready(eigenvalues(VERTICES, FACES + 1))
    assert np.isfinite(eigenvalues(VERTICES, FACES)).all()
    assert np.isnan(jax.jit(ops.face_areas)(VERTICES, FACES + 1)).all()


def test_a_second_derivative_is_refused_and_not_wrong():
    for operation in (
        partial(ops.eigenvalues, count=3),
        partial(ops.geodesic_distances, sources=0),
    ):
        with pytest.raises(UsageError, match="first derivatives only"):
            jax.eval_shape(jax.hessian(partial(operation, faces=FACES)), VERTICES)


def test_a_mesh_too_far_from_the_origin_for_float32_gives_a_warning():
    with pytest.warns(UserWarning, match="subtract the mean"):
        ops.geodesic_distances(VERTICES + 1e6, FACES, [0])
    with warnings.catch_warnings(action="error"):
        ops.geodesic_distances(VERTICES + 100, FACES, [0])
