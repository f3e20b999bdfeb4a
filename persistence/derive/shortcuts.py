"""Fast paths: what an event only repeats is not derived again.

Either function may always return less, and a test checks that the graph is the same if both return nothing.
"""

from sqlalchemy import case, exists, select, tuple_

from domain.history.lifecycle import EntryKind
from domain.history.steps import Step
from domain.instants import BEGINNING
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import AnySelect, Dialect, Parameter, finds_any, unindexed
from persistence.reads.records import step_of
from persistence.reads.steps import latest_step, other_steps
from persistence.record.history import HistoryChanges
from persistence.tables import assets, flows, names, steps

# An asset's id is that of one of its names.
_HAS_OTHER_NAMES = exists().where(names.c.asset_id == assets.c.id, names.c.id != assets.c.id)
_LONE_NAMES = select(assets.c.id).where(unindexed(assets.c.archived_at).is_(None), ~_HAS_OTHER_NAMES)


async def unchanged_names(db: Transaction, history: HistoryChanges) -> set[Key]:
    """Names that were only reported again, and are their asset's one name. Later times change nothing about those."""
    added = (entry for entry in history.lifecycle.added if entry.kind is not EntryKind.WRITTEN)
    changed = {entry.name for entry in (*added, *history.lifecycle.removed)}.union(history.names)
    repeated = {name_id: key for key, name_id in history.name_ids.items() if key not in changed}
    return {repeated[row.id] for row in await db.matching(_LONE_NAMES, assets.c.id, repeated)}


async def repeated_steps(db: Transaction, history: HistoryChanges) -> set[tuple[int, Step]]:
    """The steps on which no flow depends.

    Each repeats the job's step before it, under the same schemas, and no other job can have come between the two.
    """
    if not history.steps:
        return set()
    numbered = [each for each in history.steps if len(each[1].content.runs) == 1]
    places = [
        (number, job_id, step.at, step.tiebreak, as_text(step.content.runs))
        for number, (job_id, step) in enumerate(numbered)
    ]
    return {
        (job_id, step)
        for row in await db.look_up(_steps_before, places=places)
        for (job_id, step), before in [(numbered[row.number], step_of(row))]
        if step.repeats(before)
        and min(step.read_times + before.read_times) >= history.steady_from.get(job_id, BEGINNING)
    }


def _steps_before(sql: Dialect) -> AnySelect:
    """The step before each place, unless since then its job has shared a table that someone replaces."""
    wanted = sql.inline_table(Parameter("places"), number=int, job_id=int, at=int, tiebreak=str, runs=str)
    own, other = flows.alias(), flows.alias()
    is_before = tuple_(other_steps.c.at, other_steps.c.tiebreak) < tuple_(wanted.c.at, wanted.c.tiebreak)
    last = latest_step(steps.c.key, wanted.c.job_id, other_steps.c.at <= wanted.c.at, is_before)
    rivals = (
        select(other.c.job_id)
        .where(other.c.target_id == own.c.target_id, other.c.valid_until >= steps.c.at, other.c.job_id != own.c.job_id)
        .correlate(own, steps)
    )
    shared = (
        select(own.c.job_id)
        .where(
            own.c.job_id == steps.c.job_id,
            unindexed(own.c.valid_until) >= steps.c.at,
            unindexed(own.c.target_id) != NOWHERE,
            (own.c.replaces & finds_any(rivals)) | finds_any(rivals.where(other.c.replaces)),
        )
        .correlate(steps)
    )
    is_before = (steps.c.job_id == wanted.c.job_id) & (steps.c.key == last)
    # In this order, since a job that says something new in each run has many flows.
    may_repeat = case((steps.c.content.contains(wanted.c.runs), ~finds_any(shared)))
    return select(wanted.c.number, steps).join_from(wanted, steps, is_before).where(may_repeat)
