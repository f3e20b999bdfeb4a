"""A table may name a new location in each run. Its record keeps the latest, so that an event reads and writes few."""

from collections.abc import Iterable
from operator import itemgetter

from sqlalchemy import select

from domain.history.names import KEPT_SYMLINKS, NameRecord
from persistence.database import Transaction
from persistence.tables import earlier_symlinks, names

_EARLIER = select(earlier_symlinks).where(names.c.key == earlier_symlinks.c.target_key)


async def set_aside_symlinks(db: Transaction, changed: Iterable[NameRecord]) -> None:
    rows = []
    for name in (each for each in changed if len(each.symlinks) > 2 * KEPT_SYMLINKS):
        links = sorted(name.symlinks.items(), key=itemgetter(1))
        rows += [{"name_key": name.key, "target_key": key, "at": at} for key, at in links[:-KEPT_SYMLINKS]]
        name.symlinks = dict(links[-KEPT_SYMLINKS:])
    await db.upsert(earlier_symlinks, rows, if_greater="at")


async def add_earlier_symlinks(db: Transaction, found: Iterable[NameRecord]) -> None:
    full = {name.key: name.symlinks for name in found if len(name.symlinks) >= KEPT_SYMLINKS}
    for row in await db.matching(_EARLIER, earlier_symlinks.c.name_key, full):
        symlinks = full[row.name_key]
        symlinks[row.target_key] = max(row.at, symlinks.get(row.target_key, row.at))
