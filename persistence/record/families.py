"""Works out what runs learn from their children, and from the streams that they ran inside."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import func, select

from domain.history.families import from_family, is_lone_stream, only_writes
from domain.history.reports import Report, unite
from domain.history.run_changes import RunVersion
from domain.instants import FOREVER, Instant
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.tables import runs

Versions = tuple[RunVersion | None, RunVersion]


class _Stream(NamedTuple):
    parent: Key
    at: Instant
    until: Instant
    inputs: Collection[Key]


async def relatives(db: Transaction, changed: Mapping[Key, Versions]) -> set[Key]:
    """The other runs that may learn something new from these: parents, descendants, and writers in streams."""
    keys, spans = set[Key](), set[tuple[Key, Instant, Instant]]()
    for key, (before, after) in changed.items():
        keys.update(each.record.parent.key for each in (before, after) if each and each.record.parent)
        old, new = before and _stream(before), _stream(after)
        streams = [each for each in (old, new) if each and old != new]
        if old and new and streams and old._replace(until=new.until) == new:
            # Only its end has moved.
            streams = [new._replace(at=min(old.until, new.until), until=max(old.until, new.until))]
        spans.update((parent, each.at, each.until) for each in streams for parent in (key, each.parent) if parent)
    rows = await db.look_up(_writers_within, spans=spans) if spans else []
    redated = [key for key, (before, after) in changed.items() if before and _dating(before) != _dating(after)]
    return keys.union((row.key for row in rows), await _descendants(db, redated)) - changed.keys()


def _dating(version: RunVersion) -> tuple[object, ...]:
    """What the nominal time of the runs beneath it depends on."""
    run = version.record
    return run.nominal and run.nominal[1], run.parent and run.parent.key


async def _descendants(db: Transaction, keys: Collection[Key]) -> set[Key]:
    found: set[Key] = set()
    while keys := {row.key for row in await db.where(runs.c.parent_key, keys, runs.c.key)} - found:
        found.update(keys)
    return found


async def learnt(db: Transaction, versions: Mapping[Key, RunVersion]) -> dict[Key, Report | None]:
    """What each of these runs learns. The rows of all the runs in their families must be up to date."""
    own = {key: version.own_report for key, version in versions.items()}
    parents = [key for key, each in versions.items() if each.record.first_child_at != FOREVER and own[key].written()]
    inside = [
        (key, each.record.parent.key, each.record.at)
        for key, each in versions.items()
        if each.record.parent and only_writes(own[key])
    ]
    child_rows = await db.look_up(_children, keys=parents) if parents else []
    stream_rows = await db.look_up(_streams_around, inside=inside) if inside else []
    reports = await load_blobs(
        db, {key for row in (*child_rows, *stream_rows) for key in row.report_keys.split()}, Report
    )
    children, streams = defaultdict(list), defaultdict(list)
    for row in sorted(child_rows):
        children[row.key].append([reports[key] for key in row.report_keys.split()])
    for row in stream_rows:
        streams[row.key].append(unite([reports[key] for key in row.report_keys.split()]))
    for key, parent_key, at in inside:
        parent = _stream(versions[parent_key]) if parent_key in versions else None
        streams[key] += [own[parent_key]] if parent and parent.at <= at <= parent.until else []
    related = children.keys() | {key for key, each in streams.items() if each}
    return {key: from_family(own[key], children[key], streams[key]) if key in related else None for key in versions}


def _stream(version: RunVersion) -> _Stream | None:
    if not is_lone_stream(version.own_report):
        return None
    run = version.record
    return _Stream(run.parent.key if run.parent else "", run.at, version.step_run.until, version.own_report.inputs)


def _writers_within(sql: Dialect) -> AnySelect:
    span = sql.inline_table(Parameter("spans"), parent_key=str, first=int, last=int)
    is_within = (runs.c.parent_key == span.c.parent_key) & runs.c.at.between(span.c.first, span.c.last)
    return select(runs.c.key).join(span, is_within).where(runs.c.writes)


def _children(sql: Dialect) -> AnySelect:
    first = (func.min(runs.c.at).label("at"), func.min(runs.c.run_id).label("run_id"))
    query = select(runs.c.parent_key.label("key"), *first, runs.c.report_keys).where(runs.c.report_keys != "")
    return query.where(sql.among(runs.c.parent_key, Parameter("keys"))).group_by(runs.c.parent_key, runs.c.report_keys)


def _streams_around(sql: Dialect) -> AnySelect:
    run = sql.inline_table(Parameter("inside"), key=str, parent_key=str, at=int)
    is_around = (runs.c.stream_in == run.c.parent_key) & (runs.c.until >= run.c.at) & (runs.c.at <= run.c.at)
    return select(run.c.key, runs.c.report_keys).join_from(run, runs, is_around).distinct()
