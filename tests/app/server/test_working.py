"""Working in the web app: its views follow the library, and nothing typed or ticked is lost."""

import base64
import json
import os
import re
import shutil
import zipfile

import numpy as np
import pytest
import trimesh
from browsing import (
    button,
    card,
    double_click,
    field,
    names,
    open_view,
    save_download,
    settle,
    type_label,
)
from playwright.sync_api import expect
from serving import serving, write_library
from shapes import blob, box, write_off

import geojax


def look_for_changes(page, found):
    button(page, "Look for changes").click()
    expect(page.locator("#message.done")).to_contain_text(found)


def write_plate(path, length):
    first, second = trimesh.creation.box((1, 2, length)), trimesh.Trimesh(*blob(1, 4))
    (first + second.apply_translation([20, 0, 0])).export(path)


def test_an_update_says_what_it_found_and_every_view_follows_it(visit, tmp_path):
    root = write_library(tmp_path / "parts")
    write_plate(root / "plate.stl", 3)
    with serving(root, "--method", "wks", "--jobs=1") as server:
        server.wait_for_index()
        page, plate = visit(server), visit(server, f"#/shape/{server.ids()['plate.stl']}")
        expect(plate.locator("h2").first).to_have_text("2 parts")
        expect(plate.locator(".grid").first).to_contain_text("1 × 2 × 3 mm")
        expect(plate.locator("main")).to_contain_text("pieces bridged")
        expect(plate.locator("main")).not_to_contain_text("welded")
        labels = visit(server, "#/labels")
        type_label(labels, "bar 3.off", "half typed", enter=False)

        shown = next(s for s in server.ask("shapes")["shapes"] if s["name"] == "bars/bar 0.off")

        (root / "bars/bar 3.off").rename(root / "bars/third.off")
        write_off(root / "bars/bar 0.off", box((10, 20, 101)))
        write_plate(root / "plate.stl", 4)
        for path in (root / "old").iterdir():
            path.unlink()
        look_for_changes(page, "2 changed, 1 renamed, 3 gone")
        expect(names(page)).to_have_count(14)
        expect(card(page, "third.off")).to_be_visible()
        expect(card(page, "bar 0.off")).to_contain_text("10 × 20 × 101 mm")
        expect(plate.locator(".grid").first).to_contain_text("1 × 2 × 4 mm")
        expect(field(labels, "third.off")).to_have_value("half typed")
        unseen = [{"id": shown["id"], "version": shown["version"], "label": "bar"}]
        assert "changed since it was shown" in server.ask("labels", "PUT", unseen, 409)["error"]

        page.get_by_label("Filter by name").press_sequentially("lu")
        for path in list(root.rglob("*.*")):
            path.unlink()
        server.ask("update", "POST")
        expect(page.locator(".state")).to_have_text("There are no shapes here.")
        expect(page.get_by_label("Filter by name")).to_have_value("lu")
        assert page.evaluate("document.activeElement.ariaLabel") == "Filter by name"


def test_both_size_fields_keep_their_values(server, visit):
    page = visit(server)
    for key in server.ids().values():
        server.ask(f"shapes/{key}/preview")
    page.get_by_label("From, in mm").click()
    page.keyboard.type("120")
    # On a busy machine the next keys arrive before the page's timers fire.
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.keyboard.press("Tab")
    page.keyboard.type("195")
    page.clock.resume()
    page.wait_for_url(re.compile("smallest"))
    assert page.url.endswith("?smallest=120")
    expect(names(page)).to_have_count(6)
    page.reload()
    page.get_by_label("Up to, in mm").press("Enter")
    expect(names(page)).to_have_count(3)
    assert "smallest=120&largest=195" in page.url


