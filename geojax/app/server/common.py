"""What the routes share: access to the library, types of parameters, and JSON responses."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import Depends, Query, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from geojax.app.library.catalogue import CatalogueEntry
from geojax.app.library.label_rows import Label
from geojax.app.library.library import Library

Item = TypeVar("Item")


async def _library(request: Request) -> Library:
    """Return the library that the application of a `request` serves."""
    return request.app.state.library


# The types of the routes' parameters: the library, and the start and the length of a page.
OpenLibrary = Annotated[Library, Depends(_library)]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=0, le=1000)]


class JsonReply(JSONResponse):
    """A JSON response that is escaped to ASCII, since a file's name need not be valid Unicode."""

    def render(self, content: Any) -> bytes:
        """Encode the `content` as compact JSON."""
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def shape_json(library: Library, entry: CatalogueEntry, **more: Any) -> Mapping[str, Any]:
    """Return an `entry` as JSON, with `more` fields. Its extent is None until it has been drawn."""
    extent = library.previews.extents.get(entry.id)
    names = {"id": entry.id, "name": entry.name, "part": entry.part}
    return {**names, "version": version_of(entry), "extent": extent, **more}


def label_json(label: Label | None) -> dict[str, str | None]:
    """Return the fields `label` and `source` of a shape."""
    return {"label": label.text if label else None, "source": label.source if label else None}


def attachment(name: str) -> dict[str, str]:
    """Return the header that has a browser save a response under a file `name`."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, errors='replace')}"}


def version_of(entry: CatalogueEntry) -> str:
    """Return a short text that changes with the content of an `entry`, and outlasts a rename."""
    return entry.content[:16]


class PageRequest(BaseModel):
    """Which items of a list to give, for a list that shrinks and changes order as it is worked on.

    Attributes:
        only: If given, the keys of a page that was shown before. Just those are given again.
        skip: The keys of the items that earlier pages showed.
        first: The keys of items to put before all others.
    """

    only: list[str] | None = None
    skip: set[str] = set()
    first: list[str] = []

    def choose(
        self,
        listed: Sequence[Item],
        others: Iterable[Item],
        keys_of: Callable[[Item], tuple[str, ...]],
        size: int,
    ) -> tuple[list[Item], int]:
        """Return a page of at most `size` items, and how many of the `listed` ones come after it.

        `only` and `first` may also name `others`, which have left the list.
        """
        wanted = {key: n for n, key in enumerate(self.first if self.only is None else self.only)}
        taken, named = self.skip | wanted.keys(), dict[int, Item]()
        rest = [item for item in listed if taken.isdisjoint(keys_of(item))]
        for item in chain(listed, others) if wanted else ():
            if not wanted.keys().isdisjoint(keys := keys_of(item)):
                named.setdefault(min(wanted[key] for key in keys if key in wanted), item)
        page = [named[position] for position in sorted(named)]
        room = 0 if self.only and page else max(size - len(page), 0)
        return page + rest[:room], len(rest[room:])
