"""Spares decoding a payload again. A run's START and COMPLETE, and the job's next run, mostly have the same one.

A payload's records hold the event's time. So it is decoded at a placeholder time and cached as JSON, in which each
event replaces the placeholder with its own time.
"""

import secrets
from collections.abc import Callable
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from domain.events.cleaning import clean
from domain.events.lazy_json import as_json, parse_json, parse_rest
from domain.events.payloads import Payload, PayloadContents, read_payload
from domain.instants import Instant
from domain.limits import MEGABYTE, Limits

# Random, so that no event can contain the same digits.
_PLACEHOLDER_TIME = 10**18 + secrets.randbelow(10**18)
_decode = msgspec.json.Decoder(Payload).decode


class RawPayload(NamedTuple):
    """A payload as it was sent, secrets included. It stands in for the contents, which are too large to cache."""

    json: bytes
    has_run: bool
    limits: Limits


def contents_of(stored: PayloadContents | RawPayload) -> PayloadContents:
    """Decodes a raw payload after all: when the database lacks it, or to add a run's warning to its report."""
    if isinstance(stored, PayloadContents):
        return stored
    return read_payload(clean(parse_json(stored.json)), stored.has_run, _PLACEHOLDER_TIME, stored.limits)[1]


class PayloadCache:
    def __init__(self, limits: Limits, clean: Callable[[Any], Any]) -> None:
        self._limits, self._clean, self._lock = limits, clean, Lock()
        self._cached = LRUCache[tuple[bytes, bool], bytes](limits.decoder_cache_bytes, getsizeof=len)

    def read(self, members: dict[str, Any], has_run: bool, at: Instant) -> tuple[Payload, PayloadContents | RawPayload]:
        raw = as_json(members) if self._cached.maxsize else None
        if raw is None:
            return read_payload(self._clean(parse_rest(members)), has_run, at, self._limits)
        key = sha256(raw).digest(), has_run
        with self._lock:
            cached = self._cached.get(key)
        contents: PayloadContents | RawPayload = RawPayload(raw, has_run, self._limits)
        if cached is None:
            payload, contents = read_payload(self._clean(parse_rest(members)), has_run, _PLACEHOLDER_TIME, self._limits)
            if len(cached := msgspec.json.encode(payload)) < min(MEGABYTE, self._cached.maxsize):
                with self._lock:
                    self._cached[key] = cached
        return _decode(cached.replace(b"%d" % _PLACEHOLDER_TIME, b"%d" % at)), contents