def test_typed_labels_and_ticks_outlive_everything_but_saving(library, visit):
    with serving(library / "index") as server:
        page = visit(server, "#/labels")
        type_label(page, "bar 1.off", "bar")
        type_label(page, "lump 3.off", "lump")
        expect(page.locator("main")).to_contain_text("2 shapes named, and 14 to go")
        expect(page.get_by_label("Classes")).to_contain_text("bar1lump1")
        type_label(page, "bar 4.off", "unsaved", enter=False)
        with page.expect_download():
            page.get_by_text("Save the label file").click()
        button(page, "Suggest again").click()
        expect(card(page, "bar 1.off")).to_have_count(0)
        expect(card(page, "lump 4.off")).to_contain_text(re.compile(r"\d+% sure|A guess"))
        card(page, "bar 4.off").locator("a").click()
        expect(page.locator(".naming input")).to_have_value("unsaved")
        page.go_back()
        page.reload()
        expect(field(page, "bar 4.off")).to_have_value("unsaved")
        field(page, "bar 4.off").press("!")  # coming back to a draft must not select it
        expect(field(page, "bar 4.off")).to_have_value(re.compile("unsaved"))
        field(page, "lump 4.off").fill("")  # a suggestion that is declined stays away
        page.keyboard.press("Enter")
        settle(page)
        server.ask("labels", "PUT", [{"id": server.ids()["lumps/lump 5.off"], "label": "lump"}])
        expect(page.get_by_label("Classes")).to_contain_text("bar1lump2")
        expect(field(page, "lump 4.off")).to_have_value("")

        open_view(page, "duplicates")
        group = page.locator(".groups > section", has_text="3 copies")
        group.get_by_label("Keep").last.check()
        group.locator(".card > a").first.click()
        expect(page.locator("h1")).to_have_text("lump 0.off")
        page.go_back()
        page.reload()
        expect(group.get_by_label("Keep").last).to_be_checked()
        expect(group).to_contain_text("Not saved yet")
        three = next(g for g in server.ask("duplicates")["groups"] if len(g["shapes"]) == 3)
        server.ask(f"duplicates/{three['id']}", "PUT", {"decision": three["suggestion"]["keep"]})
        page.get_by_text("See the plan").click()
        expect(button(page, "Move 2 files aside")).to_be_disabled()


def test_a_double_click_accepts_one_page_and_next_skips_nothing(visit, tmp_path):
    for number in range(110):
        write_off(tmp_path / "parts" / f"{number}.off", box((10 + number, 20, 30 + number % 7)))
    geojax.index(tmp_path / "parts", "mvcnn", out=tmp_path / "index", settings={"size": 28})
    with serving(tmp_path / "index") as server:
        ids = {s["name"]: s["id"] for s in server.ask("shapes?limit=200")["shapes"]}
        server.ask("labels", "PUT", [{"id": ids[f"{n}.off"], "label": f"c{n}"} for n in (0, 109)])
        page, seen = visit(server, "#/labels"), []
        double_click(button(page, "Accept these 48"))
        expect(page.locator("main")).to_contain_text("50 shapes named, 48 of them by accepted")
        for count in (48, 48, 12):
            settle(page)
            expect(names(page)).to_have_count(count)
            seen += names(page).all_inner_texts()
            if count == 48:
                double_click(button(page, "Next"))
        assert sorted(seen) == sorted(f"{n}.off" for n in range(1, 109))
        assert server.ask("labels?show=accepted")["total"] == 48

        field(page, seen[-1]).focus()
        page.keyboard.press("Control+z")
        expect(page.locator("main")).to_contain_text("2 shapes named, and 108 to go")
        bar, last = page.locator("footer"), card(page, seen[-1]).locator("button")
        page.evaluate("scrollTo(0, 1e6)")
        assert last.bounding_box()["y"] + last.bounding_box()["height"] < bar.bounding_box()["y"]

        open_view(page, "search?text=off")
        expect(page.locator("main")).to_contain_text("110 shapes found by name")
        expect(names(page).first).to_be_visible()
        page.mouse.wheel(0, 1e5)
        expect(card(page, "109.off")).to_be_visible()


