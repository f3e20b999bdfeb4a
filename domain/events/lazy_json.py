"""Parses an event's JSON but for its payload and its run, which the decoder may have in its caches.

JSON with any fault gives None. The caller then uses the standard parser, which tolerates more and explains the rest.
"""

import json
from contextlib import suppress
from typing import Any

import msgspec

from domain import openlineage
from domain.errors import InvalidInputError

PAYLOAD_FIELDS = openlineage.Payload.__struct_encode_fields__
_LAZY_FIELDS = frozenset((*PAYLOAD_FIELDS, "run"))
split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_items = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError)
_CAUSES = {RecursionError: "it is nested too deeply", UnicodeDecodeError: "it is not valid UTF-8: save it as UTF-8"}


def parse_event_lazily(text: str | bytes) -> dict[str, Any] | None:
    with suppress(*_FAULTS):
        return _parse_envelope(split_members(text))
    return None


def parse_array_lazily(text: bytes) -> list[tuple[dict[str, Any], int]] | None:
    """Each event with its size."""
    with suppress(*_FAULTS):
        return [(_parse_envelope(item), sum(map(len, item.values()))) for item in _split_items(text)]
    return None


def parse_run_lazily(run: object) -> object:
    """All but its facets."""
    if type(run) is not msgspec.Raw:
        return run
    try:
        return {name: raw if name == "facets" else msgspec.json.decode(raw) for name, raw in split_members(run).items()}
    except _FAULTS:
        return parsed(run)


def parse_rest(members: dict[str, Any]) -> dict[str, Any]:
    return {name: parsed(each) for name, each in members.items()}


def parsed(value: object) -> Any:
    return parse_json(bytes(value)) if type(value) is msgspec.Raw else value


def parse_json(text: bytes, fault: str = "Not valid JSON") -> Any:
    try:
        return msgspec.json.decode(text)
    except _FAULTS:
        pass
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = _CAUSES.get(type(error), error)
        raise InvalidInputError(f"{fault}: {cause}") from None


def as_json(value: object) -> bytes | None:
    """Of a value that is parsed in part or in whole. None if it holds a lone surrogate, or is nested too deeply."""
    try:
        return msgspec.json.encode(value)
    except (UnicodeError, RecursionError):
        return None


def _parse_envelope(members: dict[str, msgspec.Raw]) -> dict[str, Any]:
    return {name: raw if name in _LAZY_FIELDS else msgspec.json.decode(raw) for name, raw in members.items()}
