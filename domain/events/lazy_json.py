"""Parses an event's JSON but for its payload, which the decoder may have in its cache.

JSON with any fault gives None. The caller then uses the standard parser, which tolerates more and explains the rest.
"""

import json
from contextlib import suppress
from typing import Any

import msgspec

from domain import openlineage
from domain.errors import InvalidInputError

PAYLOAD_FIELDS = openlineage.Payload.__struct_encode_fields__
split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_items = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError)


def parse_event_lazily(text: str | bytes) -> dict[str, Any] | None:
    with suppress(*_FAULTS):
        return _parse_envelope(split_members(text))
    return None


def parse_array_lazily(text: bytes) -> list[tuple[dict[str, Any], int]] | None:
    """Each event with its size."""
    with suppress(*_FAULTS):
        return [(_parse_envelope(item), sum(map(len, item.values()))) for item in _split_items(text)]
    return None


def parse_rest(members: dict[str, Any]) -> dict[str, Any]:
    return {name: parse_json(bytes(each)) if type(each) is msgspec.Raw else each for name, each in members.items()}


def parse_json(text: bytes, fault: str = "Not valid JSON") -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InvalidInputError(f"{fault}: {cause}") from None


def _parse_envelope(members: dict[str, msgspec.Raw]) -> dict[str, Any]:
    return {name: raw if name in PAYLOAD_FIELDS else msgspec.json.decode(raw) for name, raw in members.items()}
