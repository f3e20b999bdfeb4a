"""Lays a change's events over the stored tables, and reads each job that is changed or reads what is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from domain.history.analyses import FLINK, Home
from domain.history.names import name_key
from domain.identity.columns import SchemaColumn, columns_of, is_full
from domain.keys import Key
from domain.limits import Limits
from domain.lineage.evidence import NOWHERE, Evidence
from domain.previewing.baseline import Baseline, Departures, StoredJob
from domain.previewing.effects import Writing, effect_of, reported_types
from domain.previewing.estate import Estate
from domain.previewing.jobs import Apart, ProposedJob
from domain.previewing.migrations import Migrations, note_moved_files
from domain.previewing.proposal import Proposed
from domain.previewing.tables import Effect, Turn
from domain.relations import Relation, RelationSets
from domain.sql.ddl import Drop, Rename
from domain.sql.naming import Dataset
from domain.sql.requests import SqlRequest
from domain.sql.revisions import Revision, revise

# Jobs that feed each other could change each other's columns for ever.
_MOST_READINGS = 20


class Forecast:
    def __init__(self, proposal: Sequence[Proposed], baseline: Baseline, apart: Apart, limits: Limits) -> None:
        self.proposal = sorted(proposal, key=lambda each: each.event.at)
        self.baseline, self.estate = baseline, Estate(baseline)
        self.jobs: list[ProposedJob] = []
        self.by_identity: dict[int | str, ProposedJob] = {}
        self.migrations = Migrations(self.jobs, self.estate)
        self.departures = Departures(set(), set(), set(), set())
        # The stored jobs that the change retires.
        self.retired: list[StoredJob] = []
        # The tables whose CREATE has gone from some script, and stands in no other.
        self.undefined: set[int] = set()
        # Those that an event of the change describes.
        self.described: set[int] = set()
        self._apart, self._limits = apart, limits
        self._touched: dict[ProposedJob, set[int]] = defaultdict(set)

    async def work_out(self) -> None:
        await self.estate.add_names(name for each in self.proposal for name in each.event.payload.names)
        await self._find_jobs()
        self.migrations = Migrations(self.jobs, self.estate)
        unchanged = [job for job in self.jobs if not job.is_changed]
        self._fill_in({job.proposed for job in unchanged})
        for job in self.jobs:
            job.note_sources(self.estate)
        for position, each in enumerate(self.proposal):
            self._apply_what_is_stated(position, each)
        for job in unchanged:
            self._put(job, self._effects_of_schemas(job.proposed))
        await self._read_until_settled()
        await self._note_undefined()

    async def _find_jobs(self) -> None:
        declared = [(position, each, key) for position, each in enumerate(self.proposal) if (key := each.job_key)]
        self.departures = await self.baseline.departures([each.event for each in self.proposal])
        stored = await self.baseline.jobs(self.departures.jobs.union(key for _, _, key in declared))
        ends = (end for job in stored.values() for flow in job.flows for end in (flow.source, flow.target))
        await self.estate.add_tables(ends)
        self.jobs = [ProposedJob(position, each, stored.get(key)) for position, each, key in declared]
        self.retired = [stored[key] for key in sorted(self.departures.jobs & stored.keys())]
        note_moved_files(self.jobs, self.retired, self.estate)
        self.by_identity = {job.identity: job for job in self.jobs}
        for job in self.jobs:
            if (sql := job.proposed.sql) and sql.routine:
                self.estate.add_routine(sql, is_changed=not job.stored or job.stored.query != job.proposed.query)
        for job in self.jobs:
            job.compare(self.estate)

    def _fill_in(self, unchanged: set[Proposed]) -> None:
        """The schema of a table that the change leaves as it is may tell what `*` gives."""
        for proposed in self.proposal:
            for name, schema in proposed.schemas.items():
                is_written = name in proposed.report.outputs if proposed.event.jobs else proposed.is_trusted(schema)
                if is_full(schema) and (proposed in unchanged or not is_written):
                    self.estate.table(name).fill_in(columns_of([schema]))

    def _apply_what_is_stated(self, position: int, proposed: Proposed) -> None:
        """Drops, and the schema of a dataset event."""
        turn = Turn(position, is_stated=True)
        if proposed.event.jobs:
            self.described |= self.estate.ids(proposed.schemas)
        else:
            name = proposed.event.payload.names[0].key
            self.described |= self.estate.ids([name])
            if (schema := proposed.schemas.get(name)) and proposed.is_trusted(schema):
                self.estate.table(name).put(turn, Effect(columns_of([schema])))
        for name in (each for each in proposed.dropped if not self.estate.is_part(each)):
            self.estate.table(name).put(turn, Effect(is_dropped=True))

    def _effects_of_schemas(self, proposed: Proposed) -> dict[int, Effect]:
        """Of a job whose code is the same. A script's schemas only repeat its code."""
        if proposed.is_script or proposed.dialect == FLINK:
            return {}
        effects = {}
        for name in proposed.schemas.keys() & proposed.report.outputs.keys():
            schema, table = proposed.schemas[name], self.estate.table(name)
            columns = columns_of([schema]) if is_full(schema) and not proposed.has_stale_schemas else None
            effects[table.id] = Effect(columns, types=reported_types(proposed, schema, table), dialect=proposed.dialect)
        return effects

    async def _read_until_settled(self) -> None:
        """Collectors send a job after those that it reads, so one round is usually enough."""
        for _ in range(_MOST_READINGS):
            is_settled = True
            for job in self.jobs:
                if job.is_due(self.estate):
                    await job.read(self.estate, self._apart, self._limits)
                    self._put(job, await self._effects(job))
                    job.note_sources(self.estate)
                    is_settled = False
            if is_settled:
                return
        for job in [job for job in self.jobs if job.is_due(self.estate)]:
            self._put(job, {target: Effect(is_unknown=True) for target in self._touched[job]})

    async def _note_undefined(self) -> None:
        revisions = [job.revision for job in self.jobs]
        for sql in (job.sql for job in self.retired):
            if sql and sql.home and not sql.routine:
                request = SqlRequest("", sql.dialect, (), (), home=Home(sql.home.namespace, sql.home.default_schema))
                revisions.append(await self._apart(revise, request, sql.query))
        before = await self.estate.add_datasets(name for each in revisions if each for name in each.created_before)
        after = await self.estate.add_datasets(name for each in revisions if each for name in each.created)
        self.undefined = {table.id for table in set(before.values()).difference(after.values())} - self.described

    @property
    def dropped_routines(self) -> list[StoredJob]:
        """One that is dropped in order to be defined again is changed."""
        labels = {label for job in self.jobs if job.revision for label in job.revision.dropped_routines}
        labels -= {job.routine for job in self.jobs if job.is_changed}
        return [job.stored for job in self.jobs if job.stored and job.routine in labels]

    def named_by_ddl(self) -> set[int]:
        """The known tables that new statements rename or drop, though the same name may be there afterwards."""
        ddl = (each for job in self.jobs if job.revision for each in job.revision.ddl)
        keys = {name_key(*each.table) for each in ddl if isinstance(each, Rename | Drop)}
        return self.estate.ids(keys & self.estate.names.keys()) & self.estate.known

    def is_done_with(self, identity: int | str, target: int, tables: Iterable[int]) -> bool:
        """Whether that job is a migration that has written the target by the time that DDL changes these tables."""
        if (job := self.by_identity.get(identity)) is None or not job.proposed.is_script:
            return False
        changed = [self.estate.tables[each] for each in tables if each in self.estate.tables]
        altered = {turn for each in changed for turn in each.altered_in}
        defined = {turn for each in changed for turn in each.defined_in}
        # A new file may also make the table anew, as SQLite's migrations do to drop a column.
        altering = [
            each
            for each in (self.jobs if altered or defined else ())
            if each.turn in altered or (each.turn in defined and not each.stored)
        ]
        return self.migrations.has_run_before(job, target, altering)

    def _is_void(self, job: ProposedJob, target: int) -> bool:
        """A migration that has run is not changed by what a later one does to its sources."""
        is_done = not job.is_changed and self.is_done_with(job.identity, target, job.seen)
        return is_done or self.migrations.is_superseded(job, target)

    def _put(self, job: ProposedJob, effects: dict[int, Effect]) -> None:
        for asset_id in self._touched[job] | effects.keys():
            self.estate.tables[asset_id].put(job.turn, effects.get(asset_id))
        self._touched[job] = set(effects)

    async def _effects(self, job: ProposedJob) -> dict[int, Effect]:
        revision = job.revision or Revision()
        named = {*revision.altered, *revision.defined, *revision.dropped, *filter(None, revision.recomputed)}
        ids: dict[Dataset | None, int] = {
            name: each.id for name, each in (await self.estate.add_datasets(named)).items()
        }
        effects = await self._effects_of_writing(job, revision, ids)
        for dataset in (*revision.defined, *revision.altered, *revision.dropped):
            effect = effects.setdefault(ids[dataset], Effect(dialect=job.proposed.dialect))
            if defined := revision.defined.get(dataset):
                effect.schema = [SchemaColumn(name, kind or None, selectable=True) for name, kind in defined.items()]
            effect.is_unknown |= defined == {}
            effect.alterations = revision.altered.get(dataset, ())
            effect.is_dropped = dataset in revision.dropped and not self.migrations.is_superseded(job, ids[dataset])
            effect.retyped |= {each.column.casefold() for each in effect.alterations if each.retypes}
        return effects

    async def _effects_of_writing(
        self, job: ProposedJob, revision: Revision, ids: dict[Dataset | None, int]
    ) -> dict[int, Effect]:
        assert job.lineage is not None
        estate, analysis, flows = self.estate, job.result.analysis, job.stored.flows if job.stored else []
        old_relations, names = await self.baseline.relations(flows), defaultdict[int, set[Key]](set)
        for name in job.proposed.report.names() | analysis.names():
            names[estate.table(name).id].add(name)

        def writing(target: int, sources: dict[int, Evidence]) -> Writing:
            old = {
                each.source: _with_relations(each.evidence, old_relations) for each in flows if each.target == target
            }
            new = {source: _with_relations(each, job.relations) for source, each in sources.items()}
            recomputed = (each for table, each in revision.recomputed.items() if ids.get(table, target) == target)
            return Writing(
                job.proposed,
                estate.tables[target],
                names[target],
                old,
                new,
                analysis,
                is_changed=job.is_changed,
                recomputed=set[str]().union(*recomputed),
                revision=revision,
                passed_on=job.passed_on,
            )

        written = (each for each in job.lineage.sources.items() if each[0] != NOWHERE)
        return {
            target: effect_of(writing(target, sources), estate.tables)
            for target, sources in written
            if not self._is_void(job, target)
        }


def _with_relations(evidence: Evidence, sets: RelationSets) -> tuple[Evidence, Sequence[Relation]]:
    return evidence, sets[evidence.relations] if evidence.relations else ()
