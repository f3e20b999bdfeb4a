"""Counts the documents that have each word, so that a word leaves the vocabulary with the last of them."""

from collections import Counter
from collections.abc import Iterable

from domain.search.documents import Field
from domain.search.words import is_in_vocabulary
from persistence.database import Transaction
from persistence.tables import words

_FIELD_LETTERS = {field.value for field in Field}


async def count_words(db: Transaction, documents: Iterable[tuple[bool, list[str]]], sign: int) -> None:
    """Each document is given as whether it is archived, and its terms."""
    live, archived = Counter[str](), Counter[str]()
    for is_archived, terms in documents:
        (archived if is_archived else live).update(terms)
    changed = {term for term in {*live, *archived} if term[0] in _FIELD_LETTERS and is_in_vocabulary(term[1:])}
    stored = await db.where(words.c.word, {term[1:] for term in changed}, *words.c)
    before = {row.field + row.word: (row.live_count, row.archived_count) for row in stored}
    rows = [
        {
            "word": term[1:],
            "field": term[0],
            "backwards": term[:0:-1],
            "live_count": was_live + sign * live[term],
            "archived_count": was_archived + sign * archived[term],
        }
        for term in sorted(changed)
        for was_live, was_archived in [before.get(term, (0, 0))]
    ]
    await db.upsert(words, [row for row in rows if row["live_count"] or row["archived_count"]])
    await db.delete(words, [row for row in rows if not (row["live_count"] or row["archived_count"])])