def test_labels_are_read_in_merged_saved_and_undone_after_a_restart(library, visit):
    with serving(library / "index") as server:
        page = visit(server, "#/labels?show=named")
        button(page, "Start from the folders").click()
        expect(page.locator("#message")).to_contain_text("identical but have different labels")
        assert server.ask("labels")["classes"] == [["bars", 7], ["lumps", 4]]
        button(page, "Undo").click()
        expect(page.locator("#message")).to_contain_text("Undone")
        sheet = library / "sheet.csv"
        sheet.write_text("File;Class\r\nbar 1;Bar\r\nbar 2;bars\r\nlump 2;lump\r\n", "utf-16")
        page.set_input_files("#label-file", sheet)
        button(page, "Call all “Bar”").click()
        expect(page.get_by_label("Classes")).to_contain_text("Bar2lump1")
        page.get_by_label("Classes").get_by_text("lump").click()
        page.get_by_label("Call “lump”").fill("=blob")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Classes")).to_contain_text("=blob1Bar2")
        key = server.ids()["lumps/lump 3.off"]
        server.ask("labels", "PUT", [{"id": key, "label": "=blob", "source": "accepted"}])
        saved = server.request("GET", "/api/labels.csv").body
    with serving(library / "index") as server:
        page = visit(server, "#/history")
        button(page.locator("tr", has_text="Merged"), "Undo").click()
        expect(page.locator(".undone")).to_have_count(2)
        assert server.ask("labels")["classes"] == [["=blob", 2], ["Bar", 1], ["bars", 1]]
        while change := server.ask("status")["last_change"]:
            server.ask(f"history/{change['number']}", "PUT", {"is_undone": True})
        assert server.ask("labels")["classes"] == []
        notes = server.ask("labels/import?name=labels.csv", "POST", saved)["notes"]
        assert not any("source" in note for note in notes)  # that column of its own file is read
        assert server.request("GET", "/api/labels.csv").body == saved
        assert "junk.csv: " in server.ask("labels/import?name=junk.csv", "POST", b"?", 400)["error"]


def test_labels_follow_their_shapes_and_not_just_their_names(tmp_path):
    (root := tmp_path / "parts" / "a").mkdir(parents=True)
    for name, shape in {
        "edited": box((1, 2, 3)),
        "gone": blob(1, 1),
        "swapped": blob(1, 2),
    }.items():
        write_off(root / f"{name}.off", shape)

    def labels(server):
        server.ask("update", "POST")
        server.wait_for_index()
        return {s["name"].split("/")[1][:-4]: s["label"] for s in server.ask("shapes")["shapes"]}

    with serving(root.parent, "--jobs=1") as server:
        server.wait_for_index()
        server.ask("labels", "PUT", [{"id": key, "label": n[2]} for n, key in server.ids().items()])
        shutil.copy(root / "edited.off", root / "spare.off")
        write_off(root / "edited.off", box((1, 2, 3.1)))
        write_off(root / "swapped.off", box((1, 1, 30)))
        (root / "gone.off").unlink()
        assert labels(server) == {"edited": "e", "spare": "e", "swapped": None}
        write_off(root / "gone.off", box((1, 30, 30)))
        assert labels(server)["gone"] is None
        first = server.ask("labels")["shapes"][0]
        assert (first["name"], first["suggestion"]) == ("a/swapped.off", "s") and first["is_former"]
    root.rename(root.with_name("b"))
    with serving(root.parent.rename(tmp_path / "renamed"), "--jobs=1") as server:
        server.wait_for_index()
        assert server.ask("labels")["classes"] == [["e", 2]]


