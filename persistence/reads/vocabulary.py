"""Completes and corrects typed words, by those that the index has."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, func, literal, select, true, union_all

from domain.search.queries import MOST_COMPLETIONS, SHORTEST_CORRECTED, Readings, Word
from domain.search.words import is_in_vocabulary, is_one_slip_apart
from persistence.database import Transaction
from persistence.engine import AnySelect
from persistence.tables import words

_LAST = chr(0x10FFFF)
_MOST_CANDIDATES = 5_000


async def readings_of(db: Transaction, typed: Collection[Word], *, include_archived: bool) -> Readings:
    """A word is corrected only if no indexed word is it, or begins with it."""
    known = select(*words.c["word", "field"]).where(true() if include_archived else words.c.live_count > 0)
    asked = sorted({word for word in typed if is_in_vocabulary(word.text)})
    found: dict[Word, list[str]] = {word: [] for word in asked}
    for row in await db.rows(_each([_completions(known, word) for word in asked])) if asked else ():
        found[asked[row.number]].append(row.field + row.word)

    unknown = [word for word in asked if not found[word] and len(word.text) >= SHORTEST_CORRECTED]
    queries = [query for word in unknown for query in _similar(known, word.text)]
    candidates = await db.rows(_each(queries)) if unknown else []
    for position, word in enumerate(unknown):
        own = {(row.word, row.field) for row in candidates if row.number // 2 == position}
        near = [each for each in own if is_one_slip_apart(word.text, each[0])]
        begun = [each for each in own if _begins_alike(word.text, each[0])] if word.is_prefix else []
        best = sorted(begun, key=lambda each: (each not in near, len(each[0]), each)) if not near else sorted(near)
        found[word] = [field + text for text, field in best[:MOST_COMPLETIONS]]
    return {word: terms for word, terms in found.items() if len(terms) <= MOST_COMPLETIONS}


def _begins_alike(typed: str, word: str) -> bool:
    """For a mistake in a word that is not finished yet."""
    return any(is_one_slip_apart(typed, word[: len(typed) + more]) for more in (0, 1))


def _completions(known: AnySelect, word: Word) -> AnySelect:
    fits = _begins_with(words.c.word, word.text) if word.is_prefix else words.c.word == word.text
    return known.where(fits).limit(MOST_COMPLETIONS + 1)


def _similar(known: AnySelect, typed: str) -> tuple[AnySelect, AnySelect]:
    """One mistake leaves either the start or the end of a word as it is. The middle letter may move either way."""
    middle, length = len(typed) // 2, func.length(words.c.word)
    query = known.where(length >= len(typed) - 1).limit(_MOST_CANDIDATES)
    return (
        query.where(_begins_with(words.c.word, typed[:middle])).order_by(length, words.c.word),
        query.where(_begins_with(words.c.backwards, typed[:middle:-1]), length <= len(typed) + 1),
    )


def _begins_with(column: ColumnElement[str], start: str) -> ColumnElement[bool]:
    return (column >= start) & (column < start + _LAST)


def _each(queries: list[AnySelect]) -> CompoundSelect[Any]:
    """Their rows, each with the `number` of its query."""
    parts = (select(query.subquery(), literal(number).label("number")) for number, query in enumerate(queries))
    return union_all(*parts)
