"""Where a collector's events go: to standard output, or to a server."""

import sys
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated

import httpx
import msgspec
from typer import Option, echo

from domain.collecting.events import Json
from domain.errors import InvalidInputError, RefusalError

_INTAKE = "/api/v1/lineage"
_ATTEMPTS = 6
_LONGEST_WAIT = 30
_TIMEOUT = httpx.Timeout(120, connect=10)
_BATCH_EVENTS = 500
# Under the default limit of common proxies.
_BATCH_BYTES = 1_000_000
# Not every OpenLineage server has the batch path.
_NO_BATCHES = (httpx.codes.NOT_FOUND, httpx.codes.METHOD_NOT_ALLOWED)
_TRANSIENT = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)

UrlOption = Annotated[str | None, Option(help="The server to send to. Without it, events are printed.")]
TokenOption = Annotated[str | None, Option(help="A token that may send events.")]


class DeliveryError(RefusalError):
    code = "UNDELIVERED"


class OutageError(DeliveryError):
    """The same events may be accepted later."""


class Outlet:
    """Prints events as JSON Lines where it has no address. Once a method returns, its events were accepted."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._endpoint = _endpoint(url) if url else None
        self._headers = _headers(token) if url else {}
        self._takes_batches = True

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(headers=self._headers, timeout=_TIMEOUT)

    def send_singly(self, events: Iterable[Json]) -> list[str]:
        """Returns the server's warnings, which it gives only for single events."""
        return self._send_singly(map(msgspec.json.encode, events))

    def send(self, events: Iterable[Json]) -> None:
        for batch in _batches(map(msgspec.json.encode, events)):
            if not self._send_batch(batch):
                self._send_singly(batch)

    def _send_singly(self, bodies: Iterable[bytes]) -> list[str]:
        warnings = []
        for body in bodies:
            if self._endpoint is None:
                sys.stdout.buffer.write(body + b"\n")
                sys.stdout.buffer.flush()
                continue
            match _accepted(self._post(self._endpoint, body)):
                case {"warnings": list(given)}:
                    warnings += given
        return warnings

    def _send_batch(self, bodies: list[bytes]) -> bool:
        if self._endpoint is None or not self._takes_batches:
            return False
        endpoint = self._endpoint.copy_with(path=f"{self._endpoint.path}/batch")
        response = self._post(endpoint, b"[%b]" % b",".join(bodies))
        if response.status_code in _NO_BATCHES:
            self._takes_batches = False
            return False
        match _accepted(response):
            case {"failed_events": [{"reason": str(cause)}, *_]}:
                raise DeliveryError(f"{_shown(self._endpoint)} refused an event: {cause}")
            case {"status": "success"}:
                return True
        # A sign-in page or a catch-all route answers 200 too.
        if response.status_code != httpx.codes.NO_CONTENT:
            raise DeliveryError(f"{_shown(endpoint)} did not confirm the events. Is it an OpenLineage server?")
        return True

    def _post(self, endpoint: httpx.URL, body: bytes) -> httpx.Response:
        try:
            return _post_patiently(self._client, endpoint, body)
        except httpx.HTTPError as error:
            raise OutageError(f"Cannot reach {_shown(endpoint)}: {str(error) or type(error).__name__}") from None


def warn(message: str) -> None:
    echo(f"Warning: {message}", err=True)


def _batches(bodies: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for body in bodies:
        if batch and (len(batch) == _BATCH_EVENTS or size + len(body) > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(body)
        size += len(body)
    if batch:
        yield batch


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


def _shown(endpoint: httpx.URL) -> httpx.URL:
    return endpoint.copy_with(userinfo=b"", query=None)


def _accepted(response: httpx.Response) -> object:
    answer = _answer(response)
    if response.is_success:
        return answer
    match answer:
        case {"errors": [{"message": str(message)}, *_]}:
            cause = message
        case _:
            cause = response.reason_phrase
    error = OutageError if response.is_server_error or response.status_code in _TRANSIENT else DeliveryError
    raise error(f"{_shown(response.url)} answered {response.status_code}: {cause}")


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