def test_the_plan_drops_what_was_refused_or_restored(tmp_path):
    root = write_library(tmp_path / "parts")
    files = trimesh.exchange.gltf.export_gltf(trimesh.Scene(trimesh.Trimesh(*blob(1, 7))))
    for name, content in (files | {"twin.gltf": files["model.gltf"]}).items():
        (root / name).write_bytes(content)
    with serving(root, "--method", "wks", "--jobs=1") as server:
        groups = server.ask("duplicates")["groups"]
        server.ask(
            "duplicates",
            "PUT",
            [{"id": g["id"], "decision": [g["shapes"][0]["id"]]} for g in groups],
        )
        (root / "robot.urdf").write_text('<mesh filename="old/spare.off"/>')
        report = server.ask("plan", "POST", {"confirm": server.ask("plan")["id"]})
        assert len(report["moved"]) == 3 and report["left"] == [
            ["old/spare.off", "robot.urdf needs it"]
        ]
        # The refusal has started an update, so this undoing comes while that runs.
        server.ask(
            f"history/{server.ask('status')['last_change']['number']}", "PUT", {"is_undone": True}
        )
        server.wait_for_index()
        status = server.ask("status")
        assert (status["shapes"], status["failures"]) == (18, [])
        assert not server.ask("plan")["steps"] and server.ask("duplicates")["counts"]["open"] == 3
        packed = server.request("GET", f"/api/shapes/{server.ids()['twin.gltf']}/download").body
    (tmp_path / "twin.zip").write_bytes(packed)
    assert len(geojax.load(tmp_path / "twin.zip" / "twin.gltf").faces) >= 80


def test_shapes_are_downloaded_compared_and_found_with_words(visit, tmp_path):
    root, (vertices, faces) = tmp_path / "parts", blob(3, 1)
    write_off(root / "left_hand_side_of_the_bracket_v2.off", (vertices, faces))
    write_off(root / "right.off", (vertices * [-1, 1, 1], faces))
    bump = 1 + 0.2 * (np.linalg.norm(vertices - vertices[0], axis=1) < 0.3)
    write_off(root / "bumped.off", (vertices * bump[:, None], faces))
    write_plate(root / "plate.stl", 3)
    with zipfile.ZipFile(root / "pack.zip", "w") as archive:
        archive.write(root / "right.off", "ünner.off")
    geojax.index(root, "wks", out=tmp_path / "index")
    with serving(tmp_path / "index") as server:
        bumped, left, packed, plate, right = server.ids().values()
        page = visit(server, viewport={"width": 360, "height": 900})
        assert all(
            n == 1
            for n in page.locator(".card b .unbroken").evaluate_all(
                "all => all.map(e => e.getClientRects().length)"
            )
        )
        for key, name, link in (
            (packed, "ünner.off", "Download"),
            (plate, "plate - part 1.stl", "Download as STL"),
        ):
            open_view(page, f"shape/{key}")
            expect(page.locator("h1")).to_contain_text(name[:5])
            with page.expect_download() as download:
                page.get_by_text(link, exact=True).first.click()
            assert download.value.suggested_filename == name
            save_download(download, tmp_path / name)
        assert (tmp_path / "ünner.off").read_bytes() == (root / "right.off").read_bytes()
        assert trimesh.load(tmp_path / "plate - part 1.stl").extents.tolist() == [1, 2, 3]

        open_view(page, f"difference/{left}/{bumped}")
        expect(page.locator(".sentence")).to_contain_text("B has material added in 1 place")
        before = page.locator("canvas").screenshot()
        button(page, "Added, up to").click()
        assert page.locator("canvas").screenshot() != before
        scene = server.ask(f"shapes/{left}/scene/{right}")
        assert scene["sentence"] == "B is the same shape as A, but its mirror image."
        a, b = (points(surface["bytes"]) for surface in scene["surfaces"])
        assert a[:, 0].max() < b[:, 0].min()
        np.testing.assert_allclose(*(skews(p) for p in (a * [-1, 1, 1], b)), rtol=0.05)
        open_view(page, f"match/{left}/{bumped}")
        expect(page.locator("canvas")).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("repaired")
        assert page.locator("header nav").bounding_box()["height"] < 50  # the views fit one line

        page.get_by_label("Search").fill("bumped")
        page.set_input_files("#file", root / "right.off")
        expect(names(page)).to_have_text(["bumped.off"])


def points(text):
    content = base64.b64decode(text)
    return np.frombuffer(content, "<f4", 3 * int.from_bytes(content[:4], "little"), 4).reshape(
        -1, 3
    )


