"""Tags and owners, as the search index has them."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, func, select, union_all

from domain.catalog.entities import EntityType, LabelUse
from domain.search.documents import Label, LabelKind
from persistence.database import Transaction
from persistence.engine import AnySelect, Row
from persistence.engine.dialects.base import bigint_sum
from persistence.reads.paging import Listing, ListOwners
from persistence.tables import document_entries, document_labels, documents
from persistence.tables.columns import INDEXED_LENGTH


def documents_with(label: Label) -> ColumnElement[bool]:
    terms = document_labels.c["term", "bare_term"]
    return documents.c.id.in_(union_all(*(select(document_labels.c.document_id).where(t == label.term) for t in terms)))


def has_labels(entity_id: ColumnElement[int], kind: EntityType, labels: Collection[Label]) -> list[ColumnElement[bool]]:
    holders = select(document_entries.c.entity_id).where(
        documents.c.id == document_entries.c.document_id, documents.c.type == kind.value
    )
    return [entity_id.in_(holders.where(documents_with(each))) for each in labels]


def label_uses(count: ColumnElement[int], document_id: ColumnElement[int]) -> AnySelect:
    """Each label of these documents, with how many entities have it. Of several spellings it gives one."""
    spelling = (func.min(column).label(column.name) for column in document_labels.c["kind", "name", "value"])
    query = select(document_labels.c.term, *spelling, bigint_sum(count).label("uses"))
    return query.where(document_labels.c.document_id == document_id).group_by(document_labels.c.term)


def labels_in_use(_db: Transaction, _owner: ListOwners, kind: LabelKind, search: str | None) -> Listing[LabelUse]:
    used = label_uses(documents.c.entry_count, documents.c.id)
    used = used.where(document_labels.c.kind == kind.value, ~documents.c.is_archived)
    if search:
        used = used.where(document_labels.c.search_text.contains(search.casefold(), autoescape=True))
    sort_key = func.substr(func.min(document_labels.c.search_text), 1, INDEXED_LENGTH, type_=documents.c.name.type)
    return Listing(used.add_columns(sort_key.label("sort_key")), ("sort_key", "term"), _build)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[LabelUse]:
    return [LabelUse(row.name, row.value, row.uses) for row in rows]
