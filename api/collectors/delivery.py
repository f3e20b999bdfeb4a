"""Where a collector's events go: to standard output, or to a server."""

import sys
import time
from collections.abc import Iterable

import httpx
import orjson

from domain.collecting.events import Json
from domain.errors import InvalidInputError, RefusalError

_INTAKE = "/api/v1/lineage"
_ATTEMPTS = 6
_LONGEST_WAIT = 30
_TIMEOUT = httpx.Timeout(120, connect=10)


class DeliveryError(RefusalError):
    code = "UNDELIVERED"


def deliver(events: Iterable[Json], url: str | None, token: str | None) -> list[str]:
    """Prints the events as JSON Lines, or sends them one by one. Returns the server's warnings."""
    if not url:
        for event in events:
            sys.stdout.buffer.write(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.buffer.flush()
        return []
    endpoint = _endpoint(url)
    with httpx.Client(headers=_headers(token), timeout=_TIMEOUT) as client:
        return [warning for event in events for warning in _send(client, endpoint, event)]


def _endpoint(url: str) -> httpx.URL:
    try:
        given = httpx.URL(url)
    except httpx.InvalidURL:
        given = httpx.URL()
    if given.scheme not in ("http", "https") or not given.host:
        raise InvalidInputError("--url must be an http:// or https:// address, such as http://localhost:8000")
    return given.copy_with(path=given.path.rstrip("/").removesuffix(_INTAKE) + _INTAKE, fragment=None)


def _headers(token: str | None) -> dict[str, str]:
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInputError("--token holds characters that no token has")
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})


def _send(client: httpx.Client, endpoint: httpx.URL, event: Json) -> list[str]:
    shown = endpoint.copy_with(userinfo=b"", query=None)
    try:
        response = _post_patiently(client, endpoint, orjson.dumps(event))
    except httpx.HTTPError as error:
        raise DeliveryError(f"Cannot reach {shown}: {str(error) or type(error).__name__}") from None
    match response.is_success, _answer(response):
        case True, {"warnings": list(warnings)}:
            return warnings
        case True, _:
            return []
        case _, {"errors": [{"message": str(cause)}, *_]}:
            raise DeliveryError(f"{shown} answered {response.status_code}: {cause}")
    raise DeliveryError(f"{shown} answered {response.status_code}: {response.reason_phrase}")


def _post_patiently(client: httpx.Client, endpoint: httpx.URL, body: bytes) -> httpx.Response:
    for attempt in range(_ATTEMPTS - 1):
        response = client.post(endpoint, content=body)
        if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
            return response
        asked = response.headers.get("Retry-After", "")
        time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt, _LONGEST_WAIT))
    return client.post(endpoint, content=body)


def _answer(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None
