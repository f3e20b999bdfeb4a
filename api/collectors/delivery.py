"""Where a collector's events go: to standard output, or to a server."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import httpx
import msgspec
from typer import Option, echo

from api.collectors.client import INTAKE, Client, DeliveryError, accepted, shown
from domain.collecting.events import Json

_BATCH_EVENTS = 500
# Under the default limit of common proxies.
_BATCH_BYTES = 1_000_000
# Not every OpenLineage server has the batch path.
_NO_BATCHES = (httpx.codes.NOT_FOUND, httpx.codes.METHOD_NOT_ALLOWED)

UrlOption = Annotated[str | None, Option(help="The server to send to. Without it, events are printed.")]
TokenOption = Annotated[str | None, Option(help="A token that may send events.")]


class Outlet:
    """Prints events as JSON Lines where it has no address. Once a method returns, its events were accepted."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._client = Client(url, token) if url else None
        self._takes_batches = True

    def send_singly(self, events: Iterable[Json]) -> list[str]:
        """Returns the server's warnings, which it gives only for single events."""
        return self._send_singly(map(msgspec.json.encode, events))

    def send(self, events: Iterable[Json]) -> None:
        """In order. Each batch is made while the one before is on its way."""
        batches = _batches(map(msgspec.json.encode, events))
        with ThreadPoolExecutor(1) as maker:
            making = maker.submit(next, batches, None)
            while batch := making.result():
                making = maker.submit(next, batches, None)
                if not self._send_batch(batch):
                    self._send_singly(batch)

    def _send_singly(self, bodies: Iterable[bytes]) -> list[str]:
        warnings = []
        for body in bodies:
            if self._client is None:
                sys.stdout.buffer.write(body + b"\n")
                sys.stdout.buffer.flush()
                continue
            match accepted(self._client.post(INTAKE, body)):
                case {"warnings": list(given)}:
                    warnings += given
        return warnings

    def _send_batch(self, bodies: list[bytes]) -> bool:
        if self._client is None or not self._takes_batches:
            return False
        response = self._client.post(f"{INTAKE}/batch", b"[%b]" % b",".join(bodies))
        if response.status_code in _NO_BATCHES:
            self._takes_batches = False
            return False
        match accepted(response):
            case {"failed_events": [{"reason": str(cause)}, *_]}:
                raise DeliveryError(f"{shown(response.url)} refused an event: {cause}")
            case {"status": "success"}:
                return True
        # A sign-in page or a catch-all route answers 200 too.
        if response.status_code != httpx.codes.NO_CONTENT:
            raise DeliveryError(f"{shown(response.url)} did not confirm the events. Is it an OpenLineage server?")
        return True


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
