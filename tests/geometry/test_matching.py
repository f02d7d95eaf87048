import igl
import numpy as np
import parts
import pytest
import trimesh
from parts import moved
from shapes import blob, box, grid, subdivided

from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.matching import _summarise, match
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.tessellation import Tessellation
from geojax.geometry.registration.transforms import Similarity
from geojax.geometry.registration.trials import full_trial

# Each part, and a change to it that a person would mind.
CHANGES = [
    (parts.plate, {"hole": 3.1}),
    (parts.plate, {"x": 20.1}),
    (parts.plate, {"thickness": 3.05}),
    (parts.pinholed, {"pinhole": 0}),
    (parts.disc, {"thickness": 2.1}),
    (parts.disc, {"angle": 75}),
    (parts.stamped, {"strokes": 3}),
    (parts.die, {"pips": 2}),
    (parts.nut, {"bore": 5.2}),
    (parts.keyed, {"key": 2.1}),
    (parts.cross_drilled, {"height": 12.3}),
    (parts.ring, {"thickness": 3.3}),
    (parts.knob, {"diameter": 20.6}),
    (parts.roof, {"ridge": 5.2}),
    (parts.rounded, {"radius": 5.5}),
    (parts.with_speck, {"speck": False}),
]
PARTS = list(dict.fromkeys(part for part, _ in CHANGES))


def compare(first, second):
    return match(Surface.of(*first), Surface.of(*second))


def name(value):
    return getattr(value, "__name__", str(value))


@pytest.mark.parametrize(
    "shape", [blob(2), box((1, 1, 300)), parts.nut(16), (np.eye(3), [[0, 1, 2]])]
)
def test_closest_points_agree_with_libigl(shape):
    vertices, faces = np.array(shape[0]), np.array(shape[1])
    points = np.random.default_rng(0).normal(size=(500, 3))
    squares = igl.point_mesh_squared_distance(points, vertices, faces)[0]
    tree = BoxTree.of(vertices, faces)
    for guesses in None, np.arange(500) % len(faces):
        offsets, found = tree.nearest(points, guesses)
        np.testing.assert_allclose((offsets**2).sum(axis=1), squares, atol=1e-10)
        on_face = trimesh.triangles.closest_point(vertices[faces[found]], points)
        np.testing.assert_allclose(on_face, points + offsets, atol=1e-7)


@pytest.mark.parametrize("times", [0, 2])
@pytest.mark.parametrize("sides", [16, 48])
def test_the_sag_of_a_cylinder_is_that_of_its_chords(sides, times):
    found = Tessellation.of(*subdivided(parts.arrays(parts.rod(sides, 2, 5)), times), 1e-5)
    is_cap = np.abs(found.normals[:, 2]) > 0.5
    assert found.sags[~is_cap] == pytest.approx(1 - np.cos(np.pi / sides), rel=0.01)
    assert not found.sags[is_cap].any() and len(found.borders.knots) == 2 * sides


@pytest.mark.parametrize("sides", [(24, 48), (60, 24), (32, 36)], ids=name)
@pytest.mark.parametrize("part", [p for p in PARTS if p is not parts.stamped], ids=name)
def test_a_part_is_the_same_however_finely_it_is_cut(part, sides):
    found = compare(part(sides[0]), moved(part(sides[1]), seed=sides[0]))
    assert (found.same, found.scale, found.mirrored) == (True, 1, False)


@pytest.mark.parametrize("part", PARTS, ids=name)
def test_a_divided_copy_is_exact_at_any_scale(part):
    found = compare(part(24), moved(subdivided(part(24)), scale=1.002))
    assert found.exact and not found.mirrored and found.scale == pytest.approx(1.002, abs=1e-4)


@pytest.mark.parametrize("sides", [(24, 24), (24, 48), (64, 32)], ids=name)
@pytest.mark.parametrize(("part", "change"), CHANGES, ids=name)
def test_a_small_change_is_not_explained_by_the_meshing(part, change, sides):
    found = compare(part(sides[0]), moved(part(sides[1], **change), seed=sides[1]))
    assert found is None or not found.same or found.scale != 1


@pytest.mark.parametrize(("sides", "hole"), [(16, 3.05), (48, 3.1)])
def test_a_change_of_about_the_sag_shows_at_the_knots(sides, hole):
    assert not compare(parts.plate(sides), moved(parts.plate(16, hole=hole))).same


def test_the_deviation_is_the_size_of_the_change():
    found = compare(parts.plate(48), moved(parts.plate(48, hole=3.4)))
    assert (found.scale, found.deviation) == (1, pytest.approx(0.2, abs=0.01))


@pytest.mark.parametrize("sides", [6, 8, 12])
def test_a_polygon_is_no_coarse_circle(sides):
    found = compare(*(parts.arrays(parts.rod(n, 10, 100)) for n in (sides, 48)))
    assert found is None or not found.same


