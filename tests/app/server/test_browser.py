"""Each job of the web app, in a real browser."""

import re
from queue import Queue

import numpy as np
import trimesh
from browsing import button, card, names, open_view, save_download
from PIL import Image
from playwright.sync_api import expect
from serving import MARKUP, serving, write_library
from shapes import blob, write_off

import geojax
from geojax.app.server.running import _open_in_browser


def test_the_gallery_has_folders_sizes_and_filters_and_back_works(server, visit):
    page = visit(server)
    expect(names(page)).to_have_count(16)
    expect(card(page, f"{MARKUP}.off")).to_contain_text("20 × 40 × 200 mm")
    page.get_by_label("Folders").get_by_text("bars").click()
    expect(names(page)).to_have_count(7)
    expect(page.locator(".card img")).to_have_count(7)
    page.get_by_label("From, in mm").fill("195")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_count(3)
    page.get_by_label("Order").select_option("large")
    expect(names(page)).to_have_text(["bar 5.off", "bar 4.off", f"{MARKUP}.off"])
    page.reload()
    page.get_by_label("Filter by name").fill("nothing")
    page.keyboard.press("Enter")
    expect(page.locator(".state")).to_contain_text("No shape passes")
    page.go_back()
    expect(names(page)).to_have_count(3)


def test_the_keyboard_opens_a_shape_turns_it_and_shows_similar_ones(server, visit):
    page = visit(server)
    expect(names(page)).to_have_count(16)
    page.keyboard.press("/")
    page.keyboard.type("spare\n")
    expect(names(page)).to_have_text(["spare.off"])
    while "spare.off" not in page.evaluate("document.activeElement.innerText"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text(re.compile("Volume.*Repairs"))
    expect(names(page).first).to_have_text("lump 1.off")
    page.locator("canvas").focus()
    before = page.locator("canvas").screenshot()
    page.keyboard.press("ArrowLeft")
    assert page.locator("canvas").screenshot() != before
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("spare")


def test_a_dropped_mesh_is_searched_for(server, visit):
    page = visit(server)
    expect(names(page)).to_have_count(16)
    files = page.evaluate_handle(
        "t => { const d = new DataTransfer(); d.items.add(new File([t], 'a.off')); return d }",
        trimesh.Trimesh(*blob(1, 4)).export(file_type="off"),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    expect(names(page).first).to_have_text("lump 4.off")
    names(page).first.click()
    expect(page.locator("h1")).to_have_text("lump 4.off")
    page.go_back()
    page.reload()
    expect(names(page).first).to_have_text("lump 4.off")
    page.set_input_files("#file", {"name": "b.stl", "mimeType": "model/stl", "buffer": b"junk"})
    expect(page.locator(".state .error")).to_contain_text("b.stl: is not an STL file")


def test_words_and_a_sketch_find_what_the_index_does(visit, tmp_path):
    root = write_library(tmp_path / "parts")
    index = geojax.index(root, "wks", out=tmp_path / "index", text=True)
    ring = np.abs(np.hypot(*np.mgrid[-50:50, -50:50]) - 30) > 1.5
    Image.fromarray(ring).save(tmp_path / "sketch.png")
    with serving(tmp_path / "index") as server:
        page = visit(server, "#/search?text=a+bar")
        for found in (index.search(text="a bar"), index.search(tmp_path / "sketch.png")):
            expect(names(page).first).to_have_text(found[0].paths[0].rpartition("/")[2])
            page.get_by_label("Search").clear()
            page.set_input_files("#file", tmp_path / "sketch.png")
        expect(page.locator("h1")).to_have_text("Like sketch.png")
        page.get_by_text("It is a photo").click()
        (as_photo,) = index.search(tmp_path / "sketch.png", k=16, picture="photo")
        expect(names(page)).to_have_text([path.rpartition("/")[2] for path in as_photo.paths])


def test_similar_shapes_can_be_ranked_by_looks_or_by_figure(visit, tmp_path):
    root = write_library(tmp_path / "parts")
    index = geojax.index(root, out=tmp_path / "index", settings={"size": 56})
    with serving(tmp_path / "index") as server:
        page = visit(server, f"#/shape/{server.ids()['lumps/lump 2.off']}")
        for title, by in ("Same figure in any pose", "figure"), ("Looks like this", "looks"):
            page.get_by_text(title).click()
            (found,) = index.search(root / "lumps" / "lump 2.off", k=15, by=by)
            expect(names(page)).to_have_text([path.rpartition("/")[2] for path in found.paths])


def test_a_ticked_file_is_never_moved(library, visit):
    with serving(library / "index") as server:
        page = visit(server, "#/duplicates")
        three, two = (page.locator(".groups > section", has_text=f"{n} copies") for n in (3, 2))
        button(three, "Keep the ticked").click()
        expect(three).to_contain_text("2 to move aside")
        three.get_by_label("Keep").last.check()
        expect(three).to_contain_text("1 to move aside")
        two.get_by_label("Keep").last.check()
        button(page, "Keep the ticked in all these").click()
        expect(two).to_contain_text("0 to move aside")
        (step,) = server.ask("plan")["steps"]
        assert [shape["name"] for shape in step["moved"]] == ["old/lump 0 (1).off"]


def test_the_browser_is_opened_without_the_token_in_its_command(
    server, browser, tmp_path, monkeypatch
):
    opened = Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    _open_in_browser(server.address, tmp_path)
    address = opened.get()
    assert server.token not in address
    with browser.new_context() as context:
        (page := context.new_page()).goto(address)
        expect(names(page).first).to_be_visible()


def test_duplicates_are_reviewed_moved_aside_and_restored(library, visit):
    with serving(library / "index") as server:
        page = visit(server, "#/duplicates")
        three, two = (page.locator(".groups > section", has_text=f"{n} copies") for n in (3, 2))
        expect(three).to_contain_text("Suggestion: keep lumps/lump 0.off")
        three.get_by_label("Keep").first.uncheck()
        expect(button(three, "Keep the ticked")).to_be_disabled()
        three.get_by_label("Keep").first.check()
        button(three, "Keep the ticked").click()
        expect(three).to_contain_text("2 to move aside")
        button(two, "Not duplicates").click()
        expect(two).to_contain_text("✓ Not duplicates")
        expect(page.locator("main nav")).to_contain_text("To review (0)Decided (2)")
        page.get_by_text("Related, but no copies").click()
        page.locator("section", has_text="Scaled").get_by_text("Show the difference").click()
        expect(page.locator(".facts")).to_contain_text("scaled")
        expect(page.locator(".sentence")).to_contain_text("B is the same shape as A, but")
        expect(page.locator("canvas")).to_be_visible()

        open_view(page, "plan")
        expect(page.locator(".card img")).to_have_count(3)
        expect(page.locator("main")).to_contain_text(re.compile(r"frees [\d.]+ kB"))
        button(page, "Move 2 files aside").click()
        page.keyboard.press("Enter")  # on Cancel
        button(page, "Move 2 files aside").click()
        assert len(list((library / "parts" / "old").iterdir())) == 3
        button(page, "Move them").click()
        expect(page.locator("#message.done")).to_contain_text("Moved aside 2 files")
        assert [path.name for path in (library / "parts" / "old").iterdir()] == ["spare.off"]
        assert len(server.ids()) == 14
        button(page, "Restore").click()
        expect(page.locator("#message.done")).to_contain_text("Restored 2 files")
        assert len(list((library / "parts" / "old").iterdir())) == 3 and len(server.ids()) == 16
        expect(page.locator("main")).to_contain_text("The plan is empty")


def test_a_region_of_the_map_is_selected(server, visit):
    page = visit(server, "#/map")
    page.locator("#map").focus()
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("16 shapes selected")
    page.locator("#map").hover(position={"x": 9, "y": 9})  # it waits until the page has scrolled
    page.mouse.down()
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.6 * box["height"])
    page.mouse.up()
    expect(page.locator("main")).not_to_contain_text("16 shapes selected")
    *corner, right, bottom = map(float, page.url.partition("region=")[2].split("%2C"))
    assert max(corner) < 0 and 0.55 < min(bottom, right) <= max(bottom, right) < 0.75
    inside = sum(x <= right and y <= bottom for _, x, y in server.ask("map")["points"])
    expect(names(page)).to_have_count(inside)
    page.go_back()
    expect(page.locator("main")).to_contain_text("16 shapes selected")


def test_naming_a_region_can_be_undone(library, visit):
    with serving(library / "index") as server:
        page = visit(server, "#/map?region=0,0,1,1")
        page.get_by_label("Label of the region").fill("part")
        page.keyboard.press("Enter")
        expect(page.locator("#message")).to_contain_text("Named 16 shapes")
        assert server.ask("labels")["classes"] == [["part", 16]]
        button(page, "Undo").click()
        expect(page.locator("#message")).to_contain_text("Undone: Named 16")
        assert server.ask("labels")["classes"] == []


def test_a_click_is_not_lost_to_a_filter_that_was_being_typed(server, visit):
    page = visit(server)
    page.get_by_label("Filter by name").fill("lump")
    page.get_by_label("Folders").get_by_text("bars").click(delay=50)
    expect(page.locator("h1")).to_contain_text("bars")


def test_labelling_in_two_tabs_gives_a_label_file_for_training(library, visit):
    def name(page, shape, label):
        card(page, shape).locator("input").fill(label)
        page.keyboard.press("Enter")

    with serving(library / "index") as server:
        page, other = (visit(server, "#/labels") for _ in range(2))
        expect(names(other)).to_have_count(13)  # identical files have one card
        card(other, "bar 2.off").locator("input").fill("rod")
        for tab, shape, label in ((page, "bar 2.off", "bar"), (other, "lump 2.off", MARKUP)):
            name(tab, shape, label)
            expect(card(tab, shape)).to_contain_text("Saved")
        name(other, "bar 2.off", "rod")
        expect(other.locator("#message")).to_contain_text("was named 'bar' elsewhere")
        expect(card(other, "bar 2.off").locator("input")).to_have_value("rod")
        expect(card(other, "bar 2.off")).to_contain_text("Elsewhere it was named “bar”")

        button(page, "Suggest again").click()
        expect(card(page, "lump 4.off").locator("input")).to_have_value(MARKUP)
        margins = [shape["margin"] for shape in server.ask("labels")["shapes"]]
        assert len(margins) == 11 and margins == sorted(margins)
        card(page, "bar 5.off").locator("input").fill("long")
        button(page, "Accept these 10").click()
        button(page, "Save the 1 typed").click()
        expect(page.locator("main")).to_contain_text("and 0 to go")
        with page.expect_download() as download:
            page.get_by_text("Save the label file").click()
        save_download(download, library / "labels.csv")
    model = geojax.train(library / "parts", "gm", labels=library / "labels.csv")
    assert model.classes == (MARKUP, "bar", "long") and len(model.seen) == 13


def test_a_folder_is_usable_while_it_is_indexed(visit, tmp_path):
    root = write_library(tmp_path / "parts")
    write_off(root / "new.off", blob(2, 50))
    (root / "broken.stl").write_text("junk")
    with serving(root, "--jobs=2") as server:
        page = visit(server)
        expect(page.locator("#status")).to_contain_text("Indexing")
        names(page).filter(has_text="spare.off").click()
        expect(page.locator("canvas")).to_be_visible()
        expect(names(page).first).to_have_text("lump 1.off")
        page.go_back()
        expect(page.locator("summary")).to_have_text("1 file could not be read")
        failures = server.ask("status")["failures"]
    with serving(root) as server:
        server.wait_for_index()
        assert server.ask("status")["failures"] == failures
    assert len(geojax.open_index(next((tmp_path / "data/geojax/indexes").iterdir()))) == 17


def test_an_empty_folder_a_wrong_address_and_a_stopped_server_say_so(visit, tmp_path):
    (tmp_path / "empty").mkdir()
    with serving(tmp_path / "empty") as server:
        page = visit(server)
        expect(page.locator(".state")).to_have_text("There are no shapes here.")
        expect(page.locator("#status")).to_contain_text("holds no shape files")
        for view, cause in (
            ("map", "could not be"),
            ("shape/0", "no such shape"),
            ("x", "no such page"),
        ):
            open_view(page, view)
            expect(page.locator(".state")).to_contain_text(cause)
    expect(page.locator("#status")).to_contain_text("The server does not answer")


def test_a_long_gallery_holds_few_cards_and_back_restores_the_scroll_position(visit, tmp_path):
    (root := tmp_path / "parts").mkdir()
    for number in range(3000):
        (root / f"{number}.stl").touch()
    with serving(root, "--method", "wks") as server:
        page = visit(server)
        expect(names(page).first).to_have_text("0.stl")
        page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
        name = "document.elementFromPoint(90, 300).closest('.card')?.querySelector('b').innerText"
        middle = page.wait_for_function(f"() => {name}").json_value()
        assert 1200 < int(middle.split(".")[0]) < 1800 and names(page).count() < 200
        card(page, middle).click()
        expect(page.locator("h1")).to_have_text(middle)
        page.go_back()
        expect(card(page, middle)).to_be_in_viewport()
        expect(card(page, middle).locator("a")).to_be_focused()


def test_every_view_fits_a_narrow_window_in_dark_mode(server, visit):
    page = visit(server, viewport={"width": 360, "height": 640}, color_scheme="dark")
    key = server.ids()[f"bars/{MARKUP}.off"]
    for view in (
        "shapes",
        f"shape/{key}",
        "duplicates",
        "plan",
        "map?region=0,0,1,1",
        "labels",
        "history",
    ):
        open_view(page, view)
        expect(page.locator("main h1")).to_be_visible()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    colours = page.evaluate("(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))")
    ground, ink = (int(re.findall(r"\d+", colour)[0]) for colour in colours)
    assert ground < 50 and ink > 200
