"""Finding a collection's up axis, and standing other shapes along it."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shapes import furniture, write_off

import geojax
from geojax.api.report.thumbnails import axis_for_top, ranked_upright_frames
from geojax.data.extraction.standing import _CUBE_ROTATIONS, _rotated, common_up_axis
from geojax.descriptors.stance import Stance

QUICK = {"size": 56, "spectral_share": 0}
KINDS = ["chair", "table"] * 16
Z_TO_Y = Rotation.from_euler("x", -90, degrees=True)


def rotated(shape, rotation):
    return rotation.apply(shape[0]), shape[1]


def room(rotation_of=lambda _: Rotation.identity()):
    return [rotated(furniture(kind, n), rotation_of(n)) for n, kind in enumerate(KINDS)]


def stances(shapes):
    return [Stance()(geojax.load(shape)) for shape in shapes]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """An index of furniture with z up, in which the first chair lies on its back."""
    folder = tmp_path_factory.mktemp("room")
    for number, shape in enumerate(room(lambda n: Rotation.identity() if n else Z_TO_Y)):
        write_off(folder / "shapes" / f"{number:02}.off", shape)
    made = geojax.index(folder / "shapes", out=folder / "index", settings=QUICK, parts=False)
    assert any("took z for the up axis" in note for note in made.notes)
    return geojax.open_index(folder / "index")


def test_rotating_a_grid_gives_the_grid_of_the_rotated_shape():
    vertices, faces = furniture("chair", 0)
    (plain,) = stances([(vertices, faces)])
    for rotation in _CUBE_ROTATIONS[::5]:
        (turned,) = stances([(vertices @ rotation.T, faces)])
        expected = turned["grids"][0].ravel()
        assert _rotated(plain["grids"][0], rotation) @ expected == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("rotation_of", "axis"),
    [
        (lambda _: Z_TO_Y, "y"),
        (lambda n: Rotation.from_euler("z", n), "z"),
        (lambda n: Z_TO_Y if n < 16 else Rotation.identity(), None),
        (lambda n: Rotation.random(rng=n), None),
    ],
)
def test_an_axis_is_taken_only_if_most_shapes_share_it(rotation_of, axis):
    found = stances(room(rotation_of))
    assert common_up_axis(found) == axis and common_up_axis(found[:10]) is None


def test_a_member_in_another_pose_is_stood_up(index):
    tops = index.gallery.additions["top"]
    np.testing.assert_allclose(tops, [[0, 1, 0]] + [[0, 0, 1]] * 31, atol=1e-6)
    assert index.as_json()["up"] == "z" and index.model.weights["upright"] > 0


@pytest.mark.parametrize("rotation", [Z_TO_Y, Rotation.random(rng=3)])
def test_a_rotated_query_is_described_as_the_upright_one_and_its_copy_comes_first(index, rotation):
    chair, table = furniture("chair", 4), furniture("table", 5)
    own, turned, other = index.model.describe([chair, rotated(chair, rotation), table]).descriptors
    assert np.linalg.norm(own - turned) < 0.3 * np.linalg.norm(own - other)
    assert index.search(rotated(chair, rotation), k=1)[0].paths[0].endswith("04.off")


def test_a_collection_in_random_poses_is_described_as_without_an_axis():
    shapes = room(lambda n: Rotation.random(rng=n))
    found, plain = (
        geojax.describe(shapes, scored=True, settings=QUICK | {"upright": value})
        for value in ("collection", "never")
    )
    np.testing.assert_array_equal(found.descriptors, plain.descriptors)


def test_a_stored_classifier_stands_new_shapes_up(tmp_path):
    geojax.train(room(), labels=KINDS, settings=QUICK, out=tmp_path / "model")
    model = geojax.load_model(tmp_path / "model")
    new = [rotated(furniture(KINDS[n], 100 + n), Rotation.random(rng=n)) for n in range(4)]
    assert model.method.up == "z" and model.predict(new).labels == tuple(KINDS[:4])


def test_words_need_only_four_views_of_an_upright_collection(tmp_path):
    index = geojax.index(room(), out=tmp_path, text=True, settings={"spectral_share": 0})
    assert index.gallery.additions["views"].shape[:2] == (32, 4)
    assert index.search(rotated(furniture("chair", 0), Z_TO_Y), text="with arms")[0].paths
    assert any("took z" in note for note in geojax.label(room(), "chair,table").notes)


def test_an_index_that_grows_looks_for_the_axis_again(tmp_path):
    def grown_to(count, **settings):
        for number, shape in enumerate(room()[:count]):
            write_off(tmp_path / "shapes" / f"{number:02}.off", shape)
        return geojax.index(tmp_path / "shapes", out=tmp_path / "index", settings=settings)

    assert grown_to(10, **QUICK).model.method.up is None
    assert any("took z for the up axis" in note for note in grown_to(32).notes)
    assert geojax.open_index(tmp_path / "index").model.method.up == "z"


def test_a_composition_finds_the_axis_and_keeps_it_when_stored(tmp_path):
    method = geojax.compose(geojax.make_method("fused", QUICK), name="mine")
    model = geojax.train(room(), method, labels=KINDS, out=tmp_path)
    loaded = geojax.load_model(tmp_path, geojax.compose(geojax.make_method("fused", QUICK)))
    query = [rotated(furniture("chair", 40), Z_TO_Y)]
    assert model.method.up == loaded.method.up == "z"
    np.testing.assert_allclose(*(m.predict(query).probabilities for m in (model, loaded)))


def test_a_tilted_shape_is_drawn_with_its_own_top_up(index):
    tilt = Rotation.from_euler("xy", (50, 35), degrees=True)
    mesh = geojax.load(rotated(furniture("chair", 4), tilt))
    top = index.model.method.upright_examples.rotation(Stance()(mesh))[2]
    frames = ranked_upright_frames(mesh, axis_for_top("z", top))
    assert (frames[:, 2] @ tilt.apply([0, 0, 1])).max() > 0.99


def test_siglip_takes_four_views_around_a_found_axis_and_may_use_them_as_a_ring():
    model = geojax.train(room(), labels=KINDS, settings={"network": "siglip", "spectral_share": 0})
    assert model.method.view_features.rings == 1 and "ring" in model.weights
    chair = furniture("chair", 40)
    own, turned = model.predict([chair, rotated(chair, Z_TO_Y)]).labels
    assert own == turned
