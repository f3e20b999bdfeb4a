"""The write path's one shortcut: what an event only repeats is not derived again.

Each function may leave out whatever it is unsure of, and the tests hold the graph equal to that with none.
"""

from collections.abc import Collection

import msgspec
from sqlalchemy import exists, select, tuple_

from domain.history.lifecycle import EntryKind
from domain.history.steps import Step, StepContent
from domain.keys import Key
from persistence.database.transaction import AnySelect, Transaction
from persistence.engine.dialects.base import Dialect, Parameter, unindexed
from persistence.record.lifecycle import MarkChanges
from persistence.record.names import SavedNames
from persistence.tables import assets, names, steps


async def settled_names(db: Transaction, saved: SavedNames, marks: MarkChanges) -> set[Key]:
    """Those that were only reported again, and are their asset's one name: later times change nothing there."""
    unsettled = {mark.name for mark in marks.removed}.union(
        saved.changed, (mark.name for mark in marks.added if mark.effect is not EntryKind.WRITTEN)
    )
    repeated = {name_id: key for key, name_id in saved.ids.items() if key not in unsettled}
    return {repeated[name_id] for (name_id,) in await db.look_up(_lone_names, ids=repeated)} if repeated else set()


def _lone_names(sql: Dialect) -> AnySelect:
    # An asset's id is that of one of its names.
    others = exists().where(names.c.asset_id == assets.c.id, names.c.id != assets.c.id)
    is_present = unindexed(assets.c.archived_at).is_(None)
    return select(assets.c.id).where(sql.among(assets.c.id, Parameter("ids")), is_present, ~others)


async def echoes(db: Transaction, changed: Collection[tuple[int, Step]]) -> set[tuple[int, Step]]:
    """Those that say what the job's step before them said, with no more force. No flow depends on them."""
    if not changed:
        return set()
    numbered = list(changed)
    places = [(number, job_id, step.at, step.tiebreak) for number, (job_id, step) in enumerate(numbered)]
    return {
        numbered[number]
        for number, text in await db.look_up(_contents_before, places=places)
        if text and numbered[number][1].content.repeats(_content(text))
    }


def _contents_before(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("places"), number=int, job_id=int, at=int, tiebreak=str)
    earlier = select(steps.c.content).where(
        steps.c.job_id == wanted.c.job_id,
        steps.c.at <= wanted.c.at,
        tuple_(steps.c.at, steps.c.tiebreak) < tuple_(wanted.c.at, wanted.c.tiebreak),
    )
    last = earlier.order_by(steps.c.at.desc(), steps.c.tiebreak.desc()).limit(1).scalar_subquery()
    return select(wanted.c.number, last)


_content = msgspec.json.Decoder(StepContent).decode
