"""Repair: welding, refinement, linking pieces, soups and point clouds."""

import numpy as np
import pytest
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation
from shapes import (
    blob,
    box,
    descriptor,
    difference,
    grid,
    horseshoe,
    subdivided,
    together,
    unwelded,
)

import geojax
from geojax.mesh.records import pair_lengths
from geojax.mesh.repair.contacts import touching_faces
from geojax.mesh.repair.joining import find_specks
from geojax.mesh.repair.refinement import refine
from geojax.mesh.topology import Edges, components, half_edges, unique_rows

BLOB = VERTICES, FACES = blob()
SPECK = np.eye(3) * 1e-3 + 9, np.array([[0, 1, 2]])


def with_fin(vertices, faces):
    """Add a triangle on an existing edge, which makes that edge non-manifold."""
    tip = vertices[faces[0]].mean(axis=0) * 1.05
    return np.vstack([vertices, tip]), np.vstack([faces, [*faces[0, :2], len(vertices)]])


def half_refined(vertices, faces):
    """Subdivide only the upper half of a shape, which leaves T-junctions around its middle."""
    upper = vertices[faces].mean(axis=1)[:, 2] > 0
    return together(subdivided((vertices, faces[upper])), (vertices, faces[~upper]))


def cracked(vertices, faces, width=5e-4):
    vertices, faces = unwelded(vertices, faces)
    return vertices + np.random.default_rng(0).normal(0, width, vertices.shape), faces


def geodesic_diameter(shape):
    mesh = geojax.load(shape)
    return geojax.geodesic_distances(mesh, np.arange(0, len(mesh.vertices), 5)).max()


FAULTS = {
    "welded_vertices": (unwelded(*BLOB), 1e-4),
    "unused_vertices": ((np.vstack([VERTICES, [1e9, 0, 0], [np.nan] * 3]), FACES), 1e-4),
    "repeated_faces": (together(BLOB, (VERTICES + 1e-8, FACES[::2, ::-1])), 1e-4),
    "zero_area_faces": ((VERTICES, np.vstack([FACES, [3, 3, 90], [5, 5, 5]])), 1e-4),
    "specks": (together(BLOB, SPECK), 1e-4),
    "crack_vertices": (cracked(*BLOB), 0.003),
    "non_manifold_edges": (with_fin(*BLOB), 0.005),
    "open_edges": ((VERTICES, FACES[1:]), 0.005),
    "stitches": (half_refined(*BLOB), 0.005),
    "points": (trimesh.sample.sample_surface(trimesh.Trimesh(*BLOB), 4000, seed=0)[0], 0.02),
}


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_repaired_and_reported_at_any_size(kind, scale):
    shape, tolerance = FAULTS[kind]
    found = geojax.inspect(shape * scale if kind == "points" else (shape[0] * scale, shape[1]))
    assert kind in found.repairs.made()
    assert difference(found.mesh, BLOB) < tolerance


def test_a_clean_fine_mesh_is_left_alone():
    vertices, faces = blob(4)
    found = geojax.inspect((vertices, faces))
    assert found.repairs.made() == {}
    assert sorted(found.mesh.vertices.tolist()) == sorted(vertices.tolist())


def test_the_back_of_a_polygon_is_not_counted_twice():
    corners = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert geojax.load((corners, [[0, 1, 2, 3], [3, 2, 1, 0]])).area == pytest.approx(1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda *shape: shape,
        unwelded,
        with_fin,
        lambda *shape: cracked(*shape, width=1e-5),
        lambda vertices, faces: (vertices, np.delete(faces, 1200, axis=0)),
        lambda *shape: together(shape, (0.3 * VERTICES + [-1.5, 0, 0], FACES)),
    ],
)
def test_limbs_that_nearly_touch_stay_apart(damage):
    assert (
        geodesic_diameter(damage(*horseshoe(1e-3))) > 4.9
    )  # around the ring; through the gap it is 3


def test_a_closed_surface_that_touches_itself_is_not_welded():
    vertices, faces = horseshoe(0.3)
    vertices[-16] = vertices[0]
    assert geodesic_diameter((vertices, faces)) > 4.5


def test_a_cracked_box_is_not_a_soup():
    assert not geojax.inspect(half_refined(*subdivided(box(), 5))).repairs.soup_links


def test_a_folded_sheet_is_not_a_soup():
    path = np.array([[1, 0], [0, 0], [0, 0.02], [1, 0.02]])
    sheet = grid(np.stack([np.column_stack([path, np.full(4, z)]) for z in (0, 0.5)]))
    assert geodesic_diameter(sheet) == pytest.approx(np.hypot(2.02, 0.5), rel=0.02)


