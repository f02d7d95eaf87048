"""Searches by words and by uploaded files, which one worker answers with its networks loaded.

Its cache is a folder of its own, which is emptied after each upload: nothing of one is kept.
"""

import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import ShapeError
from geojax._base.files import cache_folder
from geojax.data.extraction.cache import DESCRIPTORS
from geojax.retrieval.index import Index
from geojax.retrieval.storage import open_index


class Source(NamedTuple):
    """An index's `folder`, its `stamp`, its own `method` if any, and the user's real `cache`."""

    folder: Path
    stamp: bytes
    method: object
    cache: Path


class Answer(NamedTuple):
    """The path, the part and the distance of each of the `results`, and whether any `fits`."""

    results: list[tuple[str, str | None, float]]
    fits: bool
    notes: tuple[str, ...]


def answer(source: Source, words: str | None, upload: Path | None, count: int) -> Answer:
    """The `count` best shapes of an index for some `words`, an `upload`, or both."""
    try:
        found = _opened(source).search(upload, count, text=words, jobs=1)
    finally:
        if upload:
            shutil.rmtree(cache_folder() / DESCRIPTORS, ignore_errors=True)
    if not found.rankings:
        raise ShapeError(f"{Path(found.failures[0].path).name}: {found.failures[0].cause}")
    ranking = found[0]
    results = list(zip(ranking.paths, ranking.parts, ranking.distances, strict=True))
    notes = (note.replace(str(upload), upload.name) for note in found.notes) if upload else ()
    return Answer(results, ranking.fits, tuple(note for note in notes if note.startswith("took")))


@lru_cache(maxsize=1)
def _opened(source: Source) -> Index:
    from geojax.pretrained.references import REFERENCES  # only the worker needs the encoders

    with suppress(OSError):  # the rows for the names of things are slow to make
        shutil.copytree(source.cache / REFERENCES, cache_folder() / REFERENCES, dirs_exist_ok=True)
    return open_index(source.folder, source.method)
