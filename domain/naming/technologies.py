"""A technology says how names are built: their levels, and whether their case matters."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

_QUOTED = re.compile(r'(?<![^.])(?:"([^"]*)"|`([^`]*)`|\[([^\]]*)\])(?![^.])')


def unquoted(name: str) -> str:
    """Without the quotes or brackets that SQL puts around a name's parts."""
    return _QUOTED.sub(r"\1\2\3", name) if '"' in name or "`" in name or "[" in name else name


class TechnologyKind(Enum):
    DATABASE = "DATABASE"
    STORAGE = "STORAGE"
    MESSAGING = "MESSAGING"
    ETL_TOOL = "ETL_TOOL"
    OTHER = "OTHER"


class PathSegment(NamedTuple):
    level: str
    name: str


@dataclass(frozen=True)
class Technology:
    id: str
    name: str
    kind: TechnologyKind
    levels: tuple[str, ...]
    # None: a slash where the name has one, else a dot.
    separator: str | None = None
    recursive_level: str | None = None
    case_sensitive: bool = True
    branch: str = "Default"

    # The rest is for built-in ones.
    built_in: bool = False
    # The first scheme is the normal one and the rest are synonyms.
    schemes: tuple[str, ...] = ()
    default_port: int | None = None
    # Another technology's scheme, under which producers also name this one's addresses.
    twin: str = ""
    default_schema: str = ""
    # Whether a name that is one part short has left out that schema. Otherwise it may have left out its database.
    omits_schema: bool = True
    # Whether a name may go on to an Iceberg branch or tag.
    has_branches: bool = False
    # Whether Spark ends the namespace with the first part of the name.
    database_in_path: bool = False
    object_keys: bool = False
    name_prefix: str = ""
    # The part of the namespace that names the outermost level, where the name does not.
    root: Literal["host", "container", "path"] | None = None
    # Whether a name may stop above the last level, as a DAG's does.
    nests: bool = False
    # A pattern for last parts that qualify the part before them.
    qualifier: str = ""

    @property
    def takes_bare_names(self) -> bool:
        """Where there is only one level above the table, as in SQLite, its default completes the name."""
        return bool(self.default_schema) and len(self.levels) == 2

    def parts(self, name: str) -> list[str]:
        if len(self.levels) == 1 and not self.recursive_level and not self.name_prefix:
            return [name]
        name = unquoted(name) if self.kind is TechnologyKind.DATABASE else name
        separator = self.separator or ("/" if "/" in name else ".")
        if self.has_branches and separator not in name:
            # Glue's tables also come as `database.table`.
            separator = "."
        parts = [part for part in name.removeprefix(self.name_prefix).split(separator) if part]
        last = len(parts) - 1
        while self.qualifier and last > 1 and re.fullmatch(self.qualifier, parts[last]):
            last -= 1
        if self.nests and not self.recursive_level:
            last = min(last, len(self.levels) - 1)
        return [*parts[:last], separator.join(parts[last:])] if parts else []

    def with_default_schema(self, name: str) -> str:
        """JDBC leaves the schema out of a name where its user did."""
        if not (self.default_schema and self.omits_schema) or name.count(".") != len(self.levels) - 2:
            return name
        database, dot, table = name.rpartition(".")
        return name if database == self.default_schema else f"{database}{dot}{self.default_schema}.{table}"

    def path(self, name: str) -> list[PathSegment]:
        """The levels that the name gives. One that does not fit them stays whole."""
        parts, named = self.parts(name), self.levels[1:] if self.root else self.levels
        repeats = len(parts) - len(named) + 1
        levels = [level for level in named for _ in range(repeats if level == self.recursive_level else 1)]
        if not parts or not (len(parts) == len(levels) or (self.nests and len(parts) < len(levels))):
            return [PathSegment(self.levels[-1], name)]
        return [PathSegment(*segment) for segment in zip(levels, parts, strict=False)]
