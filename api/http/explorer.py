"""Serves GraphiQL's page and files, with the headers that confine them."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "worker-src": "'self'",
    # 'self' also covers a websocket to the same host and port.
    "connect-src": "'self'",
    # Monaco writes style elements and attributes as it draws, and takes no nonce.
    "style-src": "'self' 'unsafe-inline'",
    "font-src": "'self' data:",
    "img-src": "'self' data:",
    "base-uri": "'none'",
    "form-action": "'none'",
    "frame-ancestors": "'none'",
}
HEADERS = {
    "Content-Security-Policy": "; ".join(f"{directive} {sources}" for directive, sources in POLICY.items()),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The files keep their names from one release to the next.
    "Cache-Control": "no-cache",
}


class Explorer(StaticFiles):
    def __init__(self) -> None:
        super().__init__(packages=[("catchment_graphiql", "static")])

    async def get_response(self, path: str, scope: Scope) -> Response:
        # On every file, since a worker obeys the policy of its own script and not the page's.
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response

    async def page(self, request: Request) -> Response:
        return await self.get_response("index.html", request.scope)
