"""Access control. A request must name this server, come from its own pages, and hold its token."""

import ipaddress
import socket
from dataclasses import dataclass
from secrets import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The most bytes in an uploaded query.
MAX_UPLOAD = 256 * 2**20
# The most bytes in the body of any other request.
MAX_JSON = 8 * 2**20
# The only route that takes uploads.
UPLOAD_PATH = "/api/search"

# The headers of every response. They keep pages from loading, or being loaded by, other sites.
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
    """Return whether `host` is a loopback name or address, which only this machine can reach."""
    return host == "localhost" or (_is_ip_address(host) and ipaddress.ip_address(host).is_loopback)


@dataclass(frozen=True)
class AccessGuard:
    """ASGI middleware that guards an `app` which listens at a `host`, and adds security headers.

    The `token` is needed on loopback too, since every user of the machine can reach that.
    """

    app: ASGIApp
    host: str
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._intercept(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return a refusal or a redirection for a `request`, or None if it may go on to the app."""
        headers, path, method = request.headers, request.scope["path"], request.scope["method"]
        if not self._is_own_host(headers.get("host", "")):
            return _refusal(403, "this server does not go by that name")
        # A link from anywhere may open the app, which shows that site nothing.
        is_visit = (method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        origin = headers.get("origin", f"//{headers['host']}").partition("//")[2]
        if (is_foreign and not is_visit) or origin != headers["host"]:
            return _refusal(403, "requests from other sites are refused")
        if answer := self._check_token(request):
            return answer
        limit = MAX_UPLOAD if path == UPLOAD_PATH else MAX_JSON
        if "transfer-encoding" in headers:
            return _refusal(411, "a request must state its length")
        if int(headers.get("content-length", 0)) > limit:
            return _refusal(413, f"that is past the limit of {limit // 2**20} MiB")
        return None

    def _is_own_host(self, header: str) -> bool:
        """Return whether a Host `header` names this server, which prevents DNS rebinding.

        Another site can point its own name at this machine, so unknown names are refused. It cannot
        do that with an IP address.
        """
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or is_loopback(self.host):
            return is_loopback(name)
        machine = socket.gethostname().lower()
        return _is_ip_address(name) or name in (self.host.lower(), machine, f"{machine}.local")

    def _check_token(self, request: HTTPConnection) -> Response | None:
        """Return None if a `request` has the token in a header or a cookie, or else a refusal.

        A visit with the token in its URL is redirected to the start page, and given the cookie.
        """

        def is_right(given: str | None) -> bool:
            return compare_digest((given or "").encode(errors="replace"), self.token.encode())

        cookie = f"geojax-{request.scope['server'][1]}"  # cookies do not tell ports apart
        if request.scope["path"] == "/" and is_right(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_right(bearer) or is_right(request.cookies.get(cookie)):
            return None
        return _refusal(401, "this needs the token: open the address that `geojax serve` printed")


def _is_ip_address(host: str) -> bool:
    """Return whether `host` is an IP address, and not a name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _refusal(status: int, cause: str) -> Response:
    """Return a JSON error response with this `status` and `cause`."""
    return JSONResponse({"error": cause}, status)
