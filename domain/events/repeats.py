"""Spares reading a subject again. A run's START and COMPLETE, and the job's next run, mostly have the same one.

Every subject is read at a made-up time and kept as JSON, in which each event then puts its own. So an event that is
remembered and one that is not take the same way from there on.
"""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from domain import openlineage
from domain.errors import InvalidInputError
from domain.events.cleaning import clean
from domain.events.payloads import Payload, read_payload
from domain.instants import Instant
from domain.keys import Blobs, encode, key_of_bytes
from domain.limits import MEGABYTE, Limits

# Its digits stand nowhere else, since no producer can know them.
_SOMETIME = 10**18 + secrets.randbelow(10**18)
PAYLOAD_FIELDS = openlineage.Payload.__struct_encode_fields__
_decode = msgspec.json.Decoder(Payload).decode
_remembered: LRUCache[object, bytes] = LRUCache(32 * MEGABYTE, getsizeof=len)
_lock = Lock()


class Contents(NamedTuple):
    """What must be stored of a subject that the database does not have."""

    body: bytes
    blobs: Blobs


def subject_at(
    at: Instant, value: dict[str, Any], has_run: bool, limits: Limits
) -> tuple[Payload, Callable[[], Contents]]:
    def read() -> tuple[bytes, Contents]:
        cleaned = clean(parsed(value))
        contents = Contents(encode(cleaned), Blobs())
        payload = read_payload(
            openlineage.convert(cleaned, openlineage.Payload), has_run, _SOMETIME, limits, contents.blobs
        )
        # Other limits, or another release, may read it differently.
        payload.key = key_of_bytes(contents.body + payload.report_key.encode())
        payload.report = payload.report.without_relations()
        return msgspec.json.encode(payload), contents

    memo = _memo(value, has_run, limits)
    with _lock:
        timeless, contents = _remembered.get(memo), None
    if timeless is None:
        timeless, contents = read()
        if memo and len(timeless) < MEGABYTE:
            with _lock:
                _remembered[memo] = timeless
    return _decode(timeless.replace(b"%d" % _SOMETIME, b"%d" % at)), lambda: contents or read()[1]


def parse_envelope(members: dict[str, msgspec.Raw]) -> dict[str, Any]:
    """Leaves the subject unparsed, since it may be remembered."""
    return {name: raw if name in PAYLOAD_FIELDS else msgspec.json.decode(raw) for name, raw in members.items()}


def parsed(members: dict[str, Any]) -> dict[str, Any]:
    """With what `parse_envelope` left unparsed."""
    try:
        return {name: json.loads(bytes(each)) if type(each) is msgspec.Raw else each for name, each in members.items()}
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InvalidInputError(f"Not valid JSON: {cause}") from None


def _memo(value: dict[str, Any], has_run: bool, limits: Limits) -> object:
    # It cannot be encoded with a lone surrogate in it, or when it is nested very deeply.
    with suppress(UnicodeError, RecursionError):
        digest = sha256(msgspec.json.encode(value)).digest()
        return digest, has_run, limits.max_name_length, limits.max_run_links, limits.max_sql_bytes
    return None
