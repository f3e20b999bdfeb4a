"""JSON responses, and the status of each kind of refusal."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from api.http.bodies import UnsupportedEncodingError
from api.telemetry.logs import loggable, note
from domain.errors import (
    ForbiddenError,
    InvalidInputError,
    RefusalError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from persistence.editing.answers import KeyReusedError


class PostOnlyError(InvalidInputError):
    pass


class MediaTypeError(InvalidInputError):
    pass


# 503 is the one status that every OpenLineage client retries.
_ANSWERS: list[tuple[type[RefusalError], int, dict[str, str]]] = [
    (UnauthenticatedError, 401, {"WWW-Authenticate": "Bearer"}),
    (ForbiddenError, 403, {}),
    (PostOnlyError, 405, {"Allow": "POST"}),
    (TooLargeError, 413, {}),
    (UnsupportedEncodingError, 415, {"Accept-Encoding": "gzip"}),
    (MediaTypeError, 415, {}),
    (KeyReusedError, 422, {}),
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
