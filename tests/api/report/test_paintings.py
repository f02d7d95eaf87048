"""Shapes painted by numbers, labels or RGB, as figures and as small pictures."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh
from matplotlib import colormaps
from matplotlib.figure import Figure
from shapes import blob, unwelded, write_off

import geojax
from geojax._base.errors import UsageError
from geojax.api.report import colouring
from geojax.api.report.colouring import Style, paint
from geojax.api.report.portraits import label_picture
from geojax.geometry.rendering.colours import label_colours

BOX = trimesh.creation.box()
# The label of each face of the box: 0, 1 and 2 towards +x, +y and +z, and -1 on the other sides.
SIDES = np.where(BOX.face_normals.max(axis=1) > 0.5, BOX.face_normals.argmax(axis=1), -1)


def centres(mesh):
    return mesh.vertices[mesh.faces].mean(axis=1)


def test_labels_have_distinct_colours_that_do_not_depend_on_their_number():
    colours = label_colours(np.arange(-1, 60), 60)
    assert len(np.unique(colours, axis=0)) == 61
    np.testing.assert_array_equal(label_colours(np.arange(-1, 12), 12), colours[:13])


@pytest.mark.parametrize(
    ("camera", "label"), [((0, 0), 0), ((90, 0), 1), ((0, 90), 2), ((180, 0), -1)]
)
def test_a_picture_shows_the_label_that_faces_the_camera(camera, label):
    picture = label_picture(BOX, SIDES, 32, camera, "z")
    assert picture[16, 16].tolist() == label_colours(np.array(label), 3).tolist()
    assert picture[0, 0].tolist() == [255] * 3


@pytest.mark.parametrize("per", ["vertex", "face"])
@pytest.mark.parametrize("change", ["none", "repaired", "simplified"])
def test_labels_in_the_files_order_stay_in_place(per, change, tmp_path, monkeypatch):
    stored = geojax.Mesh(*unwelded(*blob(3)))
    if change == "simplified":
        monkeypatch.setattr(colouring, "MAX_FACES", 600)
    labels = 5 * ((stored.vertices if per == "vertex" else centres(stored))[:, 0] > 0)
    path = write_off(tmp_path / "soup.off", (stored.vertices, stored.faces))
    painting = paint(path, labels, Style(), refine=change == "repaired")
    assert len(painting.mesh.faces) <= colouring.MAX_FACES
    x = painting.mesh.vertices[painting.mesh.faces, 0]
    is_clear = (x > 0.2).all(axis=1) | (x < -0.2).all(axis=1)  # an edge from the border
    assert is_clear.mean() > 0.5
    expected = label_colours(5 * (x[is_clear, 0] > 0), 6) / 255
    np.testing.assert_allclose(painting.corners[is_clear, 0], expected)


def test_rgb_is_painted_as_given_and_numbers_by_their_map_and_limits():
    rgb = np.random.default_rng(0).integers(0, 256, (8, 3))
    for given in (rgb, rgb / 255):
        np.testing.assert_allclose(paint(BOX, given, Style()).corners, rgb[BOX.faces] / 255)
    numbers = np.r_[np.nan, np.linspace(0, 2, 11)]
    colours = paint(BOX, numbers, Style(cmap="magma", limits=(0, 4))).corners[:, 0]
    np.testing.assert_allclose(colours[1:], colormaps["magma"](numbers[1:] / 4)[:, :3])
    assert np.ptp(colours[0]) == 0


def test_a_plot_draws_on_given_axes_from_a_camera_with_a_legend(tmp_path):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    names = np.array(["_front", "$\\side$", "top", "other"])[SIDES]
    assert geojax.plot_signature(BOX, names, ax=right, camera=(0, 90)) is figure
    assert not left.collections and len(right.get_legend().get_texts()) == 4
    nearest = right.collections[0].get_facecolor()[-1, :3]
    np.testing.assert_allclose(nearest, label_colours(np.array(3), 4) / 255)  # "top" sorts last
    figure.savefig(tmp_path / "box.png", dpi=20)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones(5), {}, "8 vertices and 12 faces"),
        (np.ones((8, 16)), {}, r"values\[:, 0\]"),
        (BOX.vertices, {}, "RGB must be"),
        (np.full(8, np.nan), {}, "finite"),
        (np.ones(8), {"cmap": "rainbows"}, "no colour map"),
        (np.ones(8), {"limits": (2, 1)}, "the lower first"),
        (np.ones(8), {"camera": (0, 120)}, "elevation"),
        (np.ones(8), {"up": "w"}, "x, y or z"),
    ],
)
def test_values_and_options_that_do_not_fit_are_explained(values, options, message):
    with pytest.raises(UsageError, match=message):
        geojax.plot_signature(geojax.Mesh(BOX.vertices, BOX.faces), values, **options)


def test_ipython_displays_a_mesh_as_a_view():
    code = (
        "from IPython import InteractiveShell; shell = InteractiveShell.instance();"
        "import geojax, numpy as np; mesh = geojax.Mesh(np.eye(3), np.array([[0, 1, 2]]));"
        "assert '<iframe' in shell.display_formatter.format(mesh)[0]['text/html']"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
