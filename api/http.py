"""What the endpoints share: reading a body within a limit, and answering with JSON."""

import gzip
import io
import zlib

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from api.telemetry.logs import loggable, note
from domain.errors import (
    ForbiddenError,
    InvalidInputError,
    RefusalError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from domain.limits import MEGABYTE, Limit, Limits


class UnsupportedEncodingError(InvalidInputError):
    pass


# 503 is the one status that every OpenLineage client retries.
_ANSWERS: list[tuple[type[RefusalError], int, dict[str, str]]] = [
    (UnauthenticatedError, 401, {"WWW-Authenticate": "Bearer"}),
    (ForbiddenError, 403, {}),
    (TooLargeError, 413, {}),
    (UnsupportedEncodingError, 415, {"Accept-Encoding": "gzip"}),
    (UnavailableError, 503, {"Retry-After": "1"}),
    (RefusalError, 400, {}),
]


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def error_body(message: str, code: str) -> dict[str, object]:
    return {"errors": [{"message": message, "extensions": {"code": code}}]}


def refusal_response(_request: Request, error: Exception) -> Response:
    assert isinstance(error, RefusalError)
    status, headers = next((status, headers) for kind, status, headers in _ANSWERS if isinstance(error, kind))
    note(error=loggable(f"{error}: {error.__cause__}" if error.__cause__ else str(error)))
    return json_response(error_body(str(error), error.code), status, headers)


async def read_body(request: Request, limits: Limits, limit: Limit) -> bytes:
    """The body, unpacked. Reading stops as soon as it is past the limit."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedEncodingError("Content-Encoding must be gzip or absent")
    limits.check(limit, int(request.headers.get("content-length", 0)), "The size of the body")
    body = io.BytesIO()
    try:
        async for chunk in request.stream():
            body.write(chunk)
            limits.check(limit, body.tell(), "The size of the body")
    except ClientDisconnect:
        raise InvalidInputError("The body was cut short") from None
    if encoding == "identity":
        return body.getvalue()
    body.seek(0)
    return await run_in_threadpool(_unpacked, body, limits, limit)


def _unpacked(body: io.BytesIO, limits: Limits, limit: Limit) -> bytes:
    packed, unpacked = gzip.GzipFile(fileobj=body), io.BytesIO()
    try:
        # In pieces: one read would set aside memory for the whole limit, however small the body.
        while unpacked.write(packed.read(MEGABYTE)):
            limits.check(limit, unpacked.tell(), "The size of the unpacked body")
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"The body is not valid gzip: {error}") from None
    return unpacked.getvalue()
