"""Filtering a library's files by folder, name, format, size, label and region of the map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from geojax._base.errors import UsageError
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.database import ConflictError
from geojax.app.library.library import Library
from geojax.pretrained.words import NameSearch


@dataclass(frozen=True)
class GalleryFilter:
    """The filters of the gallery. An empty one lets all files through.

    Attributes:
        folder: A folder, with all that is under it.
        name: Words that must all be in a file's path, in any case.
        format: An extension.
        label: A label.
        smallest: The minimum length of the longest side, in millimetres.
        largest: Its maximum. A file that is not yet measured fails either limit.
        region: A rectangle on the map, as `left,top,right,bottom`.
        layout: The name of the map that the region was drawn on, which must be the current one.
        order: By `name`, or by size with the `small` or the `large` first.
    """

    folder: str = ""
    name: str = ""
    format: str = ""
    label: str = ""
    smallest: float | None = None
    largest: float | None = None
    region: str = ""
    layout: str = ""
    order: Literal["name", "small", "large"] = "name"

    def apply(self, library: Library) -> list[CatalogueEntry]:
        """Return the files of a `library` that pass the filters, in the chosen order."""
        files, extents = library.catalogue.files, library.previews.extents

        def size(entry: CatalogueEntry) -> float:
            return max(extents.get(entry.id) or [np.nan])

        if self.folder:
            files = [entry for entry in files if entry.name.startswith(f"{self.folder}/")]
        for word in self.name.casefold().split():
            files = [entry for entry in files if word in entry.name.casefold()]
        if self.format:
            files = [entry for entry in files if entry.format == self.format]
        if self.label:
            labels = library.review.labels(library.catalogue)
            files = [entry for entry in files if labels.get(entry.id) == self.label]
        if self.smallest is not None or self.largest is not None:
            low, high = self.smallest or 0, np.inf if self.largest is None else self.largest
            files = [entry for entry in files if low <= size(entry) <= high]
        if self.region:
            (low, high), (name, mapped, points) = _parse_region(self.region), library.layout()
            if self.layout not in ("", name):
                raise ConflictError("the map has been laid out anew: select the region again")
            inside = np.all((low <= points) & (points <= high), axis=1)
            chosen = {entry.id for entry in mapped.files if inside[entry.row]}
            files = [entry for entry in files if entry.id in chosen]
        if self.order == "name":
            return files
        sizes = np.array([size(entry) for entry in files]) * (1 if self.order == "small" else -1)
        return [files[index] for index in np.argsort(sizes, kind="stable")]


def subfolders(entries: Sequence[CatalogueEntry], folder: str) -> list[tuple[str, int]]:
    """Return the immediate subfolders of a `folder`, each with its number of the `entries`."""
    start = len(folder) + bool(folder)
    steps = (entry.name[start:].partition("/") for entry in entries)
    return list(Counter(first for first, slash, _ in steps if slash).items())


def search_names(catalogue: Catalogue, text: str) -> list[CatalogueEntry]:
    """Return the shapes whose names contain words of a `text`, the best match first."""
    entries, typed = list(catalogue.entries.values()), text.strip().casefold()
    scores = _name_search(catalogue).shares(text)
    scores += [typed in (entry.part or entry.name).casefold() for entry in entries]
    return [entries[index] for index in np.argsort(-scores, kind="stable") if scores[index]]


@lru_cache(maxsize=1)
def _name_search(catalogue: Catalogue) -> NameSearch:
    """Return the search structure over a `catalogue`'s names, which is built once."""
    entries = catalogue.entries.values()
    return NameSearch([entry.name for entry in entries], [entry.part for entry in entries])


def _parse_region(region: str) -> np.ndarray:
    """Parse `left,top,right,bottom` into an array of two corners."""
    try:
        return np.array(region.split(","), float).reshape(2, 2)
    except ValueError:
        raise UsageError("a region is four numbers: left,top,right,bottom") from None
