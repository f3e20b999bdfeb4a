"""The parts of dbt's files that are read. The rest is skipped while parsing, which keeps a large project small."""

import re
from datetime import datetime
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import field

from domain.errors import InvalidInputError
from domain.history import exposures

_SCHEMA_VERSION = re.compile(r"/dbt/([\w-]+)/v(\d+)")


class Shape(msgspec.Struct, gc=False):
    pass


class Metadata(Shape):
    dbt_schema_version: str = ""
    dbt_version: str | None = None
    project_name: str | None = None
    adapter_type: str | None = None
    invocation_id: str | None = None
    generated_at: datetime | None = None


class Artifact(Shape):
    kind: ClassVar[str] = ""
    versions: ClassVar[tuple[int, ...]] = ()

    metadata: Metadata = field(default_factory=Metadata)


class Contract(Shape):
    enforced: bool | None = None


class Config(Shape):
    materialized: str | None = None
    database: str | None = None
    schema: str | None = None
    target_schema: str | None = None
    meta: dict[str, Any] | None = None
    tags: list[str] | str | None = None
    access: str | None = None
    group: str | None = None
    contract: Contract | None = None
    incremental_strategy: str | None = None
    unique_key: Any = None
    on_schema_change: str | None = None
    full_refresh: Any = None
    delimiter: str | None = None
    column_types: dict[str, Any] | None = None
    severity: str | None = None
    warn_if: Any = None
    error_if: Any = None


class Documented(Shape):
    name: str
    description: str | None = None
    meta: dict[str, Any] | None = None
    tags: list[str] | None = None
    config: Config | None = None

    @property
    def settings(self) -> Config:
        return self.config or Config()

    @property
    def all_meta(self) -> dict[str, Any]:
        """Newer projects keep `meta` and `tags` under `config`."""
        return (self.meta or {}) | (self.settings.meta or {})

    @property
    def all_tags(self) -> list[str]:
        more = self.settings.tags or []
        return list(dict.fromkeys([*(self.tags or ()), *([more] if isinstance(more, str) else more)]))


class Column(Documented):
    data_type: str | None = None


class Dependencies(Shape):
    nodes: list[str] | None = None
    macros: list[str] | None = None


class Checksum(Shape):
    name: str = ""
    checksum: str = ""


class GenericTest(Shape):
    name: str


class Node(Documented, kw_only=True):
    """A model, seed, snapshot, test or source."""

    unique_id: str
    resource_type: str
    package_name: str = ""
    original_file_path: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    language: str | None = None
    compiled_code: str | None = None
    raw_code: str | None = None
    checksum: Checksum | None = None
    columns: dict[str, Column] | None = None
    depends_on: Dependencies | None = None
    source_meta: dict[str, Any] | None = None
    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    column_name: str | None = None

    @property
    def table(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def all_meta(self) -> dict[str, Any]:
        return (self.source_meta or {}) | super().all_meta

    @property
    def is_ephemeral(self) -> bool:
        return self.settings.materialized == "ephemeral"

    @property
    def is_built(self) -> bool:
        """Another project's public model stands in the manifest too, but with no file."""
        is_own = self.original_file_path != ""
        return self.resource_type in ("model", "seed", "snapshot") and is_own and not self.is_ephemeral

    @property
    def sql(self) -> str | None:
        return None if self.language == "python" else self.compiled_code


class Exposure(Documented, kw_only=True):
    unique_id: str
    type: str | None = None
    label: str | None = None
    url: str | None = None
    owner: Any = None
    depends_on: Dependencies | None = None

    @property
    def identity(self) -> exposures.Exposure:
        return exposures.Exposure(self.unique_id, self.name, self.type)


class Semantic(Shape):
    """A semantic model, a metric or a saved query."""

    depends_on: Dependencies | None = None


class Macro(Shape):
    macro_sql: str = ""
    depends_on: Dependencies | None = None


class Group(Shape):
    name: str
    owner: Any = None


class Manifest(Artifact, kw_only=True):
    kind = "manifest"
    # dbt Core 1.6 writes 10, 1.7 writes 11, and later ones 12. Fusion has also called that one 20.
    versions = (10, 11, 12, 20)

    nodes: dict[str, Node]
    sources: dict[str, Node] | None = None
    exposures: dict[str, Exposure] | None = None
    semantic_models: dict[str, Semantic] | None = None
    metrics: dict[str, Semantic] | None = None
    saved_queries: dict[str, Semantic] | None = None
    macros: dict[str, Macro] | None = None
    groups: dict[str, Group] | None = None


class Relation(Shape):
    schema: str | None = None
    name: str = ""
    type: str | None = None
    comment: str | None = None


class CatalogColumn(Shape):
    name: str
    type: str | None = None
    index: int = 0
    comment: str | None = None


class CatalogTable(Shape):
    metadata: Relation = field(default_factory=Relation)
    columns: dict[str, CatalogColumn] = field(default_factory=dict)


class Catalog(Artifact):
    kind = "catalog"
    versions = (1,)

    nodes: dict[str, CatalogTable] = field(default_factory=dict)
    sources: dict[str, CatalogTable] = field(default_factory=dict)


class Timing(Shape):
    started_at: datetime | None = None
    completed_at: datetime | None = None


class Result(Shape):
    unique_id: str
    status: str
    failures: int | None = None
    compiled_code: str | None = None
    timing: list[Timing] = field(default_factory=list)


class Arguments(Shape):
    which: str | None = None


class RunResults(Artifact):
    kind = "run-results"
    versions = (4, 5, 6)

    results: list[Result] = field(default_factory=list)
    args: Arguments = field(default_factory=Arguments)


A = TypeVar("A", bound=Artifact)


def parse_artifact(content: bytes | str, shape: type[A]) -> A:
    """The version is checked first, so that another kind of file is not blamed for some field."""
    try:
        _check_version(msgspec.json.decode(content, type=Artifact).metadata, shape)
        return msgspec.json.decode(content, type=shape)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"It is not a dbt {shape.kind} file: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"It is not valid JSON, or was cut short: {error}") from None


def _check_version(metadata: Metadata, shape: type[Artifact]) -> None:
    stated = _SCHEMA_VERSION.search(metadata.dbt_schema_version)
    if not stated:
        raise InvalidInputError(f"It is not a dbt {shape.kind} file: metadata.dbt_schema_version does not say so")
    if stated[1] != shape.kind:
        raise InvalidInputError(f"It is dbt's {stated[1][:50]} file, not its {shape.kind}")
    if stated[2] not in map(str, shape.versions):
        writer = f", from dbt {metadata.dbt_version[:50]}" if metadata.dbt_version else ""
        known = ", ".join(f"v{each}" for each in shape.versions)
        raise InvalidInputError(f"Its version is v{stated[2][:9]}{writer}. Catchment reads {known}: dbt 1.6 and later")
