"""Reads JSON that has nothing wrong with it, as nearly all does, without parsing the events' subjects.

Anything else gives None, and is left to the reader that tolerates and explains it.
"""

from contextlib import suppress
from typing import Any

import msgspec

from domain.events.repeats import parse_envelope

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode
_TROUBLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def clean_event(text: str | bytes) -> dict[str, Any] | None:
    with suppress(*_TROUBLE):
        return parse_envelope(_members(text))
    return None


def clean_array(text: bytes) -> list[tuple[dict[str, Any], int]] | None:
    """Each event with its size."""
    with suppress(*_TROUBLE):
        return [(parse_envelope(item), sum(map(len, item.values()))) for item in _items(text)]
    return None
