"""Who may ask: only pages of this server itself, under its own name, and with its token."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD, MAX_JSON = 256 * 2**20, 8 * 2**20  # bytes
UPLOAD_PATH = "/api/search"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a server that listens at that `host`."""
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


@dataclass(frozen=True)
class Guard:
    """Middleware around an `app` that listens at a `host`, and needs a `token`.

    Loopback needs it too, since every user of the machine can reach that.
    """

    app: ASGIApp
    host: str
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._answer(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """A refusal or a redirection, or None if the `request` may go on."""
        headers, path, method = request.headers, request.scope["path"], request.scope["method"]
        if not self._is_own(headers.get("host", "")):
            return _refusal(403, "this server does not go by that name")
        # A link from anywhere may open the app, which shows that site nothing.
        is_visit = (method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        origin = headers.get("origin", f"//{headers['host']}").partition("//")[2]
        if (is_foreign and not is_visit) or origin != headers["host"]:
            return _refusal(403, "requests from other sites are refused")
        if answer := self._check_token(request, self.token):
            return answer
        limit = MAX_UPLOAD if path == UPLOAD_PATH else MAX_JSON
        if "transfer-encoding" in headers:
            return _refusal(411, "a request must state its length")
        if int(headers.get("content-length", 0)) > limit:
            return _refusal(413, f"that is past the limit of {limit // 2**20} MiB")
        return None

    def _is_own(self, header: str) -> bool:
        """Another site can point a name of its own at this machine, but not an address."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or is_loopback(self.host):
            return is_loopback(name)
        machine = socket.gethostname().lower()
        return _is_address(name) or name in (self.host.lower(), machine, f"{machine}.local")

    def _check_token(self, request: HTTPConnection, token: str) -> Response | None:
        def is_right(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())

        cookie = f"geojax-{request.scope['server'][1]}"  # cookies do not tell ports apart
        if request.scope["path"] == "/" and is_right(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_right(bearer) or is_right(request.cookies.get(cookie)):
            return None
        return _refusal(401, "this needs the token: open the address that `geojax serve` printed")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _refusal(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status)