def test_a_box_is_the_same_in_12_triangles_and_in_3072():
    assert difference(box((1, 2, 3)), subdivided(box((1, 2, 3)), 4)) < 0.01


def test_slivers_give_the_same_as_even_triangles():
    def tube(around, along):
        angles, heights = np.meshgrid(
            np.arange(around) / around * 2 * np.pi, np.linspace(0, 4, along)
        )
        return grid(np.stack([np.cos(angles), np.sin(angles), heights], axis=-1), wrap=True)

    assert difference(tube(200, 2), tube(64, 40)) < 0.015


@pytest.mark.parametrize("seed", range(8))
def test_refinement_keeps_the_surface_closed_and_its_area(seed):
    vertices, faces = blob(1, seed)
    vertices = vertices * 10 ** np.random.default_rng(seed).uniform(-1.5, 0.7, 3)
    before = trimesh.Trimesh(vertices, faces, process=False)
    longest = 0.04 * np.sqrt(before.area)
    after = trimesh.Trimesh(*refine(vertices, faces, longest)[:2], process=False)
    assert after.is_watertight and after.is_winding_consistent and after.euler_number == 2
    assert (after.area, after.volume) == pytest.approx((before.area, before.volume))
    assert after.area_faces.min() > 0
    assert (
        pair_lengths(np.array(after.vertices), half_edges(np.array(after.faces))).max()
        < 2 * longest
    )


@pytest.mark.parametrize(("gap", "kind"), [(-0.05, "touching_pieces"), (2, "bridged_pieces")])
def test_two_balls_are_joined_where_they_are_nearest(gap, kind):
    ball = trimesh.creation.icosphere(3)
    pair = together(
        (ball.vertices, ball.faces), (ball.vertices + np.array([2 + gap, 0, 0]), ball.faces)
    )
    assert geojax.inspect(pair).repairs.made()[kind] == 1
    # From pole to pole: longer than around their hull, and no longer than through the contact.
    assert np.pi + 2 + gap < geodesic_diameter(pair) < 2 * np.pi + gap


def test_touching_faces_agree_with_the_distance_between_dense_samples():
    rng = np.random.default_rng(1)
    weights = np.array([(i, j, 30 - i - j) for i in range(31) for j in range(31 - i)]) / 30
    outcomes = []
    for corners in rng.uniform(0, 1, (150, 6, 3)):
        first, second = weights @ corners[:3], weights @ corners[3:]
        apart = np.linalg.norm(first[:, None] - second, axis=2).min()
        found = len(touching_faces(corners, np.arange(6).reshape(2, 3), np.arange(2), 0.05)) > 0
        outcomes.append(found)
        assert found if apart < 0.05 else not found or apart < 0.12
    assert 20 < sum(outcomes) < 130


def table():
    legs = [box((0.1, 0.1, 1), (x, y, -0.5)) for x in (-0.9, 0.9) for y in (-0.4, 0.4)]
    return together(box((2, 1, 0.1), (0, 0, 0.05)), *legs)


def test_a_soup_is_described_whatever_its_triangles_and_pose():
    vertices, faces = table()
    assert "soup_links" in geojax.inspect(table(), soups="auto").repairs.made()
    assert "soup_links" not in geojax.inspect(table()).repairs.made()
    with pytest.raises(geojax.GeojaxError, match="soups='no' is not valid"):
        geojax.load(table(), soups="no")
    shapes = table(), subdivided(table(), 2), (Rotation.random(rng=0).apply(vertices), faces)
    own, finer, turned = (geojax.moment_descriptor(geojax.load(s, soups="always")) for s in shapes)
    assert geojax.length_error(own, finer) < 0.01 and geojax.length_error(own, turned) < 0.005


@pytest.mark.parametrize("soups", ["always", "never"])
@pytest.mark.parametrize("seed", range(4))
def test_random_triangles_become_one_connected_surface(seed, soups):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 4, (40, 3)) + 6 * rng.integers(0, 3, (40, 1))
    faces = np.argsort(points[:, 0])[rng.integers(0, 37, (50, 1)) + rng.integers(0, 4, (50, 3))]
    mesh = geojax.load((points, faces), soups=soups)
    assert (
        components(len(mesh.vertices), np.vstack([half_edges(mesh.faces), mesh.links])).max() == 0
    )
    assert mesh.vertex_areas.min() > 0
    assert np.isfinite(descriptor(mesh)).all()


