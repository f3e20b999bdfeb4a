"""What typed text asks of the index. Hits come in tiers, so that a first page need not rank every match."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Literal, NamedTuple

from domain.catalog.entities import EntityType
from domain.search.documents import ARCHIVED_TERM, Field, Label, exact_term, initial_term, system_term, type_term
from domain.search.terms import Condition, Term, all_of, any_of, holds, without
from domain.search.words import runs_of, squeezed, typed_words

# Beyond this many words that begin with a typed one, the index itself looks for the prefix.
MOST_COMPLETIONS = 24
SHORTEST_CORRECTED = 4
_MOST_WORDS = 32
_MOST_SPELLINGS = 20
_FIELDS = list(Field)
_NAMES = _FIELDS[: _FIELDS.index(Field.ALIAS) + 1]
_MOST_COLUMN_PARTS = 3
_BETWEEN_PARTS = re.compile(r"[\s.]+")
# What comes before the name in a pasted address.
_NAMESPACE = re.compile(r"^[A-Za-z][\w+]*://[^/\s]*/(?=\w)")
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


# The indexed terms that each typed word stands for. A word that is missing here is looked for as it is.
Readings = Mapping[Word, Collection[str]]


def words_in(text: str) -> list[Word]:
    """Any word may be cut short, but a number or a lone letter only at the end: `s3 raw` is no `sales_30_raw`."""
    words = [word for run in runs_of(_NAMESPACE.sub("", text)) for word in typed_words(run)][:_MOST_WORDS]
    is_short = (word[0].isdigit() or (len(word) == 1 and word.isascii()) for word in words[:-1])
    return [Word(word, not short) for word, short in zip(words, [*is_short, False], strict=False)]


def tables_and_columns(text: str) -> list[tuple[str, str]]:
    """The ways to read it as a table's name and a column's, as in `orders.total` or `customer first name`."""
    gaps = list(_BETWEEN_PARTS.finditer(text))[::-1][:_MOST_COLUMN_PARTS]
    return [halves for gap in gaps if all(map(runs_of, halves := (text[: gap.start()], text[gap.end() :])))]


class Tier(NamedTuple):
    condition: Condition | None
    # Set for a tier of columns that are found by their table's name.
    by_table: Literal["exactly", "loosely"] | None = None


class Query:
    def __init__(self, text: str, readings: Readings) -> None:
        self._text, self._words, self._readings = text, words_in(text), readings
        self.exact = any_of(Term(exact_term(each)) for each in self._spellings()) if text else None
        self.in_names = self._within(_NAMES)
        self.anywhere = self._within(_FIELDS) if text else any_of(Term(type_term(each)) for each in EntityType)

    def tiers(self) -> list[Tier]:
        """Columns have tiers of their own, since thousands of them may share a table's name."""
        in_label, undescribed = self._within([Field.LABEL]), self._within(_FIELDS[:-1])
        column, loosely_in_label = Term(type_term(EntityType.COLUMN)), without(in_label, self.exact)
        # The index would take long to gather all the words that begin with a lone letter.
        initial = Term(initial_term(self._words[0].text)) if [len(word.text) for word in self._words] == [1] else None
        return [
            Tier(without(self.exact, column)),
            Tier(None, "exactly" if "." in self._text else None),
            Tier(all_of([self.exact, column])),
            Tier(without(initial, any_of([self.exact, column]))),
            Tier(without(loosely_in_label, any_of([initial, column]))),
            Tier(all_of([loosely_in_label, column])),
            Tier(without(self.in_names, in_label)),
            Tier(None, "loosely"),
            Tier(without(undescribed, self.in_names)),
            Tier(without(self.anywhere, undescribed)),
        ]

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
