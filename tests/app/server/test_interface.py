"""The JSON interface, of a real server."""

import os
import re
import shutil
import sqlite3
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh
from serving import serving, write_library
from shapes import blob, write_off

import geojax
from geojax.app.library.index_folders import default_index_folder
from geojax.app.server.guards import MAX_UPLOAD, AccessGuard


def test_similar_shapes_are_those_of_a_search(server):
    key, root = server.ids()["lumps/lump 2.off"], Path(server.ask("status")["root"])
    (ranking,) = geojax.open_index(root.with_name("index")).search(root / "lumps/lump 2.off", k=5)
    found = server.ask(f"shapes/{key}/similar?k=5")["shapes"]
    assert tuple(str(root / shape["name"]) for shape in found) == ranking.paths
    assert tuple(shape["distance"] for shape in found) == pytest.approx(ranking.distances)


def test_a_shape_has_its_real_size_and_its_surface(server):
    key = server.ids()["bars/bar 0.off"]
    facts = server.ask(f"shapes/{key}/facts")
    assert facts["extent"] == server.ask(f"shapes/{key}/preview")["extent"] == [10, 20, 100]
    assert (facts["volume"], facts["area"]) == pytest.approx((20_000, 6400))
    content = server.request("GET", f"/api/shapes/{key}/surface").body
    vertices = np.frombuffer(content, "<f4", 3 * struct.unpack_from("<I", content)[0], 4)
    extent = np.sort(np.ptp(vertices.reshape(-1, 3), axis=0))
    assert extent / extent[0] == pytest.approx([1, 2, 10], rel=1e-3)


def test_every_route_is_in_the_manual(server):
    manual = (Path(__file__).parents[3] / "docs/reference/http-api.md").read_text("utf-8")
    for path, methods in server.ask("openapi.json")["paths"].items():
        for method in methods:
            assert f"`{method.upper()} {re.sub(r'{[a-z]+}', 'ID', path)}" in manual


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "localhost@other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_other_names_and_other_sites_are_refused(server, headers):
    assert server.request("GET", "/api/status", headers=headers).status == 403
    assert server.request("PUT", "/api/labels", [], headers).status == 403


@pytest.mark.parametrize(
    "path",
    [
        "/../app.py",
        "/shared/../pages.py",
        "/shared/%2e%2e/pages.py",
        "/api/shapes/..%2findex/surface",
    ],
)
def test_nothing_outside_the_collection_is_served(server, path):
    assert server.request("GET", path).status == 404
    assert server.ask("shapes?folder=..")["total"] == 0


def test_loopback_needs_the_token_too(server):
    assert len(server.token) >= 32
    for method, path in (("GET", "/"), ("GET", "/api/shapes"), ("POST", "/api/plan")):
        assert server.request(method, path, signed=False).status == 401


def test_a_server_on_the_network_accepts_its_own_name_and_ip_addresses():
    guard = AccessGuard(None, "nas", "secret")
    assert (
        guard._is_own_host("nas:80")
        and guard._is_own_host("192.0.2.1")
        and not guard._is_own_host("a.example")
    )


def test_the_token_can_be_chosen_and_goes_in_a_cookie_or_a_header(library, monkeypatch):
    monkeypatch.setenv("GEOJAX_TOKEN", "secret")
    with serving(library / "index") as server:
        assert server.address.endswith("/?token=secret")
        for path in ("/", "/?token=wrong", "/api/status", "/app.js"):
            assert server.request("GET", path, signed=False).status == 401
        cookie = server.request("GET", "/?token=secret", signed=False).getheader("Set-Cookie")
        assert "HttpOnly" in cookie
        for headers in ({"Cookie": cookie.split(";")[0]}, {"Authorization": "Bearer secret"}):
            assert server.request("GET", "/api/status", headers=headers, signed=False).status == 200


def test_an_upload_is_searched_for_and_nothing_of_it_is_kept(library, empty_cache):
    content = trimesh.Trimesh(*blob(1, 3)).export(file_type="stl")
    with serving(library / "index") as server:
        found = server.ask("search?name=../../mine.stl", "POST", content)
        assert found["shapes"][0]["name"] == "lumps/lump 3.off"
        assert server.ask("search?name=a.stl", "POST", b"junk", 422)["error"].startswith("a.stl: ")
        assert "neither a shape" in server.ask("search?name=a.zip", "POST", b"junk", 400)["error"]
        too_long = {"Content-Length": str(MAX_UPLOAD + 1)}
        assert server.request("POST", "/api/search?name=a.stl", headers=too_long).status == 413
        assert not [path for path in (empty_cache / "uploads").rglob("*") if path.is_file()]
        assert not (empty_cache / "descriptors").exists()


