"""Debris and loose pieces must change a descriptor only a little."""

import numpy as np
import pytest
import trimesh
from parts import arrays, block, moved, pinholed, plate, rod
from shapes import QUICK, blob, box, grid, together

import geojax

BRACKET = arrays(block((60, 30, 16)) - block((60, 32, 8), (4, -1, 4)))
BOLT = arrays(rod(12, 5, 12, (20, 15, 16.2)))


def with_debris(shape, share=0.01, distance=5):
    area = trimesh.Trimesh(*shape).area
    return together(shape, box([(share * area / 6) ** 0.5] * 3, (distance, 1, 0)))


@pytest.mark.parametrize(("share", "distance"), [(0.01, 3), (0.01, 300), (0.04, 6)])
@pytest.mark.parametrize("method", ["fused", "gm"])
def test_debris_changes_no_descriptor(method, share, distance):
    shapes = [blob(), with_debris(blob(), share, distance)]
    found = geojax.describe(shapes, method, settings=QUICK[method])
    np.testing.assert_allclose(*found.descriptors, rtol=1e-3, atol=1e-3)
    assert [repairs.debris for repairs in found.repairs] == [0, 1]


@pytest.mark.parametrize(
    "shape",
    [
        with_debris(blob(), share=0.1),
        together(BRACKET, BOLT),
        together(box((9, 9, 9)), *(box(at=(6 + 2 * n, 0, 0)) for n in range(3))),
        together(box((5, 5, 5)), *(box(at=(9 * n, 9, 0)) for n in range(9))),
    ],
    ids=["large", "near", "a chain", "scattered"],
)
def test_a_piece_of_the_model_is_no_debris(shape):
    assert geojax.load(shape, remove_debris=True).area == pytest.approx(
        trimesh.Trimesh(*shape).area
    )


def test_a_loose_bolt_moves_the_moments_a_little():
    alone, bolted = (
        geojax.describe(s, "gm").descriptors[0] for s in (BRACKET, together(BRACKET, BOLT))
    )
    assert geojax.length_error(alone, bolted) < 0.05


@pytest.mark.parametrize(("soups", "rule"), [(1, "never"), (3, "always")])
def test_soups_are_decided_once_and_stored(tmp_path, soups, rule):
    shapes = [together(BRACKET, (BOLT[0] + [n, 0, 0], BOLT[1])) for n in range(soups)]
    shapes += [blob(1, seed) for seed in range(4 - soups)]
    geojax.train(shapes, "gm", task="retrieve", out=tmp_path / "model")
    assert geojax.load_model(tmp_path / "model").method.descriptor.soups == rule


def tile(seed):
    x, y = np.meshgrid(*[np.linspace(0, 100, 12)] * 2)
    return grid(np.dstack([x, y, np.random.default_rng(seed).random(x.shape)]))


@pytest.mark.parametrize(
    "shapes",
    [
        [tile(seed) for seed in range(5)],
        [pinholed(24, 0), pinholed(24, 1), plate(24), plate(24, 3.5)],
    ],
    ids=["tiles", "plates"],
)
def test_only_a_copy_is_at_distance_zero(shapes, tmp_path):
    index = geojax.index(shapes, settings=QUICK["fused"], out=tmp_path / "index")
    for number, ranking in enumerate(index.search([moved(shape) for shape in shapes])):
        assert ranking.paths[0] == f"shape {number}"
        assert ranking.distances[0] < 1e-7 and ranking.distances[1] >= 0.01


def test_a_models_search_reports_its_failures():
    model = geojax.train(shapes := [blob(1, seed) for seed in range(4)], "gm", task="retrieve")
    found = model.search([blob(1), "gone.off"], [*shapes, "lost.off"])
    assert len(found) == 1 and [failure.path for failure in found.failures] == [
        "gone.off",
        "lost.off",
    ]
