"""Takes a rereading one short step further."""

from collections.abc import Awaitable, Callable

from sqlalchemy import func, select

from domain.errors import InvalidInputError
from domain.events.decoder import Decoder
from domain.instants import now
from persistence.database import Database, Transaction, rereading
from persistence.database.rereading import Purpose, Rereading, Stage
from persistence.engine import Position
from persistence.engine.dialects.drafts import Drafts, drafts_of
from persistence.tables import DRAFTED, events
from persistence.upkeep.pacing import write_some
from persistence.upkeep.rereading import authored, identities, recovering
from persistence.upkeep.rereading.events import blank_messages, read_events, with_names

# Does a stage's next few rows, and returns where to go on. The stage is done when that is empty.
_Piece = Callable[[Transaction, Rereading, Decoder], Awaitable[Position]]

# These wait until the draft's SQL is analysed and its mappings are applied.
AFTER_BACKLOG = (Stage.ANALYSE, Stage.PUT_IN_PLACE)

# For a stage that has more to do, and needs no position to find it.
_AGAIN = (0,)


async def take_step(database: Database, seen: Rereading, decoder: Decoder) -> None:
    """Does nothing if another process has taken a step since `seen`, so that producers never wait for two."""
    stage = seen.stage

    async def step(db: Transaction) -> None:
        state = await rereading.current_rereading(db)
        if state is None or state != seen:
            return
        if stage is Stage.EMPTY_LOG:
            await rereading.end_rereading(db)
            return

        async def piece(db: Transaction, after: Position) -> Position:
            state.after = after
            return await _PIECES[stage](db, state, decoder)

        state.after = await write_some(piece, db, state.after)
        if not state.after:
            stages = [each for each in Stage if each not in _UPGRADING or state.purpose is Purpose.UPGRADE]
            state.stage = stages[stages.index(stage) + 1]
        state.stepped_at = now()
        await rereading.save_rereading(db, state)

    if stage is Stage.EMPTY_LOG:
        await database.read_once(lambda db: _drafts(db).empty_log())
    await database.write(step, retry_if_busy=False)


async def cancel_rereading(db: Transaction) -> Purpose:
    """Leaves the live tables as they are. The stages that clear the draft away are still to be taken."""
    state = await rereading.current_rereading(db)
    has_draft = await rereading.open_draft(db) is not None
    if state is None or not (has_draft or state.stage is Stage.CREATE_DRAFT):
        raise InvalidInputError("No rebuild or forget is under way, or it has taken effect already")
    if state.purpose is Purpose.UPGRADE:
        raise InvalidInputError("An upgrade is under way, and that cannot be cancelled")
    await rereading.note_cancelled(db, state)
    if has_draft:
        await _drafts(db).discard()
        await rereading.save_rereading(db, Rereading(state.purpose, stage=Stage.CLEAR))
    else:
        await rereading.end_rereading(db)
    return state.purpose


def _drafts(db: Transaction) -> Drafts:
    return drafts_of(db.dialect, db.run, DRAFTED)


async def _create_draft(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    await _drafts(db).create()
    state.selection = state.selection and await with_names(db, state.selection)
    (state.last_event_at,) = await db.values(select(func.coalesce(func.max(events.c.at), 0)))
    return ()


async def _nothing(*_: object) -> Position:
    return ()


async def _put_in_place(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    await authored.carry_over(db, state, decoder)
    await identities.reserve_what_is_gone(db)
    await authored.mark_annotated(db)
    await _drafts(db).put_in_place()
    db.changed_everything = True
    # The selection holds the forgotten names, so it must not stay in the database.
    state.selection = None
    return ()


async def _wipe_free_space(db: Transaction, *_: object) -> Position:
    return () if await _drafts(db).wipe_some_free_space() else _AGAIN


async def _clear(db: Transaction, *_: object) -> Position:
    return () if await _drafts(db).clear_some() else _AGAIN


_UPGRADING: dict[Stage, _Piece] = {
    Stage.RECOVER_RUNS: recovering.recover_runs,
    Stage.RECOVER_SILENT_RUNS: recovering.recover_silent_runs,
    Stage.RECOVER_DECLARATIONS: recovering.recover_declarations,
    Stage.RECOVER_INVENTORIES: recovering.recover_inventories,
    Stage.RECOVER_JOBS: recovering.recover_jobs,
    Stage.RECOVER_NAMES: recovering.recover_names,
    Stage.BLANK_MESSAGES: blank_messages,
}
_PIECES: dict[Stage, _Piece] = {
    Stage.CREATE_DRAFT: _create_draft,
    Stage.RESERVE_JOB_IDS: identities.reserve_job_ids,
    Stage.READ_EVENTS: read_events,
    **_UPGRADING,
    Stage.ANALYSE: _nothing,
    Stage.KEEP_NAME_IDS: identities.keep_name_ids,
    Stage.KEEP_JOB_IDS: identities.keep_job_ids,
    Stage.KEEP_SYSTEM_IDS: identities.keep_system_ids,
    Stage.COPY_AUDIT: authored.copy_audit,
    Stage.PUT_IN_PLACE: _put_in_place,
    Stage.WIPE_FREE_SPACE: _wipe_free_space,
    Stage.CLEAR: _clear,
}