def test_a_slow_query_blocks_nothing_else(library, monkeypatch):
    """The method waits for a file, so that the order of events does not depend on any speed."""
    (library / "waiting.py").write_text(
        "import os, time, numpy as np\n"
        "def extents(mesh):\n"
        "    while os.path.exists('hold'):\n"
        "        open('held', 'w').close()\n"
        "        time.sleep(0.02)\n"
        "    return np.ptp(mesh.vertices, axis=0)\n"
    )
    monkeypatch.chdir(library)
    (library / "hold").touch()
    with (
        serving("parts", "--method", "waiting:extents", "--jobs=1") as server,
        ThreadPoolExecutor() as pool,
    ):
        key = server.ids()["bars/bar 0.off"]
        assert (
            server.ask(f"shapes/{key}/preview")["extent"]
            and server.ask("search?text=spare")["shapes"]
        )
        assert server.request("GET", f"/api/shapes/{key}/similar").status == 202
        (library / "hold").unlink()
        server.wait_for_index()
        (library / "held").unlink(missing_ok=True)
        (library / "hold").touch()
        content = trimesh.Trimesh(*blob(1, 9)).export(file_type="stl")
        slow = pool.submit(server.ask, "search?name=a.stl", "POST", content)
        while not ((library / "held").exists() or slow.done()):
            time.sleep(0.02)
        assert server.ask(f"shapes/{key}/similar")["shapes"] and server.ask(f"shapes/{key}/facts")
        assert not slow.done()
        (library / "hold").unlink()
        assert slow.result()["shapes"]


def test_decisions_outlast_a_kill_an_update_and_new_names(library):
    parts, index = library / "parts", library / "index"
    with serving(index) as server:
        ids = server.ids()
        named = {"lumps/lump 2.off": "=lump", "lumps/lump 3.off": "=lump", "bars/bar 1.off": "bär"}
        server.ask(
            "labels", "PUT", [{"id": ids[name], "label": text} for name, text in named.items()]
        )
        for group in server.ask("duplicates")["groups"]:
            server.ask(f"duplicates/{group['id']}", "PUT", {"decision": "distinct"})
        server.process.kill()
    assert sqlite3.connect(index / "review.sqlite").execute("PRAGMA user_version").fetchone() == (
        2,
    )
    (parts / "lumps/lump 2.off").rename(parts / "renamed.off")
    (parts / "old/spare.off").rename(parts / "old/other.off")
    write_off(parts / "lumps/lump 3.off", blob(1, 33))
    geojax.index(parts, "wks", out=index, overwrite=True)
    with serving(index) as server:
        assert server.ask("duplicates")["counts"]["open"] == 0
        (library / "labels.csv").write_bytes(server.request("GET", "/api/labels.csv").body)
        members = geojax.open_collection(parts, library / "labels.csv").members
        expected = {"bar 1.off": "bär", "lump 3.off": "=lump", "renamed.off": "=lump"}
        assert {member.shape.name: member.label for member in members} == expected
        shutil.copy(parts / "old/other.off", parts / "third.off")
        geojax.index(parts, out=index)
        assert server.ask("status")["shapes"] == 17
        (group,) = server.ask("duplicates")["groups"]
        assert "third.off" in [shape["name"] for shape in group["shapes"]]


def test_a_decision_must_keep_a_file_and_a_stale_plan_is_refused(library):
    with serving(library / "index") as server:
        first, second = server.ask("duplicates")["groups"]
        for decision in ([], [second["shapes"][0]["id"]]):
            server.ask(f"duplicates/{first['id']}", "PUT", {"decision": decision}, 400)
        server.ask(f"duplicates/{first['id']}", "PUT", {"decision": first["suggestion"]["keep"]})
        server.ask(f"duplicates/{first['id']}", "PUT", {"decision": "distinct"}, 409)
        shown = server.ask("plan")["id"]
        server.ask(f"duplicates/{second['id']}", "PUT", {"decision": [second["shapes"][1]["id"]]})
        server.ask("plan", "POST", {"confirm": shown}, 409)
        assert len(list((library / "parts").rglob("*.off"))) == len(server.ids()) == 16


