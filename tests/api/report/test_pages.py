"""The HTML reports, opened in a real browser."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect
from shapes import blob, write_off

import geojax
from geojax.api.report import maps, pages
from geojax.geometry.rendering.colours import label_colours
from geojax.retrieval.clusters import Cluster, Clustering

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(1)>$\\x$"
# Records the circles that a page draws on a canvas since it last cleared one.
RECORD_DOTS = """
const { arc, clearRect } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  arc(x, y, ...rest) { window.dots.push([x, y, this.fillStyle]); arc.call(this, x, y, ...rest); },
  clearRect(...box) { window.dots = []; clearRect.apply(this, box); },
});
"""


@pytest.fixture
def visit(browser, tmp_path):
    """A function that opens a page offline. Any dialog, error or request fails the test."""
    page, problems = browser.new_context(offline=True).new_page(), []
    page.add_init_script(RECORD_DOTS)
    page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: problems.append(line) if line.type == "error" else None)
    page.on("request", lambda r: None if r.is_navigation_request() else problems.append(r))

    def go(name):
        page.goto((tmp_path / name).as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield go
    assert not problems


@pytest.fixture
def folder(tmp_path):
    lines = ["path,label"]
    for seed in range(8):
        write_off(tmp_path / "parts" / f"{IMAGE}{seed}.off".replace("\\", ""), blob(1, seed % 7))
        lines.append(f"{IMAGE}{seed}.off,{SCRIPT if seed % 2 else IMAGE}".replace("\\", "", 1))
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return tmp_path / "parts"


def drawn_dots(page):
    """Return the x, the y and the colour of each dot that the plot's canvas now shows."""
    page.wait_for_function("window.dots?.length")
    return page.evaluate("window.dots")


def hover_over_point(page, index):
    x, y, _ = drawn_dots(page)[index]
    page.locator("#scatter canvas").hover(position={"x": x, "y": y})
    expect(page.locator("#tip img")).to_be_visible()
    return page.locator("#tip b").inner_text()


@pytest.mark.parametrize("task", ["classify", "retrieve"])
def test_an_evaluation_page_escapes_markup_in_names(run, folder, visit, task):
    options = ["--labels", "labels.csv", "--method", "gm", "--task", task]
    run("evaluate", folder, *options, "--report", "page.html")
    page = visit("page.html")
    expect(page.locator("body")).to_contain_text(SCRIPT, use_inner_text=True)
    assert page.locator("script").count() == 2
    assert page.locator("table" if task == "classify" else ".plot").is_visible()
    assert page.locator("#tip").is_hidden()
    assert hover_over_point(page, 1).startswith("<img src=x")


def test_search_duplicates_and_clusters_show_their_shapes(run, folder, visit):
    run("index", folder, "--method", "gm", "--out", "index")
    for command, strips, pictures in (
        (["search", "index", folder, "-k", 3], 8, 32),
        (["duplicates", folder], 1, 2),
        (["cluster", folder, "--method", "gm", "-k", 2], 2, 8),
    ):
        run(*command, "--report", "page.html")
        page = visit("page.html")
        assert page.locator("#strips section").count() == strips
        assert page.locator("#strips img").count() == pictures
        assert "<img src=x" in page.locator("figure b").first.inner_text()


def test_the_morphospace_is_coloured_by_any_column(run, visit, tmp_path):
    lines = [f"file,{IMAGE},age"]
    for seed in range(12):
        write_off(tmp_path / "scans" / f"{seed}.off", blob(1, seed))
        lines.append(f"{seed}.off,{SCRIPT if seed % 2 else 'plain'},{seed or ''}")
    (tmp_path / "table.csv").write_text("\n".join(lines))
    run("analyse", "scans", "--labels", "table.csv", "--method", "gm", "--report", "page.html")
    page = visit("page.html")

    expect(page.locator("#scatter")).to_contain_text(SCRIPT)
    expect(page.locator("table")).to_contain_text(IMAGE)
    assert len({colour for *_, colour in drawn_dots(page)}) == 2
    page.get_by_label("Colour").select_option("age")
    assert len({colour for *_, colour in drawn_dots(page)}) == 12
    before = [y for _, y, _ in drawn_dots(page)]
    page.get_by_label("Up").select_option(index=2)
    assert [y for _, y, _ in drawn_dots(page)] != before
    assert hover_over_point(page, 0) == "0.off" and page.locator("#strips section").count() == 13


@pytest.mark.slow
def test_five_thousand_shapes_are_shown_a_few_at_a_time(visit, tmp_path, monkeypatch):
    picture = geojax.shaded_images(geojax.Mesh(*blob()))[0]
    monkeypatch.setattr(pages, "thumbnails", lambda shapes, *_: dict.fromkeys(shapes, picture))
    monkeypatch.setattr(maps, "_layout", lambda vectors: vectors)
    encoded = pages.as_webp(picture)
    monkeypatch.setattr(pages, "as_webp", lambda *_: encoded)
    paths = tuple(f"part-{number}.stl" for number in range(5000))
    clusters = tuple(Cluster(paths[start : start + 10]) for start in range(0, 5000, 10))
    points, numbers = np.random.default_rng(0).random((5000, 2)), tuple(np.arange(5000) // 10)
    result = Clustering(clusters, paths, numbers, points, None, None, None, (), ())
    geojax.write_report(result, tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 25e6
    page = visit("page.html")
    assert page.locator("#strips img").count() == 250
    page.click("#more")
    expect(page.locator("#count")).to_have_text("50 of 500")
    page.fill("#filter", "part-4321")
    expect(page.locator("h3")).to_have_text("Cluster 433: 10 shapes")
    assert hover_over_point(page, 77) == "part-77.stl"


def test_a_report_does_not_replace_another_file(run, folder, tmp_path):
    (tmp_path / "mine.html").write_text("<p>mine")
    run("duplicates", folder, "--report", "mine.html", status=2)
    run("duplicates", folder, "--report", "mine.stl", status=2)
    assert (tmp_path / "mine.html").read_text() == "<p>mine"


def test_a_view_is_painted_like_its_still_picture_turns_and_keeps_labels_as_text(visit, tmp_path):
    box = trimesh.creation.box()
    labels = np.where(box.face_normals[:, 0] > 0.5, IMAGE, SCRIPT)
    view = geojax.show(box, labels, camera=(0, 0), up="z")
    (tmp_path / "view.html").write_text(view.html, "utf-8")
    page = visit("view.html")
    assert IMAGE in page.inner_text("body") and SCRIPT in page.inner_text("body")
    canvas = page.frame_locator("iframe").locator("canvas")

    def central_colour():
        return Image.open(io.BytesIO(canvas.screenshot())).getpixel((200, 200))[:3]

    front, back = label_colours(np.arange(2), 2)
    np.testing.assert_array_equal(view.picture[200, 200], front)
    np.testing.assert_allclose(central_colour(), front, rtol=0.1)
    page.mouse.move(50, 200)
    page.mouse.down()
    page.mouse.move(50 + 314, 200)  # half a turn
    np.testing.assert_allclose(central_colour(), back, rtol=0.1)
