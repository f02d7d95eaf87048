"""The FastAPI application for one library: its routes, its static pages and its error handling."""

import mimetypes
from concurrent.futures import BrokenExecutor

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from geojax._base.errors import GeojaxError, StorageError, UsageError
from geojax._base.processes.background import failure_message
from geojax.app.library.catalogue import NotFoundError
from geojax.app.library.database import ConflictError
from geojax.app.library.library import BusyError, Library
from geojax.app.server import browsing, labelling, reviewing
from geojax.app.server.common import JsonReply

# The HTTP status for each kind of error. The first that fits is taken, or else 500.
_STATUSES = {
    UsageError: 400,
    NotFoundError: 404,
    ConflictError: 409,
    StorageError: 500,
    GeojaxError: 422,
}


def make_app(library: Library) -> FastAPI:
    """Return the application for a `library`. Wrap it in an `AccessGuard` before serving it."""
    # FastAPI's own pages of documentation would load scripts from the internet.
    app = FastAPI(title="geojax", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.state.library = library
    for routes in (browsing, labelling, reviewing):
        app.include_router(routes.router, prefix="/api")
    expected = GeojaxError, OSError, BrokenExecutor, RequestValidationError, HTTPException
    for kind in (*expected, Exception):  # Starlette raises an unexpected error again afterwards
        app.add_exception_handler(kind, _error_response)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have another in its registry
    app.mount("/shared", StaticFiles(packages=[("geojax.api.report", "templates")]))
    app.mount("/", StaticFiles(packages=[("geojax.app.server", "static")], html=True))
    return app


async def _error_response(request: Request, error: Exception) -> JsonReply:
    """Return the JSON response for an `error`. Unfinished work gives status 202, to ask again."""
    match error:
        case BusyError():
            return JsonReply({"busy": str(error)}, 202)
        case HTTPException():
            return JsonReply({"error": error.detail}, error.status_code)
        case RequestValidationError():
            first = error.errors()[0]
            return JsonReply({"error": f"{first['loc'][-1]}: {first['msg']}"}, 400)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    return JsonReply({"error": failure_message(error)}, status)
