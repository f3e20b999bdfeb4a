"""What a reader sees: assets, jobs, runs, links and systems as they stand."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from domain import openlineage
from domain.history.facts import FacetKeys
from domain.history.runs import RunState
from domain.identity.assets import AssetKind
from domain.instants import Instant
from domain.json_values import convert
from domain.keys import Key
from domain.known_facets import facet_kind
from domain.lineage.evidence import Basis
from domain.lineage.view import Origin, View
from domain.naming.technologies import PathSegment
from domain.relations import TransformationType


class ProcessingType(Enum):
    BATCH = "BATCH"
    STREAMING = "STREAMING"
    SERVICE = "SERVICE"


class EntityType(IntEnum):
    # Hits that are equally good come in this order.
    ASSET = 0
    SYSTEM = 1
    JOB = 2
    COLUMN = 3


class QualifiedName(NamedTuple):
    namespace: str
    name: str


class Tag(NamedTuple):
    key: str
    value: str | None


class Code(NamedTuple):
    language: str
    text: str


class Annotation(NamedTuple):
    description: str | None = None
    owners: tuple[str, ...] = ()
    tags: tuple[Tag, ...] = ()
    version: int = 0


class Compact(msgspec.Struct, eq=False, gc=False):
    """A result may hold 100,000 of these, so they skip the garbage collector and compare by identity."""


class System(Compact):
    id: int
    origin: Origin
    name: str
    # Only a virtual entity can be deleted. Views of the past still show it.
    deleted: bool = False


class Asset(Compact):
    id: int
    origin: Origin
    kind: AssetKind
    namespace: str | None
    name: str
    label: str
    archived_at: Instant | None
    system: System | None
    # The id of the name that is shown. Annotations and virtual jobs attach to that name.
    name_id: int
    # Parsed on demand, since most walks do not select the path.
    path_json: str

    @property
    def deleted(self) -> bool:
        return self.origin is Origin.VIRTUAL and self.archived_at is not None

    @property
    def path(self) -> list[PathSegment]:
        return msgspec.json.decode(self.path_json, type=list[PathSegment])


class Column(Compact):
    asset: Asset
    name: str
    type: str | None = None
    reported_description: str | None = None
    annotation: Annotation | None = None

    @property
    def description(self) -> str | None:
        return (self.annotation and self.annotation.description) or self.reported_description

    @property
    def owners(self) -> tuple[str, ...]:
        return self.annotation.owners if self.annotation else ()


class Job(Compact):
    id: int
    origin: Origin
    namespace: str | None
    name: str
    producer: str
    path: list[PathSegment]
    technology_id: str | None
    data_source_id: int | None
    processing_type: ProcessingType | None
    parent_id: int | None
    last_run_key: Key | None
    facet_keys: FacetKeys
    deleted: bool
    overdue_at: Instant | None
    depends_on: tuple[tuple[str, str], ...]
    aliases: Collection[str]
    is_test: bool

    @property
    def label(self) -> str:
        return self.path[-1].name


ENTITY_TYPES: dict[type, EntityType] = {Asset: EntityType.ASSET, Job: EntityType.JOB, System: EntityType.SYSTEM}


class Run(Compact):
    key: Key
    run_id: str
    job_id: int
    state: RunState
    started_at: Instant | None
    ended_at: Instant | None
    parent_key: Key | None
    facet_keys: FacetKeys
    senders: list[str]

    @property
    def duration_seconds(self) -> float | None:
        if self.started_at is None or self.ended_at is None:
            return None
        return (self.ended_at - self.started_at) / 1e6


class RunAsset(NamedTuple):
    asset: Asset
    row_count: int | None
    byte_count: int | None
    facet_keys: FacetKeys


class Link(Compact):
    source: Asset
    target: Asset
    origin: Origin
    basis: Basis
    job_count: int
    view: View

    @property
    def ends(self) -> tuple[int, int]:
        return self.source.id, self.target.id


class SystemLink(Compact):
    source: System
    target: System
    origin: Origin
    job_count: int
    view: View

    @property
    def ends(self) -> tuple[int, int]:
        return self.source.id, self.target.id


class ColumnRelation(Compact):
    source_asset: Asset
    source_column: str
    target_asset: Asset
    target_column: str | None
    type: TransformationType | None
    direct: bool | None
    masking: bool
    description: str | None
    job_id: int

    @property
    def ends(self) -> tuple[int, int]:
        return self.source_asset.id, self.target_asset.id


class HierarchyEntry(NamedTuple):
    level: str
    name: str
    total: int
    asset: Asset | None
    job: Job | None


class SearchHit(NamedTuple):
    entity: Asset | Column | Job | System
    matched_field: str


class LabelUse(NamedTuple):
    """A tag or an owner, with how many entities have it."""

    name: str
    value: str | None
    total: int


class FacetCount(NamedTuple):
    value: str
    total: int
    system: System | None = None
    tag: Tag | None = None

    @staticmethod
    def of_label(name: str, value: str | None, total: int, *, is_tag: bool) -> "FacetCount":
        shown = name if value in (None, "", "true") else f"{name}={value}"
        return FacetCount(shown, total, tag=Tag(name, value) if is_tag else None)


class AuditEntry(NamedTuple):
    at: Instant
    actor: str
    action: str
    entity_id: str
    before_key: Key | None
    after_key: Key | None


@dataclass
class Details:
    """What producers and people have said of an entity. The facets were checked when they arrived."""

    facets: dict[str, Any] = field(default_factory=dict)
    annotation: Annotation | None = None
    # Only a virtual entity has these two.
    own_description: str | None = None
    version: int | None = None

    def select(self, names: list[str] | None) -> dict[str, Any]:
        return {name: facet for name, facet in self.facets.items() if names is None or name in names}

    @property
    def description(self) -> str | None:
        written = (self.annotation and self.annotation.description) or self.own_description
        return written or convert(self.facets.get("documentation", {}), openlineage.Documentation).description

    @property
    def owners(self) -> list[str]:
        owners = convert(self.facets.get("ownership", {}), openlineage.Ownership).owners
        added = self.annotation.owners if self.annotation else ()
        return list(dict.fromkeys([*(owner.name for owner in owners or ()), *added]))

    def tags(self, column: Column | None = None) -> list[Tag]:
        """The tags of one column, or without a column those of the entity."""
        annotation = (column or self).annotation
        added = annotation.tags if annotation else ()
        return list(dict.fromkeys([*self._reported_tags.get(column.name.casefold() if column else "", ()), *added]))

    @property
    def has_tags(self) -> bool:
        """Whether any were reported, for the entity or a column."""
        return bool(self._reported_tags)

    @property
    def is_blank(self) -> bool:
        return not (self.facets or self.annotation or self.own_description)

    @cached_property
    def _reported_tags(self) -> dict[str, list[Tag]]:
        by_column = defaultdict(list)
        for facet in (each for name, each in self.facets.items() if facet_kind(name) == "tags"):
            for tag in convert(facet, openlineage.Tags).tags or ():
                by_column[(tag.field or "").casefold()].append(Tag(tag.key, tag.text))
        return by_column

    @property
    def code(self) -> Code | None:
        if sql := self.facets.get("sql"):
            return Code("sql", convert(sql, openlineage.Sql).query)
        if facet := self.facets.get("sourceCode"):
            source = convert(facet, openlineage.SourceCode)
            return Code(source.language, source.source_code)
        return None

    @property
    def error(self) -> str | None:
        facet = self.facets.get("errorMessage")
        return convert(facet, openlineage.ErrorMessage).message if facet else None
