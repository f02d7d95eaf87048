"""Simplifying keeps a surface's shape and topology, however finely its flat faces are divided."""

import numpy as np
import pytest
import trimesh
from shapes import grid, subdivided

from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.records import face_areas
from geojax.mesh.repair.simplification import simplify


def test_a_divided_polyhedron_with_long_thin_faces_comes_back():
    tube = trimesh.creation.annulus(0.5, 1, 40, sections=48)
    vertices, faces = simplify(*subdivided((tube.vertices, tube.faces), 3), 1000)
    simple = trimesh.Trimesh(vertices, faces, process=False)
    assert 990 <= len(faces) <= 1000 and simple.is_volume and simple.euler_number == 0
    assert simple.area == pytest.approx(tube.area, rel=0.01)
    assert simple.volume == pytest.approx(tube.volume, rel=0.01)


def test_a_flat_square_keeps_its_outline_and_gets_faces_of_one_size():
    steps = np.linspace(0, 1, 60)
    square = grid(np.stack(np.broadcast_arrays(steps[:, None], steps, 0.0), axis=-1))
    vertices, faces = simplify(*square, 400)
    areas = face_areas(vertices, faces)
    assert areas.sum() == pytest.approx(1, rel=0.01) and areas.max() < 5 * np.median(areas)
    assert BoxTree.of(vertices, faces).distances(square[0]).max() < 0.01


def test_specks_go_before_a_large_surface_does():
    ball, places = trimesh.creation.icosphere(4), np.random.default_rng(0).normal(0, 2, (300, 3))
    specks = [trimesh.creation.icosphere(0, 1e-3).apply_translation(place) for place in places]
    whole = trimesh.util.concatenate([ball, *specks])
    vertices, faces = simplify(np.array(whole.vertices), np.array(whole.faces), 600)
    assert len(faces) <= 600
    assert BoxTree.of(vertices, faces).distances(np.array(ball.vertices)).max() < 0.03


def test_pinholes_close_and_a_large_hole_stays():
    ball = trimesh.creation.icosphere(5)
    is_cap = ball.triangles_center[:, 2] > 0.8
    is_pinhole = np.random.default_rng(0).random(len(ball.faces)) < 0.02
    vertices, faces = simplify(np.array(ball.vertices), ball.faces[~is_cap & ~is_pinhole], 400)
    assert face_areas(vertices, faces).sum() == pytest.approx(0.9 * 4 * np.pi, rel=0.02)
    tree = BoxTree.of(vertices, faces)
    assert tree.distances(ball.triangles_center[~is_cap]).max() < 0.06
    assert tree.distances(np.array([[0.0, 0, 1]]))[0] > 0.55
