import warnings

import numpy as np
import pytest
from shapes import QUICK, blob, unwelded, write_off

import geojax
from geojax._base.errors import UsageError
from geojax.api.report.thumbnails import Thumbnail


def save_and_get_axes(figure, folder):
    for name, start in (("plot.png", b"\x89PNG"), ("plot.pdf", b"%PDF")):
        figure.savefig(folder / name, dpi=30)
        assert (folder / name).read_bytes().startswith(start)
    return figure.axes[0]


def test_plots_of_results_show_their_numbers(creatures, tmp_path):
    paths = sorted(creatures.rglob("*.off"))
    labels = [f"_$\\{path.parent.name}$" for path in paths]  # not to be read as a formula
    classified = geojax.evaluate(paths, "gm", labels=labels)
    shares = save_and_get_axes(geojax.plot_confusion(classified), tmp_path).images[0].get_array()
    assert shares.diagonal().mean() == pytest.approx(classified.accuracy)
    ranked = geojax.evaluate(paths, "gm", labels=labels, task="retrieve")
    curve = save_and_get_axes(geojax.plot_precision_recall(ranked), tmp_path).lines[0]
    assert tuple(curve.get_ydata()) == ranked.micro.precision
    groups = save_and_get_axes(geojax.plot_map(ranked), tmp_path).collections
    assert [len(group.get_offsets()) for group in groups] == [6] * 6
    assert len(save_and_get_axes(geojax.plot_matches(ranked.rankings[0]), tmp_path).images) == 1


def test_a_stored_model_keeps_its_curves_and_weights(creatures, tmp_path):
    geojax.train(creatures, "deepgm", task="retrieve", settings=QUICK["deepgm"]).save(
        tmp_path / "model"
    )
    model = geojax.load_model(tmp_path / "model")
    first = save_and_get_axes(geojax.plot_training(model), tmp_path)
    assert (first.get_title(), len(first.lines[0].get_ydata())) == ("autoencoder 1", 150)
    assert save_and_get_axes(geojax.plot_weights(model), tmp_path).images[0].get_array().shape == (
        32,
        64,
    )
    fused = geojax.train(creatures, settings=QUICK["fused"])
    assert sum(bar.get_width() for bar in geojax.plot_weights(fused).axes[0].patches) == 1
    with pytest.raises(UsageError, match="closed form"):
        geojax.plot_training(fused)


def test_a_signature_paints_every_face(tmp_path):
    mesh = geojax.Mesh(*blob())
    painted = save_and_get_axes(
        geojax.plot_signature(mesh, mesh.vertices[:, 0]), tmp_path
    ).collections[0]
    assert len(np.unique(painted.get_facecolor(), axis=0)) > len(mesh.faces) / 2
    with pytest.raises(UsageError, match="cannot paint"):
        geojax.plot_signature(mesh, np.ones(3))


def test_thumbnails_of_mirror_images_differ():
    vertices, faces = blob()
    left, right = (Thumbnail()(geojax.Mesh(vertices * [x, 1, 1], faces))["images"] for x in (1, -1))
    assert np.abs(left.astype(int) - right).mean() > 1


def face_colours(figure):
    return figure.axes[0].collections[0].get_facecolors()


@pytest.mark.parametrize("kind", ["fine", "coarse", "soup"])
def test_values_in_the_files_order_paint_the_same_picture(kind, tmp_path):
    shape = {"fine": blob(5), "coarse": blob(1), "soup": unwelded(*blob(2))}[kind]
    mesh = geojax.load(write_off(tmp_path / "shape.off", shape))
    assert (len(mesh.vertices) == len(shape[0])) == (kind == "fine")
    np.testing.assert_allclose(mesh.in_file_order(mesh.vertices), shape[0], atol=1e-9)
    with warnings.catch_warnings(action="error"):
        expected = face_colours(geojax.plot_signature(mesh, mesh.vertices[:, 0]))
        found = face_colours(geojax.plot_signature(mesh, shape[0][:, 0]))
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_values_whose_vertex_order_is_ambiguous_give_a_warning():
    mesh = geojax.load(blob(5))
    noise = np.random.default_rng(0).normal(size=len(mesh.vertices))
    with pytest.warns(UserWarning, match='order="file"'):
        own = face_colours(geojax.plot_signature(mesh, noise))
    told = geojax.plot_signature(mesh, mesh.in_file_order(noise), order="file")
    np.testing.assert_allclose(face_colours(told), own)