def test_many_small_parts_are_not_specks():
    assert find_specks(np.array([1, 1e-4, 0.1])).tolist() == [False, True, False]
    assert not find_specks(np.array([1] + [1e-3] * 500)).any()


def test_twins_ignore_winding_and_skip_branching_edges():
    edges = Edges.of(np.array([[0, 1, 2], [0, 1, 3], [1, 2, 4], [2, 1, 5]]))
    assert edges.twins.tolist() == [3, -1, -1, 0, *[-1] * 8]
    assert edges.non_manifold_count == 1


def test_a_dense_noisy_scan_with_outliers():
    rng = np.random.default_rng(0)
    points = trimesh.sample.sample_surface(trimesh.Trimesh(*BLOB), 200_000, seed=0)[0]
    points = np.vstack([points + rng.normal(0, 0.003, points.shape), rng.uniform(-9, 9, (40, 3))])
    assert difference(points, BLOB) < 0.03


def test_a_flat_scan_on_a_grid():
    points = np.stack([*np.meshgrid(np.arange(40.0), np.arange(30.0)), np.zeros((30, 40))], axis=-1)
    assert difference(points.reshape(-1, 3), grid(points)) < 0.03


@pytest.mark.parametrize("shape", [box((1, 2, 3)), grid(np.mgrid[:2, :2, :1].T[0] - [0.5, 0.5, 0])])
def test_backs_cut_along_the_other_diagonal_are_not_counted_twice(shape):
    both = together(shape, (shape[0] * [-1, 1, 1], shape[1]))
    assert geojax.load(both).area == pytest.approx(geojax.load(shape).area)


def test_a_tetrahedron_is_not_two_sided():
    faces = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]
    assert geojax.load((np.eye(4)[:, :3], faces)).area == pytest.approx(1.5 + np.sqrt(0.75))


def test_finely_tessellated_rods_are_the_same_as_coarse_ones():
    def rack(sections):
        rod = trimesh.creation.cylinder(0.1, 2, sections=sections)
        places = [np.array([x, y, 1]) for x in (-1, 0, 1) for y in (-0.5, 0.5)]
        return together(box((3, 2, 0.1)), *((rod.vertices + at, rod.faces) for at in places))

    assert difference(rack(24), rack(256)) < 0.015


@pytest.mark.parametrize(
    ("kind", "tolerance"), [("scan lines", 0.03), ("repeated frames", 0.01), ("uneven", 0.06)]
)
def test_clouds_with_scanner_artefacts_give_their_surface(kind, tolerance):
    rng = np.random.default_rng(1)
    points = trimesh.sample.sample_surface(trimesh.Trimesh(*BLOB), 40_000, seed=0)[0]
    truth = BLOB
    if kind == "scan lines":
        angles, heights = np.meshgrid(np.arange(600) / 600 * 2 * np.pi, np.linspace(0, 5, 40))
        rings = np.stack([np.cos(angles), np.sin(angles), heights], axis=-1)
        points, truth = rings.reshape(-1, 3), grid(rings[:, ::10], wrap=True)
    elif kind == "repeated frames":
        points = np.repeat(points[:4000], 4, axis=0) + rng.normal(0, 1e-4, (16_000, 3))
    else:
        points = points[(points[:, 0] > 0) | (rng.random(len(points)) < 1 / 30)]
    assert difference(points, truth) < tolerance


def test_points_that_fill_a_volume_are_refused():
    with pytest.raises(geojax.GeojaxError, match="do not lie on a surface"):
        geojax.load(np.random.default_rng(0).random((3000, 3)))


def test_a_needle_is_not_cut_into_endless_pieces():
    needle = np.array([[0, 0, 0], [1, 0, 0], [0.5, 1e-9, 0]]), np.array([[0, 1, 2]])
    mesh = geojax.load(needle)
    assert len(mesh.vertices) < 10_000 and mesh.area == pytest.approx(5e-10)


@pytest.mark.parametrize("seed", range(20))
def test_components_and_distinct_rows_agree_with_scipy_and_numpy(seed):
    pairs = np.random.default_rng(seed).integers(40, size=(3 * seed, 2))
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (40, 40))
    assert components(40, pairs).tolist() == connected_components(graph, False)[1].tolist()
    for rows in pairs // 8, pairs // 8 - 2, pairs // 8 << 40:
        _, firsts, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        np.testing.assert_equal(unique_rows(rows), (firsts, inverse))
