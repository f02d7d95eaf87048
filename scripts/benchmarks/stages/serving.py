"""Time the web app on a large library, in a real browser."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from playwright.sync_api import sync_playwright

import geojax
from geojax.app.library.catalogue import Catalogue
from geojax.app.library.review import LabelChange, Review
from geojax.data.extraction.sources import read_content
from geojax.learning.neighbours.ranker import Ranker
from geojax.methods.pipeline import PipelineState
from geojax.retrieval.gallery import Gallery
from geojax.retrieval.storage import REVIEW, write_index
from stages.searching import embedding

_COMMAND = [sys.executable, "-m", "geojax"]
# How many searches are timed before the background jobs start.
_QUERIES = 50
# The number of classes among the labels.
_CLASSES = 25
_PICTURES = """() => {
  const cards = [...document.querySelectorAll(".card")];
  const seen = cards.filter((card) => card.getBoundingClientRect().top < innerHeight);
  return seen.length && seen.every((card) => card.querySelector("img")?.naturalWidth);
}"""
_SCROLL = """async () => {
  const times = [];
  for (let frame = 0; frame < 300; frame++) {
    scrollBy(0, frame % 100 < 99 ? 25 : document.body.scrollHeight / 4);
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""
_SIMILAR = """async (ids) => {
  const times = [];
  for (const id of ids) {
    const start = performance.now();
    await (await fetch(`/api/shapes/${id}/similar`)).json();
    times.push(performance.now() - start);
  }
  return times;
}"""
_PAGES = """async (kind) => {
  const { request } = await import("/api.js");
  const times = [];
  let { shapes } = await request("labels");
  for (let page = 0; page < 20; page++) {
    const json = [{ id: shapes[0].id, label: shapes[0].suggestion }];
    if (kind === "suggestions") await request("labels", { method: "PUT", json });
    const start = performance.now();
    if (kind === "gallery") await request(`shapes?offset=${5 * page}&limit=48`);
    else ({ shapes } = await request("labels/page", { method: "POST", json: {} }));
    times.push(performance.now() - start);
  }
  return times;
}"""


def serving(counts: list[int]) -> Iterator[list[str]]:
    """Yield the response times of the app, with a column for each of these `counts` of shapes."""
    yield ["", *(f"{count:,} shapes" for count in counts)]
    columns = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict(_measure(_library(Path(folder), count))))
    yield from ([name, *(column[name] for column in columns)] for name in columns[0])


def _library(folder: Path, count: int) -> Path:
    """Write `count` shapes and an index of generated vectors, and return the folder of the
    index.
    """
    sphere, rng = trimesh.creation.icosphere(2), np.random.default_rng(0)
    names = [f"shelf {n % 100}/part {n}.ply" for n in range(count)]
    for name in names:
        waves = np.sin(sphere.vertices @ rng.normal(0, 2, (3, 3))).sum(axis=1, keepdims=True)
        (path := folder / "shapes" / name).parent.mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(sphere.vertices * (20 + 4 * waves), sphere.faces, process=False).export(
            path
        )
    method = geojax.make_method("fused")
    model = geojax.Model(method, PipelineState((), 0, None), (), method.versions, frozenset())
    ranker = Ranker.of(embedding(count, 1), model.pipeline.ranking, exact=False)
    digests = [read_content(folder / "shapes" / name)[0] for name in names]
    gallery = Gallery(folder / "shapes", names, np.ones(count), ranker)
    write_index(index := geojax.Index(model, 0, gallery, digests), folder / "index")
    catalogue = Catalogue.of_index(index)
    half = [LabelChange(e, f"class {e.row % _CLASSES}", None) for e in catalogue.files[::2]]
    Review(folder / "index" / REVIEW).set_labels(catalogue, half)
    return folder / "index"


def _measure(index: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the value of each measurement on the app for an `index`."""
    search = [*_COMMAND, "search", index, index.with_name("shapes") / "shelf 0" / "part 0.ply"]
    for _ in range(2):  # the first may compile
        start = time.perf_counter()
        subprocess.run(search, check=True, capture_output=True)
    yield "The command `geojax search`, ms", f"{1000 * (time.perf_counter() - start):.0f}"
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        start, command = (
            time.perf_counter(),
            [*_COMMAND, "serve", index, "--port=0", "--no-browser"],
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                yield from _in_browser(page, server.stdout.readline().decode().strip(), start)
            finally:
                server.terminate()


def _in_browser(page: Any, address: str, start: float) -> Iterator[tuple[str, str]]:
    """Yield the measurements that are taken in a `page`, for a server that began at `start`."""

    def spread(times: list[float]) -> str:
        return " / ".join(f"{value:.0f}" for value in np.quantile(times, [0.5, 0.95, 1]))

    page.goto(address)
    address = address.partition("?")[0]  # a cookie now holds the token
    page.wait_for_selector(".card")
    yield "From the command to the first screen, s", f"{time.perf_counter() - start:.2f}"
    page.wait_for_function(_PICTURES)
    yield "Until all its pictures have been drawn, s", f"{time.perf_counter() - start:.2f}"
    start = time.perf_counter()
    page.reload()
    page.wait_for_function(_PICTURES)
    yield "That screen again, with its pictures, s", f"{time.perf_counter() - start:.2f}"
    yield "A frame in scrolling, ms: median / 95% / most", spread(np.diff(page.evaluate(_SCROLL)))
    ids = [shape["id"] for shape in page.request.get(f"{address}api/shapes").json()["shapes"]]
    yield "More like this, ms: the same", spread(page.evaluate(_SIMILAR, ids[:_QUERIES]))
    yield "A page of the gallery, ms: the same", spread(page.evaluate(_PAGES, "gallery"))
    yield "A page of suggestions after a new label", spread(page.evaluate(_PAGES, "suggestions"))
    for job in ("map", "duplicates"):
        page.request.get(f"{address}api/{job}")
    times = page.evaluate(_SIMILAR, ids[_QUERIES:])
    yield "More like this, while the map and the duplicates are worked out", spread(times)
