"""The operator's page on the loopback port. Its routes are private to the files in `static`."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Scope

from tieline.doors import messages, web
from tieline.doors.access import COOKIE_LIFE
from tieline.doors.api import Api
from tieline.doors.node import Node
from tieline.doors.page.acts import ACTS, Acts
from tieline.doors.page.requests import Requests, checked
from tieline.doors.page.uploads import Uploads
from tieline.errors import NotFound
from tieline.rules import names
from tieline.services.operator.markup.renderer import Renderer

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Served as one, in this order, as each request costs an opening page several milliseconds.
_STYLES = "base layout sheet letter prose writer board flow detail waiting map panels touch"
_HEADERS = {
    # With trusted types required and none allowed, no script can turn a string into markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def routes(node: Node, api: Api) -> list[BaseRoute]:
    page = _Page(node, api)
    return [
        Route("/", partial(_guarded, node, page.shell)),
        Route("/open", partial(_guarded, node, page.open)),
        Route("/static/{name}", partial(_guarded, node, page.static)),
        Route("/page/{name}", partial(_guarded, node, page.ask), methods=["POST"]),
        _ForBrowsers("/{address:path}", partial(_guarded, node, page.lost)),
    ]


class _ForBrowsers(Route):
    """A program that asks for a wrong address is still told so in JSON."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if web.wants_a_page(scope) else (Match.NONE, {})


async def _guarded(node: Node, serve: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
    try:
        response = await serve(request)
    except Exception as error:
        response = web.refuse(node, error)
    response.headers.update(_HEADERS)
    return response


class _Page:
    def __init__(self, node: Node, api: Api) -> None:
        self.access, self._contents = node.access, node.core.overview.contents
        self._requests, self._acts = Requests(node, api), Acts(node, api)
        self._uploads, self._renderer = Uploads(node.home), Renderer()
        # Read now, so that an upgrade on disk never pairs new scripts with this node.
        self._files = {path.name: path.read_bytes() for path in _STATIC.iterdir() if path.suffix in _TYPES}
        self._files["page.css"] = b"".join(self._files[f"{name}.css"] for name in _STYLES.split())

    async def shell(self, request: Request) -> Response:
        """The files hold no data. Without a cookie they show how to sign in."""
        return self._file("index.html", 200 if self.access.has_cookie(request) else 401)

    async def open(self, request: Request) -> Response:
        key = request.query_params.get("key", "") if request.method == "GET" else ""
        entry = request.query_params.get("entry", "")
        view = f"entry={entry}" if names.is_entry_id(entry) else ""
        if not (granted := self.access.redeem(key)):
            if self.access.has_cookie(request):
                return RedirectResponse(f"/#{view}".rstrip("#"), 303)
            return await self.shell(request)
        response = RedirectResponse(f"/#{view}{view and '&'}proof={granted[1]}", 303)
        is_proxied = request.headers.get("x-forwarded-proto") == "https" or request.url.hostname not in (
            "127.0.0.1",
            "localhost",
        )
        response.set_cookie(
            self.access.cookie, granted[0], COOKIE_LIFE, httponly=True, samesite="strict", secure=is_proxied
        )
        return response

    async def lost(self, request: Request) -> Response:
        return self._file("lost.html", 404)

    async def static(self, request: Request) -> Response:
        if request.path_params["name"] not in self._files and web.wants_a_page(request.scope):
            return await self.lost(request)
        return self._file(request.path_params["name"], 200)

    async def ask(self, request: Request) -> Response:
        self.access.check(request)
        name = request.path_params["name"]
        if name in ACTS and request.headers.get("content-type", "").startswith("multipart/"):
            async with self._uploads.taken(request) as (fields, files):
                return JSONResponse(await self._acts.do(name, fields, files))
        fields = messages.parse_object(await web.body(request))
        if name in ACTS:
            return JSONResponse(await self._acts.do(name, fields))
        raws: dict[str, Callable[..., Awaitable[Response]]] = {"file": self._download, "markup": self._markup}
        if raw := raws.get(name):
            return await raw(**checked(fields, raw))
        return JSONResponse(await self._requests.answer(name, fields))

    async def _download(self, id: str = "", number: int = 0) -> Response:
        file = await self._contents.file(id, number)
        length = {"content-length": str(file.size)}
        return StreamingResponse(self._contents.data(file), 200, length, "application/octet-stream")

    async def _markup(self, text: str = "", name: str = "") -> Response:
        return Response(await self._renderer.tree(text, name), media_type="application/json")

    def _file(self, name: str, status: int) -> Response:
        if name not in self._files:
            raise NotFound("The page has no such file. Reload it.")
        return Response(self._files[name], status, media_type=_TYPES[Path(name).suffix])
