import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shapes import blob

from geojax.geometry.registration.icp import Correspondences, cauchy_weighting, icp
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import IDENTITY, Poses, Similarity, best_distinct


@pytest.fixture(scope="module")
def surface():
    return Surface.of(*blob(3))


def small_motion(seed, scale=1.0):
    rotation, shift = np.random.default_rng(seed).normal(0, 0.04, (2, 3))
    return Similarity(scale * Rotation.from_rotvec(rotation).as_matrix(), shift)


def equal_weights(found):
    return np.ones_like(found.residuals)


@pytest.mark.parametrize("in_source_frame", [False, True])
@pytest.mark.parametrize("scale", [1.0, 1.1])
def test_every_start_converges_to_the_true_pose(surface, scale, in_source_frame):
    points, truth = surface.samples.points[:300], small_motion(9, 3.0)
    source = truth.inverse()(points)
    starts = Poses.of(*(truth.then(small_motion(seed, scale)) for seed in range(3)))
    options = {"rescale": scale != 1, "in_source_frame": in_source_frame}
    found = icp(source, starts, surface.closest, [equal_weights] * 20, **options)
    np.testing.assert_allclose(found(source), [points] * 3, atol=1e-8)


def test_point_to_point_residuals_recover_a_motion_from_known_correspondences():
    targets = np.random.default_rng(0).normal(size=(50, 3))

    def correspond(placed, _):
        return Correspondences.of(targets - placed, 0 * placed, np.arange(50)[None], 0.0)

    start = Poses.of(small_motion(0, 1.2))
    found = icp(targets, start, correspond, [equal_weights] * 30, rescale=True)
    np.testing.assert_allclose(found(targets)[0], targets, atol=1e-8)


def test_the_scale_stays_within_its_limit(surface):
    start, schedule = Poses.of(small_motion(0, 1.3)), [equal_weights] * 10
    points = surface.samples.points[:300]
    found = icp(points, start, surface.closest, schedule, rescale=True, max_rescaling=1.1)
    assert found.at(0).factor == pytest.approx(1.3 / 1.1)


def test_outliers_pull_least_squares_but_not_a_cauchy_loss(surface):
    points = surface.samples.points[:300].copy()
    points[:30] += [0.3, 0, 0]
    plain, robust = (
        np.abs(icp(points, Poses.of(IDENTITY), surface.closest, [weigh] * 10).shift).max()
        for weigh in (equal_weights, cauchy_weighting(1e-3))
    )
    assert robust < 1e-4 and plain > 1e-2


def test_the_best_distinct_candidates_skip_the_neighbours_of_better_ones():
    positions, costs = np.array([0.0, 0.1, 5.0, 5.1, 9.0]), np.array([2.0, 1.0, 3.0, 4.0, 5.0])

    def is_similar(row):
        return np.abs(positions - positions[row]) < 1

    assert best_distinct(costs, 2, is_similar) == [1, 2]
    assert best_distinct(costs, 9, is_similar) == [1, 2, 4]
