"""What the index holds of an entity. Columns that are described alike in one system share a document."""

from collections.abc import Iterable, Iterator
from enum import IntEnum, StrEnum
from hashlib import blake2b
from typing import NamedTuple

from domain.catalog.entities import Asset, Column, Details, EntityType, Job, System, Tag
from domain.keys import Key, key_of
from domain.search.words import squeezed, words_of

# A folder may have a name for each of a million files, and PostgreSQL indexes at most 1 MB for one row.
MOST_ALIASES, _MOST_WORDS = 1_000, 2_000
_TRUE = "true"


class Field(StrEnum):
    """Each word is indexed behind the letter of the field that it stands in."""

    LABEL = "l"
    NAME = "n"
    ALIAS = "a"
    TAG = "t"
    OWNER = "o"
    DESCRIPTION = "d"


class LabelKind(IntEnum):
    TAG = 0
    OWNER = 1


class Label(NamedTuple):
    """A tag or an owner."""

    kind: LabelKind
    name: str
    value: str | None = None

    @property
    def term(self) -> str:
        """The same in any letter case."""
        return _term("f", str(self.kind.value), self.name.strip().casefold(), (self.value or "").strip().casefold())

    @property
    def bare_term(self) -> str | None:
        """The term of a filter that gives no value. One for `pii` is not meant to find `pii: false`."""
        return None if (self.value or "").casefold() == "false" else self._replace(value=None).term

    @property
    def own_term(self) -> str:
        """The term that an entity with it is counted under. A tag without a value is a true one."""
        return (self._replace(value=_TRUE) if self.kind is LabelKind.TAG and not self.value else self).term

    @property
    def text(self) -> str:
        return self.name if (self.value or _TRUE).casefold() == _TRUE else f"{self.name} {self.value}"


def tag_label(tag: Tag) -> Label:
    return Label(LabelKind.TAG, tag.key, tag.value)


def owner_label(owner: str) -> Label:
    return Label(LabelKind.OWNER, owner)


def exact_term(name: str) -> str:
    return _term("x", squeezed(name))


def initial_term(word: str) -> str:
    return "i" + word[0]


def type_term(kind: EntityType) -> str:
    return f"y{kind:d}"


def system_term(system_id: int) -> str:
    return f"s{max(system_id, 0)}"


ARCHIVED_TERM = "z"


class Document(NamedTuple):
    type: EntityType
    # Zero for a column, whose document is not one asset's.
    entity_id: int
    system_id: int | None
    is_archived: bool
    name: str
    label: str
    description: str | None
    labels: tuple[Label, ...]
    aliases: tuple[str, ...] = ()
    # An asset's namespace and name, as in a URL.
    address: str = ""

    @property
    def key(self) -> Key:
        """It begins with an id, so that new keys go to the end of their index, and columns sort by system."""
        return f"{self.type:d}{self.entity_id or self.system_id or 0:012}{key_of(self)[:24]}"

    def terms(self) -> list[str]:
        with_schema = ".".join(self.name.split(".")[-2:]) if self.type is EntityType.ASSET else self.name
        whole_names = {self.name, self.label, with_schema, self.address or self.name, *self.aliases}
        terms = [type_term(self.type), *set(map(exact_term, whole_names))]
        # A word counts for the first field that has it.
        seen = set[str]()
        for field, text in self._texts():
            words = [word for word in dict.fromkeys(words_of(text)) if word not in seen][:_MOST_WORDS]
            seen.update(words)
            terms += [field + word for word in words]
            terms += map(initial_term, words[:1] if field is Field.LABEL else ())
        terms += {term for each in self.labels[:_MOST_WORDS] for term in (each.own_term, each.bare_term) if term}
        terms += [system_term(self.system_id)] if self.system_id else []
        return [*terms, ARCHIVED_TERM] if self.is_archived else terms

    def _texts(self) -> Iterator[tuple[Field, str]]:
        yield Field.LABEL, self.label
        if self.name != self.label:
            yield Field.NAME, self.name
        if self.aliases:
            yield Field.ALIAS, " ".join(self.aliases)
        if self.labels:
            tags = (each for each in self.labels if each.kind is LabelKind.TAG and each.bare_term)
            yield Field.TAG, " ".join(each.text for each in tags)
            yield Field.OWNER, " ".join(each.name for each in self.labels if each.kind is LabelKind.OWNER)
        if self.description:
            yield Field.DESCRIPTION, self.description


def documents_of_asset(
    asset: Asset, aliases: Iterable[str], details: Details, columns: Iterable[Column]
) -> Iterator[Document]:
    place = asset.system.id if asset.system else None, asset.archived_at is not None
    other_names = _some(aliases, asset), f"{asset.namespace}/{asset.name}"
    yield Document(EntityType.ASSET, asset.id, *place, asset.name, asset.label, *_said(details), *other_names)
    kind, has_tags = EntityType.COLUMN, details.has_tags
    for column in columns:
        labels = _labels(details.tags(column), column.owners) if has_tags or column.annotation else ()
        yield Document(kind, 0, *place, column.name, column.name, column.description, labels)


def document_of_job(job: Job, details: Details) -> Document:
    return Document(EntityType.JOB, job.id, None, False, job.name, job.label, *_said(details), _some(job.aliases, job))


def document_of_system(system: System, details: Details) -> Document:
    return Document(EntityType.SYSTEM, system.id, system.id, False, system.name, system.name, *_said(details))


def _said(details: Details) -> tuple[str | None, tuple[Label, ...]]:
    return (None, ()) if details.is_blank else (details.description, _labels(details.tags(), details.owners))


def _labels(tags: Iterable[Tag], owners: Iterable[str]) -> tuple[Label, ...]:
    return tuple({each.own_term: each for each in (*map(tag_label, tags), *map(owner_label, owners))}.values())


def _some(aliases: Iterable[str], entity: Asset | Job) -> tuple[str, ...]:
    """The last by name, which of dated ones are the newest."""
    return tuple(sorted(set(aliases) - {entity.name})[-MOST_ALIASES:])


def _term(letter: str, *parts: str) -> str:
    return letter + blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()
