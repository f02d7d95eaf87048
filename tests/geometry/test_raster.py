import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from shapes import blob, box, grid, subdivided, together, unwelded
from trimesh.ray.ray_pyembree import RayMeshIntersector

import geojax
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import dodecahedra, ring, rolled_cameras
from geojax.geometry.rendering.raster import height_maps
from geojax.mesh.loading import from_memory
from geojax.mesh.repair.options import FOR_RENDERING
from geojax.mesh.repair.pipeline import repairer

SIZE = 64
CENTRES = (np.arange(SIZE) + 0.5) * 2 / SIZE - 1
RIGHT, UP = np.meshgrid(CENTRES, -CENTRES)


def draw(shape, cameras):
    return np.array(list(height_maps(*shape, cameras, SIZE)))


def cast_rays(shape, camera):
    starts = np.stack([RIGHT, UP, np.full_like(UP, 5)], axis=-1).reshape(-1, 3) @ camera
    caster = RayMeshIntersector(trimesh.Trimesh(*shape, process=False))
    hits, rays, _ = caster.intersects_location(starts, 0 * starts - camera[2], multiple_hits=False)
    heights = np.full(SIZE**2, -np.inf)
    heights[rays] = hits @ camera[2]
    return heights.reshape(SIZE, SIZE)


def test_a_sphere_off_centre_is_drawn_as_its_equation_says():
    sphere, centre = trimesh.creation.icosphere(5, 0.6), np.array([0.3, -0.2, 0.1])
    for camera, heights in zip(
        rolled_cameras(),
        draw((sphere.vertices + centre, sphere.faces), rolled_cameras()),
        strict=True,
    ):
        x, y, z = camera @ centre
        squares = 0.6**2 - (RIGHT - x) ** 2 - (UP - y) ** 2
        inside = squares > 0.01
        np.testing.assert_allclose(heights[inside], z + np.sqrt(squares[inside]), atol=1.5e-3)
        assert np.isneginf(heights[squares < 0]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_soup_that_leaves_the_image_is_drawn_as_a_ray_caster_sees_it(seed):
    triangles = np.random.default_rng(seed).uniform(-1, 1, (60, 3)), np.arange(60).reshape(-1, 3)
    soup = together(triangles, unwelded(*blob(2, seed)))
    cameras = np.concatenate([dodecahedra()[20 * seed :][:6], ring()[:2]])
    expected = [cast_rays(soup, camera) for camera in cameras]
    assert np.isclose(draw(soup, cameras), expected, atol=1e-4).mean() > 0.9995


def test_winding_does_not_matter():
    vertices, faces = blob()
    np.testing.assert_array_equal(*(draw((vertices, f), ring()) for f in (faces, faces[:, ::-1])))


def test_edges_through_pixel_centres_leave_no_gap():
    sheet = grid(np.stack([RIGHT, UP, RIGHT / 2], axis=-1)[::3, ::3])
    (heights,) = draw(sheet, np.eye(3)[None])
    np.testing.assert_allclose(heights[:63, :63], RIGHT[:63, :63] / 2, atol=1e-6)


def test_a_point_cloud_looks_like_its_surface():
    mesh = trimesh.Trimesh(*blob(4))
    cloud = from_memory(trimesh.sample.sample_surface(mesh, 8000, seed=0)[0])
    opaque = repairer(cloud)(FOR_RENDERING).mesh
    surfaces = [(shape.vertices / 2.2, shape.faces) for shape in (opaque, mesh)]
    assert (
        np.isclose(*(draw(shape, dodecahedra(1)) for shape in surfaces), atol=0.02).mean() > 0.995
    )


@pytest.mark.parametrize(
    ("cameras", "count", "places", "degrees"),
    [(dodecahedra(), 200, 200, 9), (rolled_cameras(), 80, 20, 41.8), (ring(), 12, 12, 25.9)],
)
def test_cameras_are_rotations_that_stand_apart(cameras, count, places, degrees):
    np.testing.assert_allclose(Rotation.from_matrix(cameras).as_matrix(), cameras, atol=1e-12)
    distinct = np.unique(cameras[:, 2].round(9), axis=0)
    assert (len(np.unique(cameras.round(9), axis=0)), len(distinct)) == (count, places)
    assert np.degrees(2 * np.arcsin(pdist(distinct).min() / 2)) > degrees


@pytest.mark.parametrize("up", "xyz")
def test_the_ring_looks_down_from_30_degrees_with_the_up_axis_upright(up):
    np.testing.assert_allclose(
        ring(up)[..., "xyz".index(up)], [[0, 3**0.5 / 2, 0.5]] * 12, atol=1e-12
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_pose_depends_on_neither_the_files_axes_nor_its_triangles(seed):
    vertices, faces = together(box((3, 2, 1)), box((1, 1, 2), at=(2, 1, 1)))
    finer, finer_faces = subdivided((vertices, faces), 2)
    moved = Rotation.random(rng=seed).apply(finer * [(-1) ** seed, 1, 1]) * 7 + 100
    plain = in_unit_ball(geojax.Mesh(vertices, faces), align=True)
    other = in_unit_ball(geojax.Mesh(moved, finer_faces), align=True)
    np.testing.assert_allclose(other[: len(plain)], plain, atol=1e-9)
    assert np.linalg.norm(plain, axis=1).max() == pytest.approx(1)
