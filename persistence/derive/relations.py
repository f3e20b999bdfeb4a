"""Stores the sets of column relations, which flows share."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import select

from domain.keys import Key
from domain.relations import Directness, Relation, RelationSets
from persistence.database import Transaction
from persistence.tables import relations
from persistence.tables.columns import fold

_RELATION_SETS = select(relations.c.set_key).where(relations.c.position == 0)


async def load_relation_sets(db: Transaction, keys: Collection[Key], sets: RelationSets) -> None:
    columns = relations.c["set_key", "position", "target_column", "source_column", "type", "directness", "masking"]
    rows = await db.where(relations.c.set_key, keys, *columns, relations.c.description)
    by_set = defaultdict(list)
    for row in sorted(rows):
        by_set[row.set_key].append(
            Relation(
                row.target_column, row.source_column, row.type, Directness(row.directness), row.masking, row.description
            )
        )
    sets.update((key, tuple(each)) for key, each in by_set.items())


async def save_relation_sets(db: Transaction, keys: set[Key], sets: RelationSets) -> None:
    known = [row.set_key for row in await db.matching(_RELATION_SETS, relations.c.set_key, keys)]
    rows = [
        (key, position, source, target, fold(source), fold(target), kind, directness, masking, text, text.casefold())
        for key in keys.difference(known)
        for position, (target, source, kind, directness, masking, text) in enumerate(sets[key])
    ]
    await db.append(relations, rows)
