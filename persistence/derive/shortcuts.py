"""Fast paths: what an event only repeats is not derived again.

Either function may always return less, and a test checks that the graph is the same if both return nothing.
"""

from collections.abc import Collection

import msgspec
from sqlalchemy import exists, select, tuple_

from domain.history.lifecycle import EntryKind
from domain.history.steps import Step, StepContent
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, unindexed
from persistence.record.history import HistoryChanges
from persistence.tables import assets, names, steps

# An asset's id is that of one of its names.
_HAS_OTHER_NAMES = exists().where(names.c.asset_id == assets.c.id, names.c.id != assets.c.id)
_LONE_NAMES = select(assets.c.id).where(unindexed(assets.c.archived_at).is_(None), ~_HAS_OTHER_NAMES)


async def unchanged_names(db: Transaction, history: HistoryChanges) -> set[Key]:
    """Names that were only reported again, and are their asset's one name. Later times change nothing about those."""
    added = (entry for entry in history.lifecycle.added if entry.kind is not EntryKind.WRITTEN)
    changed = {entry.name for entry in (*added, *history.lifecycle.removed)}.union(history.names)
    repeated = {name_id: key for key, name_id in history.name_ids.items() if key not in changed}
    return {repeated[row.id] for row in await db.matching(_LONE_NAMES, assets.c.id, repeated)}


async def repeated_steps(db: Transaction, changed: Collection[tuple[int, Step]]) -> set[tuple[int, Step]]:
    """The steps that repeat the job's step before them, with no stronger effect. No flow depends on them."""
    if not changed:
        return set()
    numbered = list(changed)
    places = [(number, job_id, step.at, step.tiebreak) for number, (job_id, step) in enumerate(numbered)]
    return {
        numbered[row.number]
        for row in await db.look_up(_contents_before, places=places)
        if row.before and numbered[row.number][1].content.repeats(msgspec.json.decode(row.before, type=StepContent))
    }


def _contents_before(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("places"), number=int, job_id=int, at=int, tiebreak=str)
    earlier = select(steps.c.content).where(
        steps.c.job_id == wanted.c.job_id,
        steps.c.at <= wanted.c.at,
        tuple_(steps.c.at, steps.c.tiebreak) < tuple_(wanted.c.at, wanted.c.tiebreak),
    )
    last = earlier.order_by(steps.c.at.desc(), steps.c.tiebreak.desc()).limit(1).label("before")
    return select(wanted.c.number, last)
