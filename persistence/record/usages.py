from collections.abc import Iterable
from typing import NamedTuple

from domain.instants import Instant
from persistence.database import Transaction
from persistence.tables import usages


class Usage(NamedTuple):
    name_id: int
    writes: bool
    job_id: int
    last_at: Instant


async def save_usages(db: Transaction, uses: Iterable[Usage]) -> None:
    latest = {use[:3]: use for use in sorted(uses)}
    await db.upsert(
        usages,
        [
            {"name_id": name_id, "writes": writes, "job_id": job_id, "last_at": at}
            for name_id, writes, job_id, at in latest.values()
        ],
        if_greater="last_at",
    )
