"""Keeps the search index up to date. Most of that is left to the backlog, so that intake need not wait for it."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import accumulate

from sqlalchemy import func, literal, select

from domain.catalog.entities import EntityType
from domain.search.documents import Document, LabelKind
from domain.search.words import squeezed
from persistence.database import Transaction
from persistence.derive.vocabulary import count_words
from persistence.engine import Row
from persistence.reads.documents import documents_of
from persistence.tables import (
    assets,
    document_entries,
    document_labels,
    documents,
    jobs,
    schemas,
    systems,
    unindexed_entities,
)
from persistence.tables.columns import fold

UNINDEXED = select(unindexed_entities)
# A batch holds the writer for about a tenth of a second. Wide tables are told by the length of their schemas.
_ENTITIES_AT_ONCE, _CHARACTERS_AT_ONCE = 500, 250_000
_ENTRIES = {
    kind: select(*document_entries.c["entity_id", "document_id"]).where(document_entries.c.type == kind.value)
    for kind in EntityType
}


async def index_some(db: Transaction) -> bool:
    """Returns whether more is waiting."""
    is_asset = (unindexed_entities.c.type == EntityType.ASSET.value) & (schemas.c.id == unindexed_entities.c.entity_id)
    width = func.coalesce(select(func.length(schemas.c.schema_columns)).where(is_asset).scalar_subquery(), 0)
    query = UNINDEXED.add_columns(width.label("width")).order_by(*unindexed_entities.primary_key)
    rows = await db.rows(query.limit(_ENTITIES_AT_ONCE + 1))
    fitting = sum(total <= _CHARACTERS_AT_ONCE for total in accumulate(row.width for row in rows))
    batch = rows[: min(fitting + 1, _ENTITIES_AT_ONCE)]
    await _index(db, [(EntityType(row.type), row.entity_id) for row in batch])
    return len(batch) < len(rows)


async def index_marked(db: Transaction, *, only_urgent: bool) -> None:
    """Indexes what this transaction has marked, so that the next query's filters and lists are right."""
    marked = [entity for entity, is_urgent in db.unindexed.items() if is_urgent or not only_urgent]
    await _index(db, marked[:_ENTITIES_AT_ONCE])
    db.unindexed.clear()


async def mark_all_unindexed(db: Transaction) -> None:
    for kind, table in ((EntityType.ASSET, assets), (EntityType.JOB, jobs), (EntityType.SYSTEM, systems)):
        every = select(literal(kind.value, unindexed_entities.c.type.type), table.c.id)
        await db.execute(unindexed_entities.insert().from_select(["type", "entity_id"], every))


async def _index(db: Transaction, entities: Collection[tuple[EntityType, int]]) -> None:
    await db.delete(unindexed_entities, [{"type": int(kind), "entity_id": number} for kind, number in entities])
    for entity in entities:
        db.unindexed.pop(entity, None)
    # A system is listed while it has an asset.
    homes: set[int] = set()
    for kind in (EntityType.ASSET, EntityType.SYSTEM, EntityType.JOB):
        ids = {number for each, number in entities if each is kind} | (homes if kind is EntityType.SYSTEM else set())
        if ids:
            homes |= await _write_entries(db, kind, ids, await documents_of(db, kind, ids))


async def _write_entries(
    db: Transaction, kind: EntityType, ids: Collection[int], wanted: Mapping[int, list[Document]]
) -> set[int]:
    """Returns the systems of the documents that were added or removed."""
    keys = {document: document.key for document in dict.fromkeys(each for own in wanted.values() for each in own)}
    stored = await db.by_key(documents.c.key, keys.values(), documents.c.id)
    fresh = [document for document, key in keys.items() if key not in stored]
    added = dict(enumerate(fresh, await db.next_id(documents))) if fresh else {}
    numbers = {document: stored.get(key) for document, key in keys.items()}
    numbers |= {document: number for number, document in added.items()}

    new = {(entity_id, numbers[document]) for entity_id, own in wanted.items() for document in own}
    rows = await db.matching(_ENTRIES[kind], document_entries.c.entity_id, ids)
    old = {(row.entity_id, row.document_id) for row in rows}
    kind_id = int(kind)
    gone = [{"type": kind_id, "entity_id": entity_id, "document_id": number} for entity_id, number in old - new]
    await db.delete(document_entries, gone)
    await db.append(document_entries, [(entity_id, kind_id, number) for entity_id, number in sorted(new - old)])

    counts = Counter(number for _, number in new - old)
    counts.subtract(number for _, number in old - new)
    changed = await db.where(documents.c.id, counts.keys() - added.keys(), *documents.c["id", "entry_count"])
    totals = {row.id: row.entry_count + counts[row.id] for row in changed if counts[row.id]}
    await db.update(documents.c.entry_count, {number: total for number, total in totals.items() if total})
    removed = await db.where(documents.c.id, [each for each in totals if not totals[each]], *documents.c)
    await _remove(db, removed)
    await _add(db, added, counts)
    return {each.system_id for some in (removed, fresh) for each in some if each.system_id}


async def _remove(db: Transaction, rows: Collection[Row]) -> None:
    labels = await db.where(document_labels.c.document_id, [row.id for row in rows], *document_labels.primary_key)
    await db.delete(document_labels, [row.as_dict() for row in labels])
    await db.delete(documents, [{"id": row.id} for row in rows])
    await db.index_terms(documents, {row.id: row.terms for row in rows}, is_removal=True)
    await count_words(db, ((row.is_archived, row.terms.split()) for row in rows), -1)


async def _add(db: Transaction, added: Mapping[int, Document], counts: Mapping[int | None, int]) -> None:
    terms = {number: document.terms() for number, document in added.items()}
    texts = {number: " ".join(each) for number, each in terms.items()}
    rows = [
        {
            "id": number,
            "key": document.key,
            "type": int(document.type),
            "system_id": document.system_id,
            "is_archived": document.is_archived,
            "entry_count": counts[number],
            "name": document.name,
            "label": squeezed(document.label),
            "column_key": fold(document.name) if document.type is EntityType.COLUMN else None,
            "terms": texts[number],
        }
        for number, document in added.items()
    ]
    await db.insert(documents, rows)
    await db.index_terms(documents, texts, is_removal=False)
    labels = [
        {
            "document_id": number,
            "term": each.own_term,
            "bare_term": each.bare_term if each.kind is LabelKind.TAG else None,
            "kind": each.kind.value,
            "name": each.name,
            "value": each.value,
            "search_text": each.text.casefold(),
        }
        for number, document in added.items()
        for each in document.labels
    ]
    await db.insert(document_labels, labels)
    await count_words(db, zip((each.is_archived for each in added.values()), terms.values(), strict=True), 1)
