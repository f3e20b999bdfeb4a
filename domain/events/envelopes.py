"""Reads an event's envelope: all but its payload."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from domain import openlineage
from domain.errors import InvalidInputError
from domain.events.cleaning import Cleaner
from domain.events.facets import Facets, read_facets
from domain.events.lazy_json import as_json, parse_json, parse_run_lazily, parsed
from domain.instants import Instant, parse_instant
from domain.json_values import convert
from domain.keys import encode
from domain.known_facets import RUN_FACETS

# The events of one dbt invocation mostly have the same run facets, and so do the START and COMPLETE of a task.
_MOST_CACHED, _LARGEST_CACHED = 200, 20_000


class RunFacets(NamedTuple):
    """Events share these, so nothing may change them."""

    facets: Facets
    warnings: set[str]
    json: msgspec.Raw


class Envelope(NamedTuple):
    at: Instant
    event_type: str
    # None for an event without a run.
    run_id: str | None
    run_facets: RunFacets
    # Its JSON, as it is stored.
    body: bytes


class EnvelopeReader:
    def __init__(self, cleaner: Cleaner, *, caches: bool) -> None:
        self._clean, self._caches = cleaner.clean, caches
        self._read_cached = lru_cache(_MOST_CACHED)(lambda json: self._read_facets(parse_json(json)))

    def read(self, members: dict[str, Any]) -> Envelope:
        run, stated = parse_run_lazily(members.get("run")), None
        if isinstance(run, dict) and (stated := run.get("facets")) is not None:
            run = run | {"facets": None}
        cleaned = self._clean(members | {"run": run} if "run" in members else members)
        json = as_json(stated) if self._caches else None
        facets = self._read_cached(json) if json and len(json) <= _LARGEST_CACHED else self._read_facets(parsed(stated))
        message = convert(cleaned, openlineage.Envelope)
        try:
            at = parse_instant(message.event_time)
        except ValueError:
            raise InvalidInputError(f"eventTime: {message.event_time[:50]!r} is not an ISO 8601 time") from None
        if stated is not None:
            cleaned["run"]["facets"] = facets.json
        event_type = (message.event_type or "OTHER").upper()
        return Envelope(at, event_type, message.run.run_id if message.run else None, facets, encode(cleaned))

    def _read_facets(self, stated: object) -> RunFacets:
        cleaned, warnings = self._clean(stated, "facets", nesting=2), set[str]()
        return RunFacets(
            read_facets(cleaned, RUN_FACETS, "run.facets", warnings), warnings, msgspec.Raw(encode(cleaned))
        )
