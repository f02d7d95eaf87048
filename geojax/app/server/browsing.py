"""The routes that only read: the gallery, single shapes, searches and the map."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, cast

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from geojax._base.errors import ShapeError, UsageError
from geojax.app.library import shape_tasks
from geojax.app.library.catalogue import shape_id
from geojax.app.library.downloads import download
from geojax.app.library.library import Library
from geojax.app.library.queries import SearchChoices
from geojax.app.library.scene_tasks import scene_of
from geojax.app.library.selection import GalleryFilter, search_names, subfolders
from geojax.app.library.shape_tasks import Preview
from geojax.app.server.common import (
    JsonReply,
    Limit,
    Offset,
    OpenLibrary,
    attachment,
    label_json,
    shape_json,
    version_of,
)
from geojax.app.server.guards import MAX_UPLOAD
from geojax.copies.results import file_cells
from geojax.mesh.io.formats import is_shape_file
from geojax.pretrained.pictures import PictureKind, is_picture
from geojax.pretrained.words import check_words
from geojax.retrieval.aspects import Aspect

router = APIRouter()

# The type of the parameter that says how many results a search gives.
ResultCount = Annotated[int, Query(ge=1, le=200)]


@router.get("/status")
def status(library: OpenLibrary) -> JsonReply:
    """Return what the library holds, and the progress of its background jobs."""
    library.refresh()
    jobs = {name: library.job_status(name) for name in ("index", "duplicates", "map")}
    revision, catalogue = library.revision, library.catalogue
    latest = library.review.changes(0, 1, in_effect=True)
    gallery = catalogue.index.gallery if catalogue.index else None
    return JsonReply({
        "root": str(catalogue.root),
        "revision": revision,
        "last_change": latest[0]._asdict() if latest else None,
        "last_update": library.last_update,
        "shapes": len(catalogue.files),
        "formats": catalogue.formats,
        "indexed": catalogue.index is not None,
        "words": bool(catalogue.index and catalogue.index.scope.text),
        "aspects": bool(gallery and "figure" in gallery.additions),
        "two_orders": bool(gallery and gallery.has_two_orders),
        "updates": library.data is not None,
        "jobs": {name: job._asdict() for name, job in jobs.items() if job},
        "undrawn": library.previews.waiting,
        "failures": library.failures,
        "max_upload": MAX_UPLOAD,
    })  # fmt: skip


@router.post("/update")
def update(library: OpenLibrary) -> JsonReply:
    """Start to index the changes in a plain folder."""
    library.update()
    return JsonReply({})


@router.get("/shapes")
def shapes(
    library: OpenLibrary,
    selection: Annotated[GalleryFilter, Depends()],
    offset: Offset = 0,
    limit: Limit = 100,
) -> JsonReply:
    """Return a page of the files that pass the filters, and the subfolders that hold any."""
    chosen = selection.apply(library)
    labels = library.review.labelling(library.catalogue).labels
    shown = [
        shape_json(library, e, **label_json(labels.get(e.id))) for e in chosen[offset:][:limit]
    ]
    folders = subfolders(chosen, selection.folder)
    return JsonReply({"total": len(chosen), "folders": folders, "shapes": shown})


@router.get("/shapes/{key}")
def shape(library: OpenLibrary, key: str) -> JsonReply:
    """Return one shape, with its path, its label and the other parts of its file."""
    entry = (catalogue := library.catalogue)[key]
    family = [catalogue[shape_id(entry.name)], *catalogue.parts_of(entry)]
    parts = [shape_json(library, other) for other in family if other != entry]
    path, label = str(catalogue.path(entry)), library.review.labelling(catalogue).labels.get(key)
    details = {"path": path, "file": file_cells(path), "parts": parts} | label_json(label)
    return JsonReply(shape_json(library, entry, **details))


@router.get("/shapes/{key}/preview")
async def preview(library: OpenLibrary, key: str) -> JsonReply:
    """Return a shape's extent in millimetres once its thumbnail is drawn, or why it has none."""
    _, extent, error, _ = await _preview(library, key)
    return JsonReply({"extent": extent, "cause": error})


@router.get("/shapes/{key}/picture", response_class=Response)
async def picture(library: OpenLibrary, key: str) -> Response:
    """Return a shape's thumbnail as WebP."""
    image, _, error, _ = await _preview(library, key)
    if not image:
        raise ShapeError(error)
    return Response(image, media_type="image/webp")


@router.get("/shapes/{key}/surface", response_class=Response)
async def surface(library: OpenLibrary, key: str) -> Response:
    """Return a shape's vertices and triangles as bytes, for the 3D viewer."""
    content = await _in_worker(library, shape_tasks.surface, key)
    return Response(content, media_type="application/octet-stream")


@router.get("/shapes/{key}/download", response_class=Response)
async def shape_file(library: OpenLibrary, key: str) -> Response:
    """Return a shape's file, or a part as STL."""
    name, content = await _in_worker(library, download, key)
    return Response(content, media_type="application/octet-stream", headers=attachment(name))


@router.get("/shapes/{key}/facts")
async def facts(library: OpenLibrary, key: str) -> JsonReply:
    """Return a shape's measurements and its repairs."""
    return JsonReply(await _in_worker(library, shape_tasks.facts, key))


@router.get("/shapes/{key}/similar")
def similar(
    library: OpenLibrary,
    key: str,
    k: ResultCount = 24,
    size_within: float | None = None,
    by: Aspect | None = None,
) -> JsonReply:
    """Return the `k` shapes that are nearest to a shape, `by` one aspect if it is given."""
    catalogue, _ = library.indexed()
    found = catalogue.neighbours(catalogue[key], k, size_within, by)
    return JsonReply({"shapes": [shape_json(library, entry, distance=d) for entry, d in found]})


