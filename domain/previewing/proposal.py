"""The events of a change that has not shipped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from domain import openlineage
from domain.errors import InvalidInputError, RefusalError
from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.lazy_json import parse_json
from domain.events.payload_cache import contents_of
from domain.history.analyses import SqlText
from domain.history.facts import in_force
from domain.history.lifecycle import EntryKind, lifecycle_entries_of
from domain.history.reports import Report
from domain.identity.columns import is_full
from domain.keys import Key
from domain.producers import producer_of

T = TypeVar("T")


@dataclass(eq=False)
class Proposed:
    """One event, with the parts of it that are otherwise stored as blobs."""

    event: Event
    report: Report
    # As it is analysed, with its literals masked, and as it was written.
    sql: SqlText | None
    facet: openlineage.Sql | None
    schemas: dict[Key, openlineage.Schema]
    # Its schemas come from documentation or a saved catalog, unless they say that they are complete.
    has_stale_schemas: bool
    # The source of SQL in which a macro has listed the columns that the warehouse has today.
    template: str | None
    checksum: Key | None

    @property
    def job_key(self) -> Key | None:
        """None unless it says something of a job's links."""
        return self.event.jobs[0].key if self.event.step and self.event.payload.effect else None

    @property
    def query(self) -> str | None:
        return self.facet.query if self.facet else None

    @property
    def views(self) -> Sequence[openlineage.SqlPastView]:
        return self.facet.views if self.facet else ()

    @property
    def dialect(self) -> str | None:
        return self.sql.dialect if self.sql else None

    @property
    def is_script(self) -> bool:
        """Only a collector says where its SQL's unqualified tables are."""
        return bool(self.sql and self.sql.home)

    @property
    def dropped(self) -> set[Key]:
        entries = self.event.lifecycle | lifecycle_entries_of([self.report], self.event.at, "")
        return {name for _, _, _, kind, name in entries if kind is EntryKind.DROPPED}

    def lists_by_itself(self, column: str) -> bool:
        """Whether a macro has put the column into the SQL, and will leave it out once it has gone."""
        return self.template is not None and not mentions(self.template, column)

    def is_trusted(self, schema: openlineage.Schema) -> bool:
        """Whether the table will have these columns and no others."""
        return is_full(schema) and (not self.has_stale_schemas or bool(schema.is_complete))


def mentions(code: str, word: str) -> bool:
    return re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", code) is not None


def read_proposed(values: Sequence[object], first: int, decoder: Decoder) -> list[Proposed]:
    """`first` is the position of the first value among all the events."""
    return [_read(value, position, decoder) for position, value in enumerate(values, first)]


def _read(value: object, position: int, decoder: Decoder) -> Proposed:
    try:
        event = decoder.decode(parse_json(value.encode(errors="replace")) if isinstance(value, str) else value)
        if event.runs:
            raise InvalidInputError("It has a run. Only declarations can be previewed: leave `run` out")
    except RefusalError as error:
        raise type(error)(f"events[{position}]: {error}") from None
    return _proposed(event)


def _proposed(event: Event) -> Proposed:
    body, blobs = contents_of(event.payload_contents)

    def blob(key: Key, shape: type[T]) -> T:
        return msgspec.json.decode(blobs[key], type=shape, strict=False)

    report = blob(event.payload.report_key, Report) if event.jobs else Report()
    facets = dict(in_force([event.jobs[0].facets])) if event.jobs else {}
    stated = {name.key: fact.facet for name in event.payload.names for fact in name.schemas.values() if fact.facet}
    producer = msgspec.json.decode(body, type=_Origin).producer
    return Proposed(
        event,
        report,
        blob(report.sql, SqlText) if report.sql else None,
        blob(facets["sql"], openlineage.Sql) if "sql" in facets else None,
        {name: blob(key, openlineage.Schema) for name, key in stated.items()},
        producer_of(event.payload.sent_by[0], producer).has_stale_schemas,
        blob(key, openlineage.Declaration).template if (key := facets.get("catchment_declaration")) else None,
        facets.get("catchment_checksum"),
    )


class _Origin(msgspec.Struct):
    producer: Any = None
