"""Reads a request's body within the limits."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request

from api.lanes import Lanes, Place
from domain.errors import InvalidInputError, LimitError, UnavailableError
from domain.limits import MEGABYTE, Limit, Limits
from persistence.engine.timeouts import LoopAwareTimeout

# Parsed, `[{},{},…]` takes 25 times the memory of its text, so a limit on bytes is not enough.
_MOST_CONTAINERS = 1_000_000
_PLACES = {4 * MEGABYTE: 4, 32 * MEGABYTE: 2}
_MOST_SECONDS_IN_QUEUE, _MOST_SILENT_SECONDS = 30, 10

# Tells from the start of a gzipped body whether it may unpack to the size of a batch of events.
IsBatch = Callable[[bytes], bool]


class UnsupportedEncodingError(InvalidInputError):
    pass


class BodyReader:
    """For one endpoint, so that its large requests wait only for each other."""

    def __init__(self, limits: Limits, limit: Limit, is_batch: IsBatch = lambda _: False) -> None:
        self._limits, self._limit, self._is_batch = limits, limit, is_batch
        self._lanes = Lanes(_PLACES, _MOST_SECONDS_IN_QUEUE)

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """The body, unpacked. Reading stops as soon as it is past the limit. Leave when its memory is free again."""
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise UnsupportedEncodingError("Content-Encoding must be gzip or absent")
        with Place(self._lanes) as place:
            body = await self._received(request, place)
            if encoding != "identity":
                body = await self._unpacked(body, place)
            yield body

    async def _received(self, request: Request, place: Place) -> bytes:
        self._limits.check(self._limit, int(request.headers.get("content-length", 0)), "The size of the body")
        body, chunks = io.BytesIO(), request.stream()
        try:
            while True:
                # A large body that has stopped coming must not keep its place.
                async with LoopAwareTimeout(_MOST_SILENT_SECONDS) if place.is_taken else nullcontext():
                    if not body.write(await anext(chunks, b"")):
                        break
                self._limits.check(self._limit, body.tell(), "The size of the body")
                await place.grow(body.tell())
        except ClientDisconnect:
            raise InvalidInputError("The body was cut short") from None
        except TimeoutError:
            raise UnavailableError(f"Nothing more of the body came for {_MOST_SILENT_SECONDS} seconds") from None
        return body.getvalue()

    async def _unpacked(self, body: bytes, place: Place) -> bytes:
        packed, unpacked, limit = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO(), self._limit
        try:
            # In pieces: one read would set aside memory for the whole limit, however small the body.
            while unpacked.write(piece := await run_in_threadpool(packed.read, MEGABYTE)):
                limit = "max_body_bytes" if unpacked.tell() == len(piece) and self._is_batch(piece) else limit
                self._limits.check(limit, unpacked.tell(), "The size of the unpacked body")
                if len(piece) < MEGABYTE:
                    break
                await place.grow(unpacked.tell())
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInputError(f"The body is not valid gzip: {error}") from None
        return unpacked.getvalue()


class CrowdedError(LimitError):
    pass


def check_containers(text: str | bytes, start: int = 0) -> None:
    """Counts brackets without parsing, so those inside strings count too."""
    if len(text) - start <= _MOST_CONTAINERS:
        return
    if isinstance(text, str):
        count = text.count("{", start) + text.count("[", start)
    else:
        count = text.count(b"{", start) + text.count(b"[", start)
    if count > _MOST_CONTAINERS:
        raise CrowdedError(f"The number of JSON objects and arrays exceeds the limit of {_MOST_CONTAINERS}")
