"""What the routes share: the library, JSON that holds any name, and a shape as JSON."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.responses import JSONResponse

from geojax.app.library.catalogue import Entry
from geojax.app.library.library import Library


async def _library(request: Request) -> Library:
    return request.app.state.library


OpenLibrary = Annotated[Library, Depends(_library)]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=0, le=1000)]


class Json(JSONResponse):
    """In ASCII, since a file's name need not be valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def shape_json(library: Library, entry: Entry, **more: Any) -> Mapping[str, Any]:
    """An `entry` with its extent, which is None until it has been drawn, and with `more`."""
    extent = library.previews.extents.get(entry.id)
    return {"id": entry.id, "name": entry.name, "part": entry.part, "extent": extent, **more}
