"""A fitted model as pure JAX functions: of descriptors, and of a mesh."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from shapes import QUICK, blob

import geojax
from geojax import learning
from geojax._base.errors import DataError, UsageError

LABELS = ["round", "long"] * 4
MESHES = [
    geojax.Mesh(vertices * [1 + seed % 2, 1, 1], faces)
    for seed in range(9)
    for vertices, faces in [blob(2, seed)]
]
NEW = MESHES.pop()


def trained(method, settings=None, shapes=MESHES, **options):
    return geojax.train(shapes, method, labels=LABELS, settings=settings, jobs=1, **options)


def assert_agrees_with_differences(model, mesh, step):
    """Compare along a smooth deformation, from a point at which no two paths are equally long."""
    rng, size = np.random.default_rng(0), mesh.area**0.5
    vertices = mesh.vertices + 1e-5 * size * rng.normal(size=mesh.vertices.shape)
    direction = size * np.sin(vertices @ rng.normal(size=(3, 3)) / size)
    with jax.enable_x64():
        pure = model.to_jax()
        both = jax.jit(
            jax.value_and_grad(lambda v: jnp.log(pure.mesh_probabilities(v, mesh.faces)[0]))
        )
        above, below = (both(vertices + sign * step * direction)[0] for sign in (1, -1))
        slope = float((both(vertices)[1] * direction).sum())
        assert slope == pytest.approx(float(above - below) / (2 * step), rel=0.01)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("deepgm", QUICK["deepgm"] | {"layers": 8, "moments": 4, "sources": "all"}),
        ("cshapedna", {"keep_size": True}),
    ],
)
def test_a_probability_has_a_gradient_by_the_mesh(method, settings):
    model = trained(method, settings)
    pure = model.to_jax()
    found = jax.jit(type(pure).mesh_probabilities)(pure, NEW.vertices, NEW.faces)
    np.testing.assert_allclose(found, model.predict(NEW).probabilities[0], atol=1e-3)
    assert_agrees_with_differences(model, NEW, 1e-6)


def test_on_real_meshes(real_data):
    paths = [sorted(real_data.glob(f"shrec11/{kind}/*/*.obj")) for kind in ("ants", "alien")]
    model = trained("gm", shapes=[paths[n % 2][n] for n in range(8)])
    pure = model.to_jax()
    mesh = pure.load(paths[0][10])
    found = jax.jit(pure.mesh_probabilities)(mesh.vertices, mesh.faces, mesh.links)
    np.testing.assert_allclose(found, model.predict(paths[0][10]).probabilities[0], atol=1e-3)
    assert_agrees_with_differences(model, mesh, 1e-8)


def test_moments_beyond_float32_go_in_as_logarithms():
    shapes = [geojax.Mesh(1000 * mesh.vertices, mesh.faces) for mesh in MESHES]
    model = trained("gm", {"keep_size": True}, shapes, task="retrieve")
    pure, expected = model.to_jax(), model.describe(shapes[0]).descriptors
    with pytest.raises(DataError, match="logarithms=True"):
        pure.read(shapes[0])
    found = jax.jit(pure.embed)(pure.read(shapes[0], logarithms=True))
    np.testing.assert_allclose(found, expected, atol=0.01)
    with pytest.raises(UsageError, match="without classes"):
        pure.probabilities(found)


def test_your_own_parts_are_traced_if_they_can_be():
    def points(mesh):
        return mesh.vertices

    def spread(inputs):
        return (inputs["values"] ** 2).sum(axis=1) / inputs["mask"].sum(axis=1, keepdims=True)

    def ranks(rows):
        return np.asarray(rows).argsort(axis=1)

    model = trained(geojax.compose(points, spread, np.log, head=learning.KernelRidge()))
    pure = model.to_jax()
    found = jax.jit(pure.probabilities)(pure.read(NEW))
    np.testing.assert_allclose(found, model.predict(NEW).probabilities, atol=1e-5)
    with pytest.raises(UsageError, match=r"no counterpart in geojax\.ops"):
        pure.mesh_embed(NEW.vertices, NEW.faces)
    pure = trained(geojax.compose(points, spread, ranks)).to_jax()
    with pytest.raises(UsageError, match=r"cannot trace the part ranks .* jax\.numpy"):
        jax.jit(pure.embed)(pure.read(NEW))
