"""What typed text asks of the index. Hits come in tiers, so that a first page need not rank every match."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from domain.catalog.entities import EntityType
from domain.search.documents import ARCHIVED_TERM, Field, Label, exact_term, system_term, type_term
from domain.search.terms import Condition, Term, all_of, any_of, holds, without
from domain.search.words import runs_of, squeezed, typed_words

# Beyond this many words that begin with a typed one, the index itself looks for the prefix.
MOST_COMPLETIONS = 24
SHORTEST_CORRECTED = 4
_MOST_WORDS = 32
_MOST_SPELLINGS = 20
_FIELDS = list(Field)
_NAMES = _FIELDS[: _FIELDS.index(Field.ALIAS) + 1]
_LAST_PART = re.compile(r"(.*[^\s.])[\s.]+([^\s.]+)", re.DOTALL)
_SHOWN_FIELDS = {"name": Field.NAME, "aliases": Field.ALIAS, "tags": Field.TAG, "owners": Field.OWNER}


class SearchFilter(NamedTuple):
    types: frozenset[EntityType] | None = None
    system_id: int | None = None
    labels: tuple[Label, ...] = ()
    include_archived: bool = False

    def narrow(self, condition: Condition | None) -> Condition | None:
        parts = [condition, *(Term(each.term) for each in self.labels)]
        if self.types is not None:
            parts.append(any_of(Term(type_term(each)) for each in sorted(self.types)))
        if self.system_id is not None:
            parts.append(Term(system_term(self.system_id)))
        return without(all_of(parts), None if self.include_archived else Term(ARCHIVED_TERM))


class Word(NamedTuple):
    text: str
    is_prefix: bool

    @property
    def is_in_vocabulary(self) -> bool:
        """Numbers are left out of it, since there is no end to them."""
        return not self.text[0].isdigit()


# The indexed terms that each typed word stands for. A word that is missing here is looked for as it is.
Readings = Mapping[Word, Collection[str]]


def words_in(text: str) -> list[Word]:
    """Any word may be cut short, but a number or a lone letter only at the end: `s3 raw` is no `sales_30_raw`."""
    words = [word for run in runs_of(text) for word in typed_words(run)][:_MOST_WORDS]
    is_short = (word[0].isdigit() or (len(word) == 1 and word.isascii()) for word in words[:-1])
    return [Word(word, not short) for word, short in zip(words, [*is_short, False], strict=False)]


def table_and_column(text: str) -> tuple[str, str] | None:
    """The two halves of `orders.total`."""
    found = _LAST_PART.fullmatch(text)
    return (found[1], found[2]) if found and runs_of(found[1]) and runs_of(found[2]) else None


class Query:
    def __init__(self, text: str, readings: Readings) -> None:
        self._text, self._words, self._readings = text, words_in(text), readings
        self.exact = any_of(Term(exact_term(each)) for each in self._spellings()) if text else None
        self.in_names = self._within(_NAMES)
        self.anywhere = self._within(_FIELDS) if text else any_of(Term(type_term(each)) for each in EntityType)

    def tiers(self) -> tuple[list[Condition | None], list[Condition | None]]:
        """By name: exactly, by the label, by the rest. And otherwise: by a tag or an owner, by the description."""
        in_label, undescribed = self._within([Field.LABEL]), self._within(_FIELDS[:-1])
        return (
            [self.exact, without(in_label, self.exact), without(self.in_names, in_label)],
            [without(undescribed, self.in_names), without(self.anywhere, undescribed)],
        )

    def rank(self, kind: EntityType, name: str, label: str) -> tuple[int, int, int, int]:
        """Within a tier, the least comes first. Its label is squeezed."""
        typed = self._text.casefold()
        rest = label
        for word in self._words:
            rest = rest.replace(word.text, "", 1)
        folded = name.casefold()
        return 0 if folded == typed else 1 if _ends_in(folded, typed) else 2, kind.value, len(rest), len(name)

    def matched_field(self, terms: Sequence[str], name: str, label: str) -> str:
        """The first field by which all the words have been found."""
        if holds(self.exact, [exact_term(name), exact_term(label)]) or not self._text:
            return "name"
        if holds(self.exact, terms):
            return "name" if holds(self._all_words(_FIELDS[:2]), terms) else "aliases"
        within = ((shown, _FIELDS[: _FIELDS.index(last) + 1]) for shown, last in _SHOWN_FIELDS.items())
        return next((shown for shown, fields in within if holds(self._all_words(fields), terms)), "description")

    def _within(self, fields: Sequence[Field]) -> Condition | None:
        return any_of([self.exact, self._all_words(fields)])

    def _all_words(self, fields: Sequence[Field]) -> Condition | None:
        letters = list(map(str, fields))

        def terms(word: Word) -> Iterator[Term]:
            if word in self._readings:
                return (Term(term) for term in sorted(self._readings[word]) if term[0] in letters)
            return (Term(letter + word.text, word.is_prefix) for letter in letters)

        return all_of(any_of(terms(word)) for word in dict.fromkeys(self._words))

    def _spellings(self) -> set[str]:
        """The text itself, and what it would be without its typing mistakes."""
        choices = [self._corrections(word) or [word.text] for word in self._words]
        is_corrected = any(map(self._corrections, self._words))
        return {squeezed(self._text), *map("".join, islice(product(*choices), _MOST_SPELLINGS if is_corrected else 0))}

    def _corrections(self, word: Word) -> list[str]:
        meant = sorted({term[1:] for term in self._readings.get(word, ())})
        return [] if any(each.startswith(word.text) for each in meant) else meant


def _ends_in(name: str, typed: str) -> bool:
    return name.endswith(typed) and name[-len(typed) - 1 : -len(typed)] in (".", "/")
