"""The web application of one library: its routes, its pages, and its errors as JSON."""

import mimetypes
from concurrent.futures import BrokenExecutor
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import geojax.api.report
from geojax._base.errors import GeojaxError, StorageError, UsageError, one_line
from geojax.app.library.catalogue import NotFoundError
from geojax.app.library.library import BusyError, Library
from geojax.app.library.processes import DIED, unexpected
from geojax.app.library.review import ConflictError
from geojax.app.server import browsing, reviewing
from geojax.app.server.common import Json

_STATUSES = {
    UsageError: 400,
    NotFoundError: 404,
    ConflictError: 409,
    StorageError: 500,
    GeojaxError: 422,
    OSError: 500,
}


def make_app(library: Library) -> FastAPI:
    """The application, which has yet to be put behind a `Guard`."""
    # FastAPI's own pages of documentation would load scripts from the internet.
    app = FastAPI(title="geojax", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.state.library = library
    for routes in (browsing, reviewing):
        app.include_router(routes.router, prefix="/api")
    expected = GeojaxError, OSError, BrokenExecutor, RequestValidationError, HTTPException
    for kind in (*expected, Exception):  # after the last, Starlette raises the error again
        app.add_exception_handler(kind, _as_json)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have another in its registry
    app.mount(
        "/shared", StaticFiles(directory=Path(geojax.api.report.__file__).with_name("templates"))
    )
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


async def _as_json(request: Request, error: Exception) -> Json:
    match error:
        case BusyError():
            return Json({"busy": str(error)}, 202)
        case BrokenExecutor():
            return Json({"error": DIED}, 500)
        case HTTPException():
            return Json({"error": error.detail}, error.status_code)
        case RequestValidationError():
            first = error.errors()[0]
            return Json({"error": f"{first['loc'][-1]}: {first['msg']}"}, 400)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None)
    return Json({"error": one_line(error) if status else unexpected(error)}, status or 500)
