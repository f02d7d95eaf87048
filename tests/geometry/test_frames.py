import numpy as np
import pytest
from parts import knob
from scipy.spatial.transform import Rotation
from shapes import box, furniture, together

from geojax.geometry.frames import guess_upright_frame, natural_frame, upright_frames

LAMP = together(box((1, 1, 0.1)), box((0.1, 0.1, 2), (0, 0, 1)), box((0.4, 0.4, 0.3), (0, 0, 2)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [furniture("chair", 0), furniture("table", 1), LAMP])
def test_the_axes_of_the_design_are_found_in_any_pose(shape, seed):
    vertices, faces = shape
    np.testing.assert_array_equal(natural_frame(vertices, faces), np.eye(3))
    turn = Rotation.random(rng=seed)
    frame = natural_frame(turn.apply(vertices), faces)
    np.testing.assert_allclose(np.abs(frame @ turn.as_matrix()).max(axis=1), 1, atol=1e-3)
    assert np.linalg.det(frame) == pytest.approx(1)


def test_a_turned_part_is_found_along_its_axis():
    (vertices, faces), turn = knob(32), Rotation.random(rng=1)
    frame = natural_frame(turn.apply(vertices), faces)
    assert np.abs(frame @ turn.apply([0, 0, 1])).max() > np.cos(np.radians(5))


def test_the_six_frames_are_rotations_with_each_top():
    frames = upright_frames(np.eye(3))
    np.testing.assert_allclose(np.linalg.det(frames), 1)
    np.testing.assert_array_equal(frames[:, 2], np.kron(np.eye(3), [[1], [-1]]))


@pytest.mark.parametrize("axis", [1, 2])
def test_a_table_stands_on_its_legs_with_y_or_z_up(axis):
    vertices, faces = furniture("table", 0)
    frames = upright_frames(np.eye(3))
    assert guess_upright_frame(np.roll(vertices, axis - 2, axis=1), faces, frames) == 2 * axis


@pytest.mark.parametrize("seed", range(3))
def test_a_thing_stands_on_its_base(seed):
    turn = Rotation.random(rng=seed)
    vertices, faces = turn.apply(LAMP[0]), LAMP[1]
    frames = upright_frames(natural_frame(vertices, faces))
    assert frames[guess_upright_frame(vertices, faces, frames), 2] @ turn.apply([0, 0, 1]) > 0.99
