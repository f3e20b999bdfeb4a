"""The statements of a Flink script that bear on lineage."""

from dataclasses import dataclass, field
from enum import Enum

from sqlglot import exp

Options = dict[str, str]


class ColumnKind(Enum):
    PHYSICAL = "PHYSICAL"
    METADATA = "METADATA"
    VIRTUAL_METADATA = "VIRTUAL_METADATA"
    COMPUTED = "COMPUTED"


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind = ColumnKind.PHYSICAL
    type: str = ""
    comment: str = ""
    expression: exp.Expr | None = None
    # Of a ROW.
    fields: tuple[str, ...] = ()

    @property
    def is_written(self) -> bool:
        return self.kind in (ColumnKind.PHYSICAL, ColumnKind.METADATA)


@dataclass
class Like:
    table: exp.Table
    # Of GENERATED, METADATA and OPTIONS: the other features of a table have no lineage.
    excluded: set[str]


@dataclass
class CreateTable:
    name: exp.Table
    temporary: bool = False
    if_not_exists: bool = False
    columns: list[Column] = field(default_factory=list)
    comment: str = ""
    options: Options = field(default_factory=dict)
    like: Like | None = None
    query: exp.Expr | None = None


@dataclass
class CreateView:
    name: exp.Table
    query: exp.Expr
    temporary: bool = False
    if_not_exists: bool = False
    columns: list[str] = field(default_factory=list)


@dataclass
class ColumnChange:
    """Adds, replaces or, with no new column, drops."""

    name: str
    new: Column | None
    first: bool = False
    after: str | None = None


@dataclass
class AlterTable:
    name: exp.Table
    new_name: exp.Table | None = None
    options: Options = field(default_factory=dict)
    reset: list[str] = field(default_factory=list)
    changes: list[ColumnChange] = field(default_factory=list)
    renamed_columns: dict[str, str] = field(default_factory=dict)


@dataclass
class DropTable:
    """Or a view."""

    name: exp.Table
    temporary: bool


@dataclass
class CreateCatalog:
    name: str
    options: Options


@dataclass
class Use:
    catalog: str | None
    database: str | None


@dataclass
class Setting:
    """An empty key stands for every key, and an empty value for the default."""

    key: str
    value: str


@dataclass
class Insert:
    table: exp.Table
    query: exp.Expr
    columns: list[str] | None = None
    # The partition columns that get a constant, and so no column of the query.
    static_partitions: list[str] = field(default_factory=list)


# A query, an UPDATE or a DELETE stays as sqlglot has it.
Statement = CreateTable | CreateView | AlterTable | DropTable | CreateCatalog | Use | Setting | Insert | exp.Expr
