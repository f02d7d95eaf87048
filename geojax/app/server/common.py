"""What the routes share: access to the library, types of parameters, and JSON responses."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.responses import JSONResponse

from geojax.app.library.catalogue import CatalogueEntry
from geojax.app.library.library import Library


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
    return {"id": entry.id, "name": entry.name, "part": entry.part, "extent": extent, **more}