@pytest.mark.parametrize("heights", [(0, 5, 0), (0, 5, 5, 0), (0, 0, 5, 5, 10, 10)], ids=str)
def test_ridges_and_ramps_have_no_sag(heights):
    points = [[(30.0 * n, y, z) for n, z in enumerate(heights)] for y in (0, 50)]
    assert not Tessellation.of(*grid(np.array(points)), 1e-3).sags.any()


def test_a_narrow_flat_ring_is_not_taken_for_a_wide_curve():
    radii = np.array([[0.01], [30], [30.1], [30.2], [30.3], [30.4]])
    heights = np.array([[0], [0], [0.02], [0.02], [0.04], [0.08]])
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    points = np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles])
    assert Tessellation.of(*grid(points, wrap=True), 3e-3).sags.max() < 0.05


@pytest.mark.parametrize("sides", [(24, 24), (24, 96), (32, 48)], ids=str)
@pytest.mark.parametrize(
    "radii",
    [(25, 25, 24.7, 25, 25), (25, 25.1, 25.2, 25.1, 25), (25, 24.95, 24.9, 24.85, 24.7)],
    ids=["groove", "crown", "taper"],
)
def test_a_turned_feature_counts_under_the_sag(radii, sides):
    outline = [(0, 0), *zip(radii, (0, 28, 30, 32, 60), strict=True), (0, 60)]
    turned = parts.arrays(parts.CrossSection([outline]).revolve(sides[1]))
    assert not compare(parts.arrays(parts.rod(sides[0], 50, 60)), moved(turned)).same


def test_the_deviation_reaches_the_middle_of_a_hole():
    assert compare(parts.pinholed(96, 0), parts.pinholed(96, 4)).deviation == pytest.approx(
        2, abs=0.02
    )


def test_a_hole_in_a_sheet_counts():
    steps = np.array([0, 30, 30.2, 100])
    vertices, faces = grid(np.dstack([*np.meshgrid(steps, 0.6 * steps), np.zeros((4, 4))]))
    assert not compare((vertices, faces), moved((vertices, np.delete(faces, [8, 9], 0)))).same


def test_a_smooth_surface_may_be_sampled_more_finely():
    spheres = (trimesh.creation.icosphere(times) for times in (3, 4))
    coarse, fine = ((np.array(s.vertices) * [3, 2, 1.5], np.array(s.faces)) for s in spheres)
    assert compare(coarse, moved(fine)).same


def test_only_a_part_with_a_hand_is_mirrored():
    assert compare(parts.disc(24), moved(parts.disc(24), mirror=True))[:4] == (True, True, 1, False)
    assert compare(parts.die(24), moved(parts.die(48), mirror=True))[:4] == (True, False, 1, True)


@pytest.mark.parametrize("sides", [16, 48])
@pytest.mark.parametrize("growth", [(0, 0.7), (0.7, 0), (0.7, 0.7), (1.1, 1.1), (-1, 1)])
def test_turning_a_washer_by_half_a_step_does_not_hide_other_radii(sides, growth):
    def washer(radii, turn=0.0):
        mesh = trimesh.creation.annulus(*radii, 1, sections=sides)
        mesh.apply_transform(trimesh.transformations.rotation_matrix(turn, [0, 0, 1]))
        return mesh.vertices, mesh.faces

    radii, sag = np.array([3.9, 8.8]), 1 - np.cos(np.pi / sides)
    assert not compare(washer(radii), washer(radii * (1 + sag * np.array(growth)))).same
    assert compare(washer(radii), washer(radii, np.pi / sides)).same


def test_rounding_errors_in_a_fit_are_no_change_of_size():
    surface = Surface.of(*box())
    trial = full_trial(surface, surface, Similarity((1 + 1e-11) * np.eye(3), np.zeros(3)), 1.0)
    assert _summarise(surface, surface, trial).scale == 1


def test_a_fine_export_of_a_cad_part_may_stray_between_its_vertices_but_not_at_them():
    def rod(sides, length=3.0, bulge=0.0):
        ridge = [[0.7, length], [0.5, length + bulge], [0.3, length]] if bulge else []
        profile = [[0, 0], [1, 0], [1, length], *ridge, [0, length]]
        mesh = trimesh.creation.revolve(profile, sections=sides)
        return np.array(mesh.vertices), np.array(mesh.faces)

    def is_export(mesh, cad):
        return match(Surface.of(*cad).with_solids(*cad), Surface.of(*mesh)).same

    assert is_export(rod(500), rod(600, bulge=1.5e-4))
    assert not is_export(rod(500), rod(600, bulge=5e-4))
    assert not is_export(rod(500, length=3.00015), rod(600))
