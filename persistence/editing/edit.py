from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from domain.access import Caller
from domain.instants import Instant, now
from domain.keys import Blobs, key_of
from domain.limits import Limits
from persistence.database import Transaction
from persistence.database.blobs import save_blobs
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
        await self.audit_all([(entity_id, before, after)])

    async def audit_all(self, changes: Iterable[tuple[str, object, object]]) -> None:
        contents, first = Blobs(), await self.db.next_id(audits)
        rows = [
            {
                "id": number,
                "at": self.at,
                "actor": self.caller.name,
                "action": self.action,
                "entity_id": entity_id,
                "entity_key": key_of(entity_id),
                "before_key": None if before is None else contents.add(before),
                "after_key": None if after is None else contents.add(after),
            }
            for number, (entity_id, before, after) in enumerate(changes, first)
        ]
        await save_blobs(self.db, contents)
        await self.db.insert(audits, rows)