def skews(points):
    """The gap along each axis between the middle of the box and that of the points' hull."""
    return trimesh.convex.convex_hull(points).center_mass - (points.min(0) + points.max(0)) / 2


@pytest.mark.parametrize("seed", json.loads(os.environ.get("GEOJAX_TEST_WALKS", "[0]")))
def test_after_a_random_walk_the_screen_the_database_and_the_disk_agree(library, visit, seed):
    """The expected state is kept here by content, as the app should keep it."""
    rng, root = np.random.default_rng(seed), library / "parts"
    shutil.rmtree(root / "old")
    geojax.index(root, out=library / "index")
    content_of = {path.name: path.name for path in root.rglob("*.off")}
    past, unsaved = [{}], [{}, {}]

    def look(page, show="doubtful"):
        tab = page.locator(f"main .controls nav a[href$='show={show}']")
        tab.click()
        expect(tab).to_have_attribute("aria-current", "page")
        settle(page)

    def visible_input(page):
        settle(page)
        if not page.locator(".card input").count():
            look(page, "doubtful" if len(past[-1]) < len(content_of) else "named")
        chosen = rng.choice(names(page).all_inner_texts())
        return chosen, content_of[chosen]

    def act(action, tab, step):
        page = pages[tab]
        if action in ("label", "type"):
            name, content = visible_input(page)
            field(page, name).fill(text := f"text {step}")
            unsaved[tab][content] = text
            if action == "label":
                page.keyboard.press("Enter")
                settle(page)
                if card(page, name).locator(".unsaved").count():  # the other tab had changed it
                    expect(page.locator("#message.error")).to_contain_text("elsewhere")
                    field(page, name).press("Enter")
                    settle(page)
                past.append(past[-1] | {content: unsaved[tab].pop(content)})
        elif action == "double click":
            settle(page)
            if (accept := button(page, "Accept these")).is_visible():
                offered = page.locator(".card:has([data-source=suggested])").all()
                shown = {
                    content_of[c.locator("b").inner_text()]: c.locator("input").input_value()
                    for c in offered
                }
                double_click(accept)
                past.append(past[-1] | shown)
        elif action == "undo" and len(past) > 1:
            settle(page)
            page.locator("main").press("Control+z")
            past.pop()
        elif action == "rename":
            path = rng.choice(sorted(root.rglob("*.off")))
            content_of[path.rename(path.with_stem(f"file {step}")).name] = content_of.pop(path.name)
            geojax.index(root, out=library / "index")
        elif action == "open and go back":
            card(page, visible_input(page)[0]).locator("a").click()
            expect(page.locator("h2").first).to_be_visible()
            page.go_back()
        elif action == "reload":
            page.reload()
            expect(page.locator("h1")).to_be_visible()
        elif action == "other list":
            look(page, rng.choice(["doubtful", "named"]))
        settle(page)

    actions = (
        ["label"] * 3
        + ["undo"] * 2
        + ["type", "double click", "rename", "open and go back", "reload", "other list"]
    )
    with serving(library / "index") as server:
        pages = [visit(server, "#/labels") for _ in range(2)]
        for page in pages:
            expect(names(page)).to_have_count(13)
        for step, action in enumerate(rng.permutation(actions * 3)):
            act(action, rng.integers(2), step)
            stored = {s["name"].split("/")[1]: s["label"] for s in server.ask("shapes")["shapes"]}
            assert stored == {p.name: past[-1].get(content_of[p.name]) for p in root.rglob("*.off")}
        for page, typed in zip(pages, unsaved, strict=True):
            on_screen = {}
            for show in "doubtful", "named":
                look(page, show)
                if show == "doubtful":
                    button(page, "Suggest again").click()
                    settle(page)
                for own in page.locator(".card:not(:has([data-source=suggested]))").all():
                    on_screen[content_of[own.locator("b").inner_text()]] = own.locator(
                        "input"
                    ).input_value()
            assert {k: text for k, text in on_screen.items() if text} == past[-1] | typed
