"""DiffusionNet against the paper's formulas, and its independence of padding and of the batch."""

import jax
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scipy.special import log_softmax
from shapes import blob

import geojax
from geojax import nn
from geojax._base.errors import UsageError

SHAPES = [blob(2, 0), blob(1, 1), blob(2, 2)]
NETWORK = nn.DiffusionNet(outputs=3, width=8, blocks=2)
APPLY = jax.jit(NETWORK.apply)


def batch(shapes, **options):
    return geojax.batch_meshes(shapes, faces="own", eigenpairs=16, jobs=1, **options)


@pytest.fixture(scope="module")
def variables():
    return jax.jit(NETWORK.init)(jax.random.key(0), batch(SHAPES[:1]))


def test_a_block_is_the_papers_formula_with_complex_gradients():
    meshes, block = batch(SHAPES[:1]), nn.DiffusionBlock(hidden=1)
    x = np.random.default_rng(0).normal(size=(1, 192, 5)).astype(np.float32)
    found, variables = jax.jit(block.init_with_output)(jax.random.key(1), meshes, x)
    p, mesh = jax.device_get(variables["params"]), jax.tree.map(lambda a: a[0], meshes)

    times = np.exp(p["log_times"])
    coefficients = mesh.eigenfunctions.T @ (mesh.mass[:, None] * x[0])
    coefficients = coefficients * np.exp(-np.outer(mesh.eigenvalues, times))
    gradients = (mesh.gradients[0] + 1j * mesh.gradients[1]) @ coefficients * np.sqrt(times)
    mixed = gradients @ (p["real"]["kernel"] + 1j * p["imaginary"]["kernel"])
    inputs = [x[0], mesh.eigenfunctions @ coefficients, np.tanh((gradients.conj() * mixed).real)]
    weights = np.vstack([p[name]["kernel"] for name in ("own", "diffused", "gradients")])
    hidden = np.maximum(np.hstack(inputs) @ weights + p["own"]["bias"], 0)
    expected = x[0] + hidden @ p["output"]["kernel"] + p["output"]["bias"]
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_padding_and_the_other_meshes_change_neither_outputs_nor_gradients(variables):
    def first_loss(variables, meshes):
        outputs = NETWORK.apply(variables, meshes)
        return (meshes.mean(outputs**2) + meshes.max(outputs))[0].sum(), outputs[0]

    differentiate = jax.jit(jax.grad(first_loss, has_aux=True))
    slopes, alone = differentiate(variables, batch(SHAPES[1:2]))
    crowded = batch([SHAPES[1], *SHAPES], pad_to=256)
    crowded = crowded.replace(features=np.where(crowded.mask[..., None], crowded.features, np.nan))
    other_slopes, together = differentiate(variables, crowded)
    np.testing.assert_allclose(together[:42], alone[:42], atol=1e-5)
    assert not together[42:].any()
    for first, second in zip(*map(jax.tree.leaves, (slopes, other_slopes)), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4, rtol=1e-4)


def test_only_a_chiral_network_tells_a_mirror_image_and_none_a_turned_copy(variables):
    vertices, faces = SHAPES[0]
    turned = 3 * Rotation.random(rng=0).apply(vertices) + 7
    meshes = batch([SHAPES[0], (turned, faces[:, ::-1]), (vertices * [-1, 1, 1], faces)])
    own, moved, mirrored = APPLY(variables, meshes)
    assert np.abs(moved - own).max() < 0.02 * np.abs(mirrored - own).max()
    own, _, mirrored = jax.jit(NETWORK.clone(chiral=False).apply)(variables, meshes)
    np.testing.assert_allclose(mirrored, own, atol=0.02)


def test_the_segmentation_loss_counts_only_labelled_points_and_each_mesh_once(variables):
    meshes, rng = batch(SHAPES), np.random.default_rng(0)
    labels = np.where(meshes.face_mask, rng.integers(-1, 3, meshes.face_mask.shape), -1)
    targets = nn.SurfaceLabels(meshes.faces, np.full(meshes.faces.shape, 1 / 3), labels)
    loss = jax.jit(
        lambda: nn.SegmentationLoss()(NETWORK.bind(variables), nn.Batch(meshes, targets))
    )
    expected = []
    for logits, faces, own in zip(
        np.array(APPLY(variables, meshes)), meshes.faces, labels, strict=True
    ):
        at_faces = log_softmax(logits[faces[own >= 0]].mean(axis=1), axis=1)
        expected.append(-at_faces[np.arange(len(at_faces)), own[own >= 0]].mean())
    assert loss()[0] == pytest.approx(np.mean(expected), rel=1e-5)


def test_random_rotations_are_uniform_and_turn_the_normals_with_the_vertices():
    mesh = jax.tree.map(lambda a: a[0], batch([trimesh.creation.icosphere(1)]))
    keys = jax.random.split(jax.random.key(0), 2000)
    turned, _ = jax.jit(jax.vmap(nn.random_rotation, (0, None)))(keys, mesh)
    normals = np.array(turned.normals[:, 0])
    np.testing.assert_allclose(normals.T @ normals / 2000, np.eye(3) / 3, atol=0.03)
    np.testing.assert_allclose(normals.mean(axis=0), 0, atol=0.04)
    np.testing.assert_allclose(np.cross(turned.vertices, turned.normals), 0, atol=1e-5)
    assert np.linalg.det(turned.vertices[:, :3]) == pytest.approx(
        np.linalg.det(mesh.vertices[:3]), rel=1e-3
    )


def test_a_batch_refuses_too_little_room_and_a_shape_that_it_cannot_read(tmp_path):
    with pytest.raises(UsageError, match="need room for 162 vertices"):
        batch(SHAPES, pad_to=100)
    (tmp_path / "empty.off").write_text("OFF\n0 0 0\n")
    with pytest.raises(geojax.GeojaxError, match=r"empty\.off"):
        batch([SHAPES[0], tmp_path / "empty.off"])
