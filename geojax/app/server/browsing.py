"""The routes for looking: the gallery, one shape, searches and the map."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Annotated, Any, cast

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from geojax._base.errors import ShapeError, UsageError
from geojax.app.library import drawing
from geojax.app.library.catalogue import shape_id
from geojax.app.library.drawing import Preview
from geojax.app.library.library import Library
from geojax.app.library.selection import Selection, by_name, subfolders
from geojax.app.server.common import Json, Limit, Offset, OpenLibrary, shape_json
from geojax.app.server.guards import MAX_UPLOAD
from geojax.copies.results import file_cells
from geojax.mesh.io.formats import is_shape_file
from geojax.pretrained.pictures import is_picture
from geojax.pretrained.words import check_words

router = APIRouter()

Count = Annotated[int, Query(ge=1, le=200)]


@router.get("/status")
def status(library: OpenLibrary) -> Json:
    """What the library holds, and how far the work on it is."""
    library.refresh()
    catalogue = library.catalogue
    jobs = {name: library.progress(name) for name in ("index", "duplicates", "map")}
    return Json({
        "root": str(catalogue.root),
        "shapes": len(catalogue.files),
        "formats": catalogue.formats,
        "indexed": catalogue.index is not None,
        "words": bool(catalogue.index and catalogue.index.scope.text),
        "updates": library.data is not None,
        "jobs": {name: progress._asdict() for name, progress in jobs.items() if progress},
        "undrawn": library.previews.waiting,
        "failures": library.failures,
        "max_upload": MAX_UPLOAD,
    })  # fmt: skip


@router.post("/update")
def update(library: OpenLibrary) -> Json:
    """Start to take in what has changed in a plain folder."""
    library.update()
    return Json({})


@router.get("/shapes")
def shapes(
    library: OpenLibrary,
    selection: Annotated[Selection, Depends()],
    offset: Offset = 0,
    limit: Limit = 100,
) -> Json:
    """The files that pass the filters, and the folders that they lie in."""
    chosen = selection.of(library)
    labels = library.review.labels(library.catalogue)
    shown = [shape_json(library, e, label=labels.get(e.id)) for e in chosen[offset:][:limit]]
    return Json(
        {"total": len(chosen), "folders": subfolders(chosen, selection.folder), "shapes": shown}
    )


@router.get("/shapes/{key}")
def shape(library: OpenLibrary, key: str) -> Json:
    """One shape, with its file, its label and its parts."""
    entry = (catalogue := library.catalogue)[key]
    family = [catalogue[shape_id(entry.name)], *catalogue.parts_of(entry)]
    return Json(shape_json(
        library,
        entry,
        path=str(catalogue.path(entry)),
        file=file_cells(str(catalogue.path(entry))),
        label=library.review.labels(catalogue).get(key),
        parts=[shape_json(library, other) for other in family if other != entry],
    ))  # fmt: skip


@router.get("/shapes/{key}/preview")
async def preview(library: OpenLibrary, key: str) -> Json:
    """Its extent in millimetres, once its picture is drawn; or why it has none."""
    _, extent, error, _ = await _preview(library, key)
    return Json({"extent": extent, "cause": error})


@router.get("/shapes/{key}/picture", response_class=Response)
async def picture(library: OpenLibrary, key: str) -> Response:
    """Its thumbnail, as WebP."""
    image, _, error, _ = await _preview(library, key)
    if image is None:
        raise ShapeError(error)
    return Response(image, media_type="image/webp")


@router.get("/shapes/{key}/surface", response_class=Response)
async def surface(library: OpenLibrary, key: str) -> Response:
    """Its triangles, for drawing."""
    content = await _in_worker(library, drawing.surface, key)
    return Response(content, media_type="application/octet-stream")


@router.get("/shapes/{key}/facts")
async def facts(library: OpenLibrary, key: str) -> Json:
    """Its dimensions and its repairs."""
    return Json(await _in_worker(library, drawing.facts, key))


@router.get("/shapes/{key}/similar")
def similar(
    library: OpenLibrary, key: str, k: Count = 24, size_within: float | None = None
) -> Json:
    """The nearest shapes to it."""
    catalogue, _ = library.indexed()
    found = catalogue.neighbours(catalogue[key], k, size_within)
    return Json({"shapes": [shape_json(library, entry, distance=d) for entry, d in found]})


@router.get("/shapes/{key}/difference/{other}")
async def difference(library: OpenLibrary, key: str, other: str) -> Json:
    """What the other shape adds and removes, in words and in pictures."""
    names = [shape_json(library, library.catalogue[each]) for each in (key, other)]
    return Json(await _in_worker(library, drawing.difference, key, other) | {"shapes": names})


@router.get("/search")
async def search_words(library: OpenLibrary, text: str, k: Count = 48) -> Json:
    """The best shapes for some words. Unless the index was made for words, only names count."""
    check_words(text)
    if (index := library.catalogue.index) and index.scope.text:
        return await _search(library, text, None, k)
    found = await run_in_threadpool(by_name, library.catalogue, text)
    shown = [shape_json(library, entry) for entry in found[:k]]
    return Json({"shapes": shown, "by": "names", "fits": bool(found), "notes": []})


@router.post("/search")
async def search_file(
    library: OpenLibrary, request: Request, name: str, text: str | None = None, k: Count = 48
) -> Json:
    """The best shapes for the mesh or picture that is the body. Its `name` tells the format."""
    _, index = await run_in_threadpool(library.indexed)
    plain = "".join(c if c.isalnum() or c in "._- " else "_" for c in PurePath(name).name)[-60:]
    if not (is_picture(plain) or is_shape_file(PurePath(plain))):
        raise UsageError(f"{name}: is neither a shape nor a picture, by its extension")
    if is_picture(plain) and library.data and not (index.scope.text or index.scope.scans):
        raise UsageError("to search by pictures, start `geojax serve` with --text")
    library.uploads.mkdir(0o700, parents=True, exist_ok=True)  # the cache may have been emptied
    with tempfile.TemporaryDirectory(dir=library.uploads) as folder:
        with (upload := Path(folder, plain)).open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await _search(library, text, upload, k)


@router.get("/map")
def shape_map(library: OpenLibrary) -> Json:
    """Each file's id with its place in the unit square. Near ones are alike."""
    name, catalogue, points = library.layout()
    places = points.round(4).tolist()
    return Json(
        {"layout": name, "points": [(e.id, *places[cast(int, e.row)]) for e in catalogue.files]}
    )


async def _preview(library: Library, key: str) -> Preview:
    entry = library.catalogue[key]
    started = await run_in_threadpool(library.previews.get, entry, library.subject(entry))
    return await asyncio.wrap_future(started)


async def _in_worker(library: Library, function: Callable[..., Any], *keys: str) -> Any:
    subjects = (library.subject(library.catalogue[key]) for key in keys)
    return await asyncio.wrap_future(library.workers.submit(function, *subjects))


async def _search(library: Library, text: str | None, upload: Path | None, count: int) -> Json:
    started = await run_in_threadpool(library.search, text, upload, count)
    answer, catalogue, shown = await asyncio.wrap_future(started), library.catalogue, []
    for path, part, distance in answer.results:
        key = shape_id(Path(os.path.relpath(path, catalogue.root)).as_posix(), part)
        if key in catalogue.entries:
            shown.append(shape_json(library, catalogue[key], distance=distance))
    return Json({"shapes": shown, "by": "looks", "fits": answer.fits, "notes": answer.notes})
