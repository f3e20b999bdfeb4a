"""How far the rereading has come. Each step saves this with its work, so any process can take the next."""

from enum import Enum

import msgspec
from sqlalchemy import select

from domain.forgetting.selection import Selection
from domain.instants import Instant
from persistence.database.blobs import as_text
from persistence.database.transaction import Transaction
from persistence.engine import Position
from persistence.tables import rereadings


class Purpose(Enum):
    UPGRADE = "upgrade"
    REBUILD = "rebuild"
    FORGET = "forget"


class Stage(Enum):
    """The stages, in the order in which they run."""

    CREATE_DRAFT = "making room"
    RESERVE_JOB_IDS = "reserving jobs' ids"
    READ_EVENTS = "reading events"
    RECOVER_RUNS = "recovering pruned runs"
    RECOVER_SILENT_RUNS = "recovering pruned parent runs"
    RECOVER_DECLARATIONS = "recovering pruned declarations"
    RECOVER_INVENTORIES = "recovering pruned inventories"
    RECOVER_JOBS = "recovering pruned jobs"
    RECOVER_NAMES = "recovering pruned datasets"
    BLANK_MESSAGES = "blanking unreadable messages"
    ANALYSE = "analysing SQL"
    KEEP_NAME_IDS = "keeping assets' ids"
    KEEP_JOB_IDS = "keeping jobs' ids"
    KEEP_SYSTEM_IDS = "keeping systems' ids"
    COPY_AUDIT = "copying the audit log"
    PUT_IN_PLACE = "putting the new graph in place"
    WIPE_FREE_SPACE = "wiping free space"
    CLEAR = "removing the old graph"
    EMPTY_LOG = "emptying the write-ahead log"


_CURRENT = 1
UNDER_WAY = select(rereadings.c.record).where(rereadings.c.id == _CURRENT)
_STAGES = list(Stage)
_WITH_DRAFT = _STAGES[1 : _STAGES.index(Stage.PUT_IN_PLACE) + 1]


class Rereading(msgspec.Struct, omit_defaults=True):
    purpose: Purpose
    # What to forget, and who asked for it.
    selection: Selection | None = None
    actor: str = ""
    asked_at: Instant = 0
    stage: Stage = Stage.CREATE_DRAFT
    # The last row that the stage has dealt with.
    after: Position = ()
    stepped_at: Instant = 0
    # Events that come once there is a draft go into it as they are stored, so none after this time needs reading.
    last_event_at: Instant = 0
    events_read: int = 0
    events_removed: int = 0
    events_changed: int = 0
    # The last audit entry whose contents the draft has.
    last_audit_id: int = 0


async def current_rereading(db: Transaction) -> Rereading | None:
    rows = await db.where(rereadings.c.id, [_CURRENT], rereadings.c.record)
    return msgspec.json.decode(rows[0].record, type=Rereading) if rows else None


async def open_draft(db: Transaction) -> Transaction | None:
    """The same transaction on the draft, if there is one."""
    state = await current_rereading(db)
    return db.draft() if state and state.stage in _WITH_DRAFT else None


async def begin_rereading(db: Transaction, state: Rereading) -> bool:
    """Returns False if another rereading is under way."""
    if await current_rereading(db):
        return False
    await save_rereading(db, state)
    return True


async def save_rereading(db: Transaction, state: Rereading) -> None:
    await db.upsert(rereadings, [{"id": _CURRENT, "record": as_text(state)}])


async def end_rereading(db: Transaction) -> None:
    await db.execute(rereadings.delete().where(rereadings.c.id == _CURRENT))


async def note_cancelled(db: Transaction, state: Rereading) -> None:
    """Leaves a row that tells the waiting command not to report success."""
    await db.upsert(rereadings, [{"id": state.asked_at, "record": as_text(Rereading(state.purpose))}])


async def was_cancelled(db: Transaction, state: Rereading) -> bool:
    return bool(await db.where(rereadings.c.id, [state.asked_at], rereadings.c.id))
