"""The dashboard's routes. The page's files hold no data and are open; every figure and action needs the key.

The key travels in a header and not in a cookie, because a browser would send a cookie to every port of this host.
"""

import mimetypes
import os
import re
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from ctxtoll.web.access import is_same, read_key, redeem
from ctxtoll.web.pool import Pool
from ctxtoll.web.source import ACTIONS, Job, Source

# Any other name could be a web site's, pointed at this machine. Any port will do, for the sake of SSH tunnels.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ASK_AGAIN = "Run `ctxtoll serve --open`, or open the whole address that `ctxtoll serve` prints."


class Dashboard:
    def __init__(self, source: Source, port: int) -> None:
        self.last_asked = time.monotonic()
        self._source, self._port, self._key, self._pool = source, port, read_key(port), Pool()
        for suffix, media_type in (".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml"):
            mimetypes.add_type(media_type, suffix)  # The Windows registry often has these wrong.
        page = StaticFiles(directory=os.path.join(os.path.dirname(__file__), "page"), html=True)
        self._router = Router(
            [
                Route("/api/key", self._give_key, methods=["POST"]),
                Route("/api/{name}", self._answer, methods=["GET", "POST"]),
                Mount("/", page),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Request(scope).headers
        host = headers.get("host", "")
        is_known = self._source.is_public or _LOOPBACK.fullmatch(host)
        is_own = is_known and headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        app = self._router if is_own else _refusal(403, "The dashboard answers only its own page.", _ASK_AGAIN)
        await app(scope, receive, send_with_headers)

    async def _give_key(self, request: Request) -> Response:
        if redeem(self._port, _bearer(request)):
            return JSONResponse({"key": self._key})
        return _refusal(401, "This address was good for one visit.", _ASK_AGAIN)

    async def _answer(self, request: Request) -> Response:
        name = request.path_params["name"]
        if not is_same(_bearer(request), self._key):
            return _refusal(401, "This page needs the server's key, which is new each time it starts.", _ASK_AGAIN)
        if not self._source.offers(name):
            return _refusal(404, "This server has no such report.", "Reload the page.")
        if (name in ACTIONS) != (request.method == "POST"):
            return _refusal(405, "An action takes a POST, and a report a GET.", "")
        self.last_asked = time.monotonic()
        job = Job(self._source, name, dict(request.query_params))
        status, body = await self._pool.run(job, request.is_disconnected)
        is_csv = status == 200 and name.endswith(".csv")
        return Response(body, status, media_type="text/csv" if is_csv else "application/json")


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _refusal(status: int, message: str, hint: str) -> Response:
    return JSONResponse({"message": message, "hint": hint}, status)
