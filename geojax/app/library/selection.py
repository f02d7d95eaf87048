"""Choosing among a library's files: by folder, name, format, size, label and place on the map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from geojax._base.errors import UsageError
from geojax.app.library.catalogue import Catalogue, Entry
from geojax.app.library.library import Library
from geojax.app.library.review import ConflictError
from geojax.pretrained.words import NameSearch


@dataclass(frozen=True)
class Selection:
    """The filters of the gallery. Those that are empty let all files through.

    Attributes:
        folder: A folder, with all that is under it.
        name: Words that must all be in a file's path, in any case.
        format: An extension.
        label: A label.
        smallest: The least length of the longest side, in millimetres.
        largest: Its greatest. Files that are not yet measured pass neither.
        region: A rectangle on the map, as `left,top,right,bottom`.
        layout: The name of the map that it was drawn on, which must still be the present one.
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

    def of(self, library: Library) -> list[Entry]:
        """The files of a `library` that pass, in order."""
        files, extents = library.catalogue.files, library.previews.extents

        def size(entry: Entry) -> float:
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
            (low, high), (name, mapped, points) = _corners(self.region), library.layout()
            if self.layout not in ("", name):
                raise ConflictError("the map has been laid out anew: select the region again")
            inside = np.all((low <= points) & (points <= high), axis=1)
            chosen = {entry.id for entry in mapped.files if inside[entry.row]}
            files = [entry for entry in files if entry.id in chosen]
        if self.order == "name":
            return files
        sizes = np.array([size(entry) for entry in files]) * (1 if self.order == "small" else -1)
        return [files[place] for place in np.argsort(sizes, kind="stable")]


def subfolders(entries: Sequence[Entry], folder: str) -> list[tuple[str, int]]:
    """The folders right under a `folder`, with how many of the `entries` in it each holds."""
    start = len(folder) + bool(folder)
    steps = (entry.name[start:].partition("/") for entry in entries)
    return list(Counter(first for first, slash, _ in steps if slash).items())


def by_name(catalogue: Catalogue, text: str) -> list[Entry]:
    """The shapes of a `catalogue` whose names have any of a `text`, the best first."""
    entries, typed = list(catalogue.entries.values()), text.strip().casefold()
    shares = _names(catalogue).shares(text)
    shares += [typed in (entry.part or entry.name).casefold() for entry in entries]
    return [entries[place] for place in np.argsort(-shares, kind="stable") if shares[place]]


@lru_cache(maxsize=1)
def _names(catalogue: Catalogue) -> NameSearch:
    entries = catalogue.entries.values()
    return NameSearch([entry.name for entry in entries], [entry.part for entry in entries])


def _corners(region: str) -> np.ndarray:
    try:
        return np.array(region.split(","), float).reshape(2, 2)
    except ValueError:
        raise UsageError("a region is four numbers: left,top,right,bottom") from None
