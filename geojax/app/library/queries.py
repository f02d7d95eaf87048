"""Searches by words and by uploaded files. One worker answers them, and keeps its networks loaded.

That worker has a private cache, which is deleted after each upload so that nothing computed from an
upload is kept.
"""

import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import ShapeError
from geojax._base.files import cache_folder
from geojax.pretrained.pictures import PictureKind
from geojax.retrieval.aspects import Aspect
from geojax.retrieval.index import Index
from geojax.retrieval.storage import open_index


class IndexHandle(NamedTuple):
    """What the search worker needs to open an index.

    Attributes:
        folder: The index's folder.
        manifest: The bytes of its manifest, by which the worker notices that it has changed.
        method: The user's own method, if the index needs it.
        cache: The user's cache folder, which is only read.
    """

    folder: Path
    manifest: bytes
    method: object
    cache: Path


class SearchChoices(NamedTuple):
    """The arguments `text`, `by` and `picture` of a search, as in `Index.search`."""

    text: str | None
    by: Aspect | None = None
    picture: PictureKind | None = None


class SearchAnswer(NamedTuple):
    """The outcome of one search.

    Attributes:
        results: The path, the part and the distance of each shape that was found, the best first.
        fits: Whether any of them fits the query well.
        notes: What the upload was taken for, such as a photo or a sketch.
    """

    results: list[tuple[str, str | None, float]]
    fits: bool
    notes: tuple[str, ...]


def run_search(
    index: IndexHandle, choices: SearchChoices, upload: Path | None, k: int
) -> SearchAnswer:
    """Return the `k` best shapes of an `index` for the words of `choices`, an `upload`, or both."""
    from geojax.pretrained.references import REFERENCES  # only the worker needs the encoders

    with suppress(OSError):  # these embeddings are slow to compute, so borrow the user's
        shutil.copytree(index.cache / REFERENCES, cache_folder() / REFERENCES, dirs_exist_ok=True)
    try:
        found = _open(index).search(upload, k, jobs=1, **choices._asdict())
    finally:
        if upload:
            shutil.rmtree(cache_folder(), ignore_errors=True)
    if not found.rankings:
        raise ShapeError(f"{Path(found.failures[0].path).name}: {found.failures[0].cause}")
    ranking = found[0]
    results = list(zip(ranking.paths, ranking.parts, ranking.distances, strict=True))
    notes = (note.replace(str(upload), upload.name) for note in found.notes) if upload else ()
    return SearchAnswer(results, ranking.fits, tuple(n for n in notes if n.startswith("took")))


@lru_cache(maxsize=1)
def _open(index: IndexHandle) -> Index:
    """Open an `index`, or return it from memory if it is the same as for the last search."""
    return open_index(index.folder, index.method)
