"""Takes merged records apart. A slice is what the events of one time added, and slices merge to the record."""

from collections.abc import Mapping
from typing import Any, TypeVar

from domain.history.facts import Facts
from domain.history.jobs import JobRecord
from domain.history.names import KEPT_SYMLINKS, NameRecord, Sighting
from domain.history.runs import Authority, RunRecord, RunState
from domain.instants import BEGINNING, FOREVER, Instant

T = TypeVar("T", bound=tuple[Any, ...])

_NEVER = {BEGINNING, FOREVER}


def name_times(name: NameRecord) -> set[Instant]:
    dated = (name.first_seen, name.dataset_type, name.folder)
    facts = (*name.facets.values(), *name.schemas.values())
    times = {*_firsts(dated), *(fact.at for fact in facts), *name.symlinks.values(), name.symlinks_deleted_at}
    return times - _NEVER


def name_slice(name: NameRecord, at: Instant) -> NameRecord:
    """The slice has no certainty, since the record keeps no time for that."""
    return NameRecord(
        name.namespace,
        name.name,
        max(name.first_seen, Sighting(at, indirect=False)),
        name.scope,
        name.hint,
        facets=_dated(name.facets, at),
        schemas=_dated(name.schemas, at),
        dataset_type=_if_first(name.dataset_type, at),
        folder=_if_first(name.folder, at),
        symlinks={key: at for key, time in name.symlinks.items() if time == at},
        symlinks_deleted_at=at if name.symlinks_deleted_at == at else BEGINNING,
        is_dated_location=name.is_dated_location,
    )


def job_times(job: JobRecord) -> set[Instant]:
    return {*_firsts((job.producer, job.parent, *job.stops)), *(fact.at for fact in job.facets.values())}


def job_slice(job: JobRecord, at: Instant, reported: bool) -> JobRecord:
    return JobRecord(
        job.namespace,
        job.name,
        job.dataset_key,
        reported,
        _dated(job.facets, at),
        _if_first(job.producer, at),
        job.type if job.type and job.type.at == at else None,
        _if_first(job.parent, at),
        {stop for stop in job.stops if stop[0] == at},
        job.identity,
        job.aliases,
    )


def run_times(run: RunRecord) -> set[Instant]:
    """The times of the run's own events."""
    references = (each for each in (run.job, run.parent, run.batch) if each and each.authority is not Authority.CHILD)
    facts = (fact for fact in run.facets.values() if fact.rank != Authority.CHILD)
    return {
        *(run.first_event_at, run.running_since, run.deployed_at, *run.reports.values()),
        *_firsts((run.own_ending, run.snapshot, *run.rows_read.values(), *run.rows_written.values())),
        *(each.at for each in references),
        *(fact.at for fact in facts),
    } - _NEVER


def run_slice(run: RunRecord, at: Instant) -> RunRecord:
    """What the run's own event of that time added."""
    return RunRecord(
        run.run_id,
        run.job,
        run.parent,
        first_event_at=at,
        running_since=at if run.running_since == at else FOREVER,
        own_ending=_if_first(run.own_ending, at),
        completed_at=at if run.own_ending == (at, RunState.COMPLETED.value) else BEGINNING,
        deployed_at=at if run.deployed_at == at else FOREVER,
        reports={key: at for key, time in run.reports.items() if time == at},
        snapshot=_if_first(run.snapshot, at),
        facets=_dated(run.facets, at),
        batch=run.batch if run.batch and run.batch.at == at else None,
        rows_read=_dated(run.rows_read, at),
        rows_written=_dated(run.rows_written, at),
    )


def ancestor_slice(run: RunRecord, at: Instant) -> RunRecord:
    """What a child's event of that time added."""
    facets: Facts = {name: fact for name, fact in _dated(run.facets, at).items() if fact.rank == Authority.CHILD}
    return RunRecord(
        run.run_id,
        run.job._replace(authority=Authority.CHILD),
        run.parent._replace(authority=Authority.CHILD) if run.parent else None,
        first_child_at=max(at, run.first_child_at) if run.first_child_at != FOREVER else at,
        facets=facets,
        batch=run.batch if run.batch and run.batch[:2] == (Authority.CHILD, at) else None,
    )


def _firsts(dated: tuple[tuple[Any, ...] | None, ...]) -> list[Instant]:
    return [each[0] for each in dated if each]


def _if_first(dated: T | None, at: Instant) -> T | None:
    return dated if dated and dated[0] == at else None


def _dated(members: Mapping[str, Any], at: Instant) -> dict[str, Any]:
    return {name: each for name, each in members.items() if each.at == at}


def contributes_to_name(given: NameRecord, held: NameRecord) -> bool:
    """Whether anything that one event said of a name is still in the merged record."""
    return (
        given.first_seen == held.first_seen
        or shares_a_fact(given.facets, held.facets)
        or shares_a_fact(given.schemas, held.schemas)
        or any(_begins_a_schema(held, slot, fact.at) for slot, fact in given.schemas.items())
        or (given.view_until != BEGINNING and given.view_until == held.view_until)
        or (given.table_since != FOREVER and given.table_since == held.table_since)
        or any(each.last_at in held.exposures[job][:2] for job, each in given.exposures.items())
        or (bool(held.exposures) and not given.exposures_listed.items().isdisjoint(held.exposures_listed.items()))
        or not given.symlinks.items().isdisjoint(held.symlinks.items())
        or (len(held.symlinks) >= KEPT_SYMLINKS and not given.symlinks.keys() <= held.symlinks.keys())
        or (given.symlinks_deleted_at != BEGINNING and given.symlinks_deleted_at == held.symlinks_deleted_at)
    )


def _begins_a_schema(name: NameRecord, slot: str, at: Instant) -> bool:
    """Whether the slot was first reported then, or for the first time since another was."""
    before = max((last for _, last in name.stretches(slot) if last < at), default=None)
    others = (time for other in name.schemas if other != slot for each in name.stretches(other) for time in each)
    is_first = any(first == at for first, _ in name.stretches(slot))
    return is_first and (before is None or any(before < time < at for time in others))


def contributes_to_job(given: JobRecord, held: JobRecord) -> bool:
    return (
        bool(given.stops)
        or shares_a_fact(given.facets, held.facets)
        or not set(given.beats).isdisjoint(held.beats)
        or (given.parent is not None and given.parent == held.parent)
        or (given.producer is not None and given.producer == held.producer)
        or (given.type is not None and given.type == held.type)
        or (given.depends_on is not None and given.depends_on == held.depends_on)
    )


def shares_a_fact(given: Facts, held: Facts) -> bool:
    return any(held.get(name) == fact for name, fact in given.items())
