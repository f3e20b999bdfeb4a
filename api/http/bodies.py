"""Reads a request's body within the limits."""

import gzip
import io
import zlib
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request

from domain.errors import InvalidInputError, LimitError
from domain.limits import MEGABYTE, Limit, Limits

# Parsed, `[{},{},…]` takes 25 times the memory of its text, so a limit on bytes is not enough.
_MOST_CONTAINERS = 1_000_000

# Tells from the start of a gzipped body whether it may unpack to the size of a batch of events.
IsBatch = Callable[[bytes], bool]


class UnsupportedEncodingError(InvalidInputError):
    pass


async def read_body(request: Request, limits: Limits, limit: Limit, is_batch: IsBatch = lambda _: False) -> bytes:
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
    return await run_in_threadpool(_unpacked, body, limits, limit, is_batch)


def _unpacked(body: io.BytesIO, limits: Limits, limit: Limit, is_batch: IsBatch) -> bytes:
    packed, unpacked = gzip.GzipFile(fileobj=body), io.BytesIO()
    try:
        # In pieces: one read would set aside memory for the whole limit, however small the body.
        while unpacked.write(piece := packed.read(MEGABYTE)):
            limit = "max_body_bytes" if unpacked.tell() == len(piece) and is_batch(piece) else limit
            limits.check(limit, unpacked.tell(), "The size of the unpacked body")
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
