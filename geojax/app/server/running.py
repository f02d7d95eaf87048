"""The public function `serve`, which opens a library in the browser."""

import html
import os
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from geojax._base.errors import UsageError, one_line
from geojax._base.files import PathLike
from geojax._base.markup import printable
from geojax._base.optional import require
from geojax._base.processes.workers import Jobs
from geojax.app.library.library import Library
from geojax.app.library.updates import IndexOptions
from geojax.data.exclusions import Exclusions, Patterns
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, make_method

# The port that is tried first if none is given.
DEFAULT_PORT = 8642


def serve(
    path: PathLike,
    method: MethodLike = None,
    *,
    out: PathLike | None = None,
    exclude: Patterns = None,
    text: bool = False,
    units: Unit | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    token: str | None = None,
    browser: bool = True,
    jobs: Jobs = None,
) -> None:
    """Run the web app until it is interrupted. Its address is printed once it answers.

    Args:
        path: An index, or a folder of shapes, which is then indexed while the app is in use.
        method: For a folder, the method to index it with, as in `index`. For an index that was
            made with your own method, that method.
        out: Where a folder's index is kept, with its labels and decisions. By default that is in
            the user's data folder.
        exclude: Patterns of a folder's files to leave out, as in `.gitignore`.
        text: Index a folder for words and pictures too. The first use downloads 813 MB.
        units: The unit of a folder's shapes that declare none. By default it is millimetres.
        host: The address to listen at. By default only this machine can reach it.
        port: The port to listen at. By default it is 8642, or any free one if that is taken.
            0 chooses any free one.
        token: The secret that visitors need. It is part of the printed address. By default it is
            `GEOJAX_TOKEN`, or else a new random one.
        browser: Whether to open the address in a browser.
        jobs: The number of worker processes for indexing, or the address of a Dask scheduler.

    Example:
        >>> import geojax
        >>> geojax.serve(geojax.write_creatures("shapes"))  # doctest: +SKIP
    """
    uvicorn, *_ = map(require, ("uvicorn", "fastapi", "cv2"))
    # These modules import FastAPI and Starlette, which `import geojax` must not need.
    from geojax.app.server.app import make_app
    from geojax.app.server.guards import AccessGuard

    make_method(method)  # report a wrong name here, and not later in the browser
    token = token or os.environ.get("GEOJAX_TOKEN") or secrets.token_urlsafe(24)
    options = IndexOptions(method, Exclusions.of(Path(path), exclude).patterns, text, units, jobs)
    with (
        _listen(host, port) as listener,
        closing(Library(Path(path), None if out is None else Path(out), options)) as library,
        tempfile.TemporaryDirectory() as private,
    ):
        app = AccessGuard(make_app(library), host, token)
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        # The socket is already listening, so an early request waits and is not refused.
        address = _address(host, listener.getsockname()[1], token)
        print(address, flush=True)
        note = f"note: the index, labels and decisions are in {library.folder}; Ctrl-C stops"
        print(printable(note, sys.stderr.encoding), file=sys.stderr, flush=True)
        if browser:
            _open_in_browser(address, Path(private))
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _open_in_browser(address: str, private: Path) -> None:
    """Open an `address` in the browser, through a redirecting page in a `private` folder.

    Other users can read the browser's command line, so the token must not appear in it.
    """
    page, target = private / "geojax.html", html.escape(address)
    page.write_text(
        f'<meta http-equiv="refresh" content="0;url={target}"><a href="{target}">geojax</a>'
    )
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()


def _listen(host: str, port: int | None) -> socket.socket:
    """Return a listening socket. Without a `port`, try the default one and then any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, DEFAULT_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen at {host}, port {port or 0}: {one_line(error)}") from error


def _address(host: str, port: int, token: str) -> str:
    """Return the URL at which a browser reaches the server, with the `token` in it."""
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    name = f"[{name}]" if ":" in name else name
    return f"http://{name}:{port}/?token={quote(token, safe='')}"