def test_a_label_passes_to_the_kept_copy_and_files_can_be_moved_back_by_hand(library):
    copy = library / "parts" / "bar copy.stl"
    trimesh.load(library / "parts/bars/bar 2.off").export(copy)
    geojax.index(library / "parts", out=library / "index")
    with serving(library / "index") as server:
        ids = server.ids()
        server.ask("labels", "PUT", [{"id": ids["bar copy.stl"], "label": "bar"}])
        group, kept = server.ask("duplicates")["groups"][0], ids["bars/bar 2.off"]
        server.ask(f"duplicates/{group['id']}", "PUT", {"decision": [kept]})
        assert server.ask("plan", "POST", {"confirm": server.ask("plan")["id"]})["moved"]
        assert server.ask(f"shapes/{kept}")["label"] == "bar" and len(server.ids()) == 16
        # A file in the way is not overwritten, and undoing goes on to the change before.
        copy.write_text("newer")
        move = server.ask("status")["last_change"]["number"]
        assert server.ask(f"history/{move}", "PUT", {"is_undone": True})["left"] == 1
        assert server.ask("status")["last_change"]["number"] < move and copy.read_text() == "newer"
        next((library / "parts").glob(".geojax-removed/*/*.stl")).replace(copy)
        assert server.ask("status")["shapes"] == 17
        server.ask("shapes?region=0,0,1,1&layout=earlier", status=409)


def test_labels_are_found_again_when_the_folder_is_renamed(tmp_path):
    def classes(root, label=None):
        with serving(root, "--method=wks") as server:
            server.wait_for_index()
            if label:
                server.ask(
                    "labels", "PUT", [{"id": server.ids()["bars/bar 1.off"], "label": label}]
                )
            return server.ask("labels")["classes"]

    first, second = write_library(tmp_path / "first"), tmp_path / "second"
    assert classes(first, "bar") == classes(first.rename(second)) == [["bar", 1]]
    # Another library takes the first name, with a file of the same name.
    (first / "bars").mkdir(parents=True)
    for n in (1, 2):
        (first / "bars" / f"bar {n}.off").write_bytes((second / f"lumps/lump {n}.off").read_bytes())
    assert len({default_index_folder(first), default_index_folder(second)}) == 2


def test_parts_archives_and_names_that_are_not_unicode_are_served(tmp_path):
    root = write_library(tmp_path / "parts")
    plate = trimesh.creation.box() + trimesh.Trimesh(*blob(1, 4)).apply_translation([9, 0, 0])
    plate.export(root / "plate.stl")
    shutil.make_archive(root / "pack", "zip", root / "old")
    write_off(root / os.fsdecode(b"caf\xe9.off"), blob(1, 8))
    with serving(root, "--method", "wks", "--out", tmp_path / "index") as server:
        server.wait_for_index()
        ids = server.ids()
        for part in server.ask(f"shapes/{ids['plate.stl']}")["parts"]:
            assert max(server.ask(f"shapes/{part['id']}/preview")["extent"]) < 5
        key = ids[os.fsdecode(b"caf\xe9.off")]
        server.ask("labels", "PUT", [{"id": key, "label": "cup"}])
        assert server.ask(f"shapes/{key}")["label"] == "cup" and server.ask(f"shapes/{key}/facts")
        (tmp_path / "labels.csv").write_bytes(server.request("GET", "/api/labels.csv").body)
        assert geojax.open_collection(root, tmp_path / "labels.csv").classes == ("cup",)
        fixed = {
            s["name"] for g in server.ask("duplicates")["groups"] for s in g["shapes"] if s["fixed"]
        }
        assert fixed == {name for name in ids if name.startswith("pack.zip/")}


def test_a_path_that_cannot_be_served_gives_the_cause(run, library):
    assert "no such folder" in run("serve", "absent", "--port=0", status=1).err
    assert (
        "is an index already" in run("serve", library / "index", "--text", "--port=0", status=2).err
    )
    sqlite3.connect(library / "index" / "review.sqlite").execute("PRAGMA user_version = 3")
    assert "from a newer geojax" in run("serve", library / "index", "--port=0", status=1).err


def test_an_emptied_map_in_the_cache_is_made_again(library, empty_cache):
    for _ in range(2):
        with serving(library / "index") as server:
            assert len(server.ask("map")["points"]) == 16
        (stored,) = (path for path in (empty_cache / "maps").rglob("*") if path.is_file())
        stored.write_bytes(b"")


@pytest.mark.parametrize("name", ["uvicorn", "fastapi", "cv2"])
def test_a_missing_library_gives_its_install_command(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(geojax.GeojaxError, match="pip install"):
        geojax.serve(tmp_path / "absent", port=0, browser=False)
