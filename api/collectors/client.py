"""How a command talks to a server."""

import gzip
import time
from functools import cached_property
from typing import Any

import httpx
import msgspec

from domain.errors import InvalidInputError, RefusalError

INTAKE, _GRAPHQL = "/api/v1/lineage", "/graphql"
_ATTEMPTS = 6
_LONGEST_WAIT = 30
_TIMEOUT = httpx.Timeout(120, connect=10)
_TRANSIENT = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)


class DeliveryError(RefusalError):
    code = "UNDELIVERED"


class OutageError(DeliveryError):
    """The same request may be accepted later."""


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self._root, self._headers = _root(url), _headers(token)

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(headers=self._headers, timeout=_TIMEOUT)

    def post(self, path: str, body: bytes, headers: dict[str, str] | None = None) -> httpx.Response:
        endpoint = self._root.copy_with(path=self._root.path.rstrip("/") + path)
        try:
            for attempt in range(_ATTEMPTS - 1):
                response = self._http.post(endpoint, content=body, headers=headers)
                if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                    return response
                asked = response.headers.get("Retry-After", "")
                time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt, _LONGEST_WAIT))
            return self._http.post(endpoint, content=body, headers=headers)
        except httpx.HTTPError as error:
            raise OutageError(f"Cannot reach {shown(endpoint)}: {str(error) or type(error).__name__}") from None

    def query(self, query: str, **variables: object) -> dict[str, Any]:
        body = gzip.compress(msgspec.json.encode({"query": query, "variables": variables}), compresslevel=6)
        response = self.post(_GRAPHQL, body, {"Content-Encoding": "gzip"})
        match accepted(response):
            case {"errors": [{"message": str(cause)}, *_]}:
                raise DeliveryError(f"{shown(response.url)} refused: {cause}")
            case {"data": dict(data)}:
                return data
        raise DeliveryError(f"{shown(response.url)} gave no GraphQL result. Is it a Catchment server?")


def shown(endpoint: httpx.URL) -> httpx.URL:
    return endpoint.copy_with(userinfo=b"", query=None)


def accepted(response: httpx.Response) -> object:
    """Its JSON, or None. Raises an error unless it is a success."""
    answer = _answer(response)
    if response.is_success:
        return answer
    match answer:
        case {"errors": [{"message": str(message)}, *_]}:
            cause = message
        case _:
            cause = response.reason_phrase
    error = OutageError if response.is_server_error or response.status_code in _TRANSIENT else DeliveryError
    raise error(f"{shown(response.url)} answered {response.status_code}: {cause}")


def _root(url: str) -> httpx.URL:
    try:
        given = httpx.URL(url)
    except httpx.InvalidURL:
        given = httpx.URL()
    if given.scheme not in ("http", "https") or not given.host:
        raise InvalidInputError("--url must be an http:// or https:// address, such as http://localhost:8000")
    return given.copy_with(path=given.path.rstrip("/").removesuffix(INTAKE).removesuffix(_GRAPHQL), fragment=None)


def _headers(token: str | None) -> dict[str, str]:
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInputError("--token holds characters that no token has")
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})


def _answer(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None