@router.get("/shapes/{key}/difference/{other}")
async def difference(library: OpenLibrary, key: str, other: str) -> JsonReply:
    """Return what the `other` shape adds and removes, in words and in pictures."""
    names = [shape_json(library, library.catalogue[each]) for each in (key, other)]
    found = await _in_worker(library, shape_tasks.difference, key, other)
    return JsonReply(found | {"shapes": names})


@router.get("/shapes/{key}/scene/{other}")
async def scene(
    library: OpenLibrary, key: str, other: str, paint: Literal["difference", "match"] = "difference"
) -> JsonReply:
    """Return two shapes for the 3D viewer, painted with their difference or their match."""
    names = [shape_json(library, library.catalogue[each]) for each in (key, other)]
    found = await _in_worker(library, partial(scene_of, paint), key, other)
    return JsonReply(found | {"shapes": names})


@router.get("/search")
async def search_words(
    library: OpenLibrary, text: str, k: ResultCount = 48, offset: Offset = 0, names: bool = False
) -> JsonReply:
    """Return the `k` best shapes for a `text`.

    With `names`, or without an index for words, only names count, and the list starts at `offset`.
    """
    check_words(text)
    if (index := library.catalogue.index) and index.scope.text and not names:
        return await _search(library, SearchChoices(text), None, k)
    found = await run_in_threadpool(search_names, library.catalogue, text)
    shown = [shape_json(library, entry) for entry in found[offset:][:k]]
    about = {"by": "names", "fits": bool(found), "notes": [], "total": len(found)}
    return JsonReply({"shapes": shown} | about)


@router.post("/search")
async def search_file(
    library: OpenLibrary,
    request: Request,
    name: str,
    text: str | None = None,
    by: Aspect | None = None,
    picture: PictureKind | None = None,
    k: ResultCount = 48,
) -> JsonReply:
    """Return the `k` best shapes for an uploaded mesh or picture. `name` gives its format.

    Without an index for words, a `text` limits the results to the shapes whose names match it.
    """
    _, index = await run_in_threadpool(library.indexed)
    safe = "".join(c if c.isalnum() or c in "._- " else "_" for c in PurePath(name).name)[-60:]
    if not (is_picture(safe) or is_shape_file(PurePath(safe))):
        raise UsageError(f"{name}: is neither a shape nor a picture, by its extension")
    if is_picture(safe) and library.data and not (index.scope.text or index.scope.scans):
        raise UsageError("to search by pictures, start `geojax serve` with --text")
    library.uploads.mkdir(0o700, parents=True, exist_ok=True)  # the cache may have been emptied
    with tempfile.TemporaryDirectory(dir=library.uploads) as folder:
        with (upload := Path(folder, safe)).open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        if not text or index.scope.text:
            return await _search(library, SearchChoices(text, by, picture), upload, k)
        named = await run_in_threadpool(search_names, library.catalogue, text)
        choices = SearchChoices(None, by, picture)
        return await _search(library, choices, upload, k, {entry.id for entry in named})


@router.get("/map")
def shape_map(library: OpenLibrary) -> JsonReply:
    """Return each file's position in the unit square, where similar shapes lie close.

    Each also has its label and its outermost folder, by which it can be coloured.
    """
    name, catalogue, points = library.layout()
    rounded = points.round(4).tolist()
    rows = [(entry.id, *rounded[cast(int, entry.row)]) for entry in catalogue.files]
    given, steps = (
        library.review.labels(catalogue),
        [e.name.split("/")[:-1] for e in catalogue.files],
    )
    # A folder that holds everything tells nothing.
    depth = sum(1 for _ in takewhile(lambda own: len(set(own)) == 1, zip(*steps, strict=False)))
    folders = [own[depth] if len(own) > depth else None for own in steps]
    labels = [given.get(entry.id) for entry in catalogue.files]
    return JsonReply(
        {
            "layout": name,
            "points": rows,
            "labels": labels,
            "folders": folders,
            "versions": [version_of(e) for e in catalogue.files],
        }
    )


async def _preview(library: Library, key: str) -> Preview:
    """Return the preview of the shape with the id `key`, waiting for it to be drawn if need be."""
    entry = library.catalogue[key]
    started = await run_in_threadpool(library.previews.get, entry, library.spec(entry))
    return await asyncio.wrap_future(started)


async def _in_worker(library: Library, function: Callable[..., Any], *keys: str) -> Any:
    """Call `function` in a worker on the shapes with the ids `keys`, and return its result."""
    specs = (library.spec(library.catalogue[key]) for key in keys)
    return await asyncio.wrap_future(library.workers.submit(function, *specs))


async def _search(
    library: Library,
    choices: SearchChoices,
    upload: Path | None,
    count: int,
    among: set[str] | None = None,
) -> JsonReply:
    """Run a search in the search worker, and return the results that are still in the catalogue.

    If ids are given as `among`, only those shapes are returned.
    """
    asked = count if among is None else max(len(library.catalogue.entries), 1)
    started = await run_in_threadpool(library.search, choices, upload, asked)
    answer, catalogue, shown = await asyncio.wrap_future(started), library.catalogue, list[Any]()
    for path, part, distance in answer.results:
        key = shape_id(Path(os.path.relpath(path, catalogue.root)).as_posix(), part)
        if key in (catalogue.entries if among is None else among) and len(shown) < count:
            shown.append(shape_json(library, catalogue[key], distance=distance))
    kind = "words" if upload is None else "picture" if is_picture(upload) else "shape"
    about = {"by": "looks", "query": kind, "fits": answer.fits, "notes": answer.notes}
    return JsonReply({"shapes": shown} | about)
