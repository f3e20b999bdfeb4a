from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from domain.access import Caller
from domain.instants import Instant, now
from domain.keys import key_of
from domain.limits import Limits
from persistence.database import Transaction
from persistence.database.blobs import save_blob
from persistence.tables import audits


@dataclass
class Edit:
    """One mutation in progress."""

    db: Transaction
    caller: Caller
    action: str
    limits: Limits
    at: Instant

    @classmethod
    async def begin(cls, db: Transaction, caller: Caller, action: str, limits: Limits) -> Self:
        # Edits are replayed by time, so each must be later than the last, even if a clock was set back.
        last = await db.values(select(audits.c.at).order_by(audits.c.id.desc()).limit(1))
        return cls(db, caller, action, limits, max([now(), *(at + 1 for at in last)]))

    async def audit(self, entity_id: str, before: object, after: object) -> None:
        row = {
            "id": await self.db.next_id(audits),
            "at": self.at,
            "actor": self.caller.name,
            "action": self.action,
            "entity_id": entity_id,
            "entity_key": key_of(entity_id),
            "before_key": None if before is None else await save_blob(self.db, before),
            "after_key": None if after is None else await save_blob(self.db, after),
        }
        await self.db.insert(audits, [row])
