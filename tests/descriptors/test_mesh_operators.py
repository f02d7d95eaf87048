"""The operators and the features that a network is given, against closed forms."""

import numpy as np
import pytest
import trimesh
from shapes import blob, grid, subdivided, together, unwelded

import geojax
from geojax.descriptors.integral_invariants import ball_invariants
from geojax.geometry.tangent_gradients import tangent_frames, tangent_gradients
from geojax.mesh.orientation import wound_outwards

SPHERE = trimesh.creation.icosphere(3)


def sheet(points=41):
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, points)] * 2)
    return grid(np.dstack([x, y, 0 * x]))


def test_a_spheres_operators_are_its_harmonics_and_their_gradients():
    arrays = geojax.MeshOperators("own", 9, "none")(geojax.load(SPHERE))
    functions, mass, values = (arrays[n] for n in ("eigenfunctions", "mass", "eigenvalues"))
    np.testing.assert_allclose(values, 4 * np.pi * np.repeat([0, 2, 6], [1, 3, 5]), rtol=0.015)
    np.testing.assert_allclose(functions.T @ (mass[:, None] * functions), np.eye(9), atol=1e-5)
    energies = np.einsum("v,dvk->k", mass, arrays["gradients"] ** 2)
    np.testing.assert_allclose(energies, values, rtol=0.03, atol=1e-6)
    np.testing.assert_allclose(arrays["normals"], SPHERE.vertices, atol=0.02)


def test_the_gradient_of_a_linear_function_on_a_plane_is_exact():
    mesh, slope = geojax.Mesh(*sheet(5)), np.array([2.0, -3.0, 0.0])
    normals = np.tile([0.0, 0.0, 1.0], (25, 1))
    found = tangent_gradients(mesh, normals, (mesh.vertices @ slope)[:, None])
    np.testing.assert_allclose((found * tangent_frames(normals)).sum(axis=0), [slope] * 25)


def test_the_integral_invariants_of_a_plane_are_those_of_a_weighted_disc():
    mesh, up = trimesh.Trimesh(*sheet()), np.array([[0.0, 0.0, 1.0]])
    surface = mesh.triangles_center, mesh.area_faces[:, None] * up
    (found,) = ball_invariants(np.zeros((1, 3)), up, *surface, (0.3,))
    # Under the weight (1 − r²)², the variance along an axis of the plane is 1/8.
    np.testing.assert_allclose(found, [1, 0, 0, 1, 0, 0, 8**-0.5], atol=2e-3)


def test_each_closed_piece_is_wound_outwards_whatever_its_file_says():
    vertices, faces = together(blob(1), (blob(1)[0] + 9, blob(1)[1]))
    scrambled = np.where(
        np.random.default_rng(0).random((len(faces), 1)) < 0.5, faces, faces[:, ::-1]
    )
    found = trimesh.Trimesh(vertices, wound_outwards(vertices, scrambled), process=False)
    np.testing.assert_allclose(found.face_normals, trimesh.Trimesh(vertices, faces).face_normals)


def test_a_thin_bone_whose_two_sides_touch_at_an_edge_keeps_its_winding():
    sphere = trimesh.creation.icosphere(2)
    vertices, faces = sphere.vertices * [1, 1, 0.02], np.array(sphere.faces)
    edge = sphere.edges[vertices[sphere.edges, 2].sum(axis=1).argmax()]
    for top in edge:
        faces[faces == np.linalg.norm(vertices - vertices[top] * [1, 1, -1], axis=1).argmin()] = top
    assert (wound_outwards(vertices, faces) == faces).all()


def test_a_cloud_gets_outward_normals_and_all_its_mass():
    points = trimesh.sample.sample_surface(trimesh.creation.capsule(3, 0.3), 3000, seed=0)[0]
    batch = geojax.batch_meshes(np.array(points), faces="own", features="none", jobs=1)
    from_axis = batch.vertices - batch.vertices.clip(-0.5, 0.5) * [0, 0, 1]
    assert batch.mass.sum() == pytest.approx(1)
    assert batch.mean(np.vecdot(from_axis, batch.normals)[..., None] > 0) > 0.97


def test_own_vertices_keep_the_files_order_and_share_the_mass_of_a_soup():
    vertices, faces = unwelded(*blob(1))
    vertices = np.vstack([vertices, [[50, 50, 50]]])  # which no face uses
    batch = geojax.batch_meshes([(vertices, faces)], faces="own", jobs=1)
    restored = batch.centres[0] + batch.sizes[0] * batch.vertices[0]
    np.testing.assert_allclose(restored[:240], vertices[:240], atol=1e-5)
    np.testing.assert_array_equal(batch.faces[0][batch.face_mask[0]], faces)
    assert batch.mask.sum() == 240 and batch.mass.sum() == pytest.approx(1)


def test_a_fine_mesh_gets_the_resolution_and_the_features_of_a_coarse_one():
    batch = geojax.batch_meshes([blob(2), subdivided(blob(2), 3)], jobs=1)
    assert batch.face_mask.sum(axis=1) == pytest.approx([2000, 2000], rel=0.5)
    coarse, fine = np.array(batch.mean(batch.features))
    np.testing.assert_allclose(coarse[:21], fine[:21], rtol=0.03, atol=0.003)  # the intrinsic ones
    np.testing.assert_allclose(coarse[28:], fine[28:], atol=0.02)


def test_a_deformed_copy_has_the_same_faces_and_the_operators_of_its_new_shape():
    operators = geojax.MeshOperators(400, 12, "intrinsic")
    mesh = operators(geojax.load(together(blob(1), (blob(1)[0] + [3.5, 0, 0], blob(1)[1]))))
    first, again, other = geojax.Deformations()([mesh] * 3, operators, [1, 1, 2])
    np.testing.assert_equal(first, again)
    np.testing.assert_array_equal(first["faces"], mesh["faces"])
    assert 0.01 < np.abs(first["eigenvalues"][2:] / other["eigenvalues"][2:] - 1).max() < 1
    (same,) = geojax.Deformations(stretch=0, bend=0, swell=0)([mesh], operators, [1])
    np.testing.assert_allclose(same["eigenvalues"], mesh["eigenvalues"], rtol=0.02)
