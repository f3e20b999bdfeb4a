"""Gives each request an id, a line in the log and its counts. It runs for every event, so it does little."""

import logging
import random
import re
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.http.responses import error_body, json_response
from api.telemetry.logs import request_fields, write_line
from api.telemetry.metrics import count_request
from domain.errors import INTERNAL_CODE, INTERNAL_MESSAGE

_HEADER = b"x-request-id"
_SANE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_OPENINGS = ("http.response.start", "websocket.accept", "websocket.http.response.start")
# These are polled all day, and matter only when they fail.
_ROUTINE = ("/healthz", "/readyz", "/metrics", "/graphiql")

logger = logging.getLogger("catchment")


class Telemetry:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        started, request_id, status = perf_counter(), _request_id(scope), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] in _OPENINGS:
                status = message.get("status", 101)
                message["headers"] = [*(message.get("headers") or ()), (_HEADER, request_id)]
            elif not status and message["type"] == "websocket.close":
                status = 403
            await send(message)

        fields: dict[str, object] = {"request_id": request_id.decode()}
        outside = request_fields.set(fields)
        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            # Handled here, where the log and the response can still carry the id.
            logger.exception("A request failed")
            if not status and scope["type"] == "http":
                await json_response(error_body(INTERNAL_MESSAGE, INTERNAL_CODE), 500)(scope, receive, send_with_id)
        finally:
            request_fields.reset(outside)
            _record(scope, status, perf_counter() - started, fields)


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == _HEADER and _SANE_ID.fullmatch(value):
            return bytes(value)
    return b"%032x" % random.getrandbits(128)


def _record(scope: Scope, status: int, seconds: float, fields: dict[str, object]) -> None:
    # The route and not the path, which is the caller's text and might hold anything.
    route = scope["route"].path if "route" in scope else "other"
    if scope["type"] == "http":
        count_request(route, status, seconds)
    if status >= 400:
        level, name = (logging.ERROR, "error") if status >= 500 else (logging.WARNING, "warning")
    else:
        level, name = (logging.DEBUG, "debug") if route in _ROUTINE else (logging.INFO, "info")
    if logger.isEnabledFor(level):
        method = scope.get("method", "WEBSOCKET")
        summary = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
        # This bypasses `logging`, whose records cost several times as much as the line.
        write_line(name, "request", summary | fields)
