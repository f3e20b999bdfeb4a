"""What a script says of datasets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from domain.errors import InvalidInputError
from domain.relations import Relation


class ScriptError(InvalidInputError):
    """The cause never quotes a string of the script, which could be a password."""

    def __init__(self, line: int, cause: str, file: str = "") -> None:
        super().__init__(f"{file}:{line}: {cause}" if file else f"line {line}: {cause}")
        self.line, self.cause = line, cause


class ScriptFile(NamedTuple):
    file: str
    text: str

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ScriptError as error:
            raise ScriptError(error.line, error.cause, self.file) from None


class DatasetName(NamedTuple):
    namespace: str
    name: str


class Field(NamedTuple):
    name: str
    type: str = ""
    description: str = ""


@dataclass
class Details:
    fields: dict[str, Field] = field(default_factory=dict)
    description: str = ""
    is_view: bool = False
    # The fields are all its columns, even if none has a type.
    is_complete: bool = False

    def add_fields(self, fields: Iterable[Field]) -> None:
        for each in fields:
            self.fields.setdefault(each.name, each)


@dataclass
class Findings:
    # By output, then by source.
    links: dict[DatasetName, dict[DatasetName, set[Relation]]] = field(default_factory=dict)
    # The (output, source) pairs that may have more relations than are listed.
    unresolved: set[tuple[DatasetName, DatasetName]] = field(default_factory=set)
    details: dict[DatasetName, Details] = field(default_factory=dict)
    # The dataset that each name in a catalog stands for.
    aliases: dict[DatasetName, DatasetName] = field(default_factory=dict)
    # What bare SELECTs read.
    queried: set[DatasetName] = field(default_factory=set)
    # What makes the lineage less than exact, for the user.
    remarks: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> set[DatasetName]:
        """Beside statements that write, a bare SELECT is only a check or a preview."""
        return {source for sources in self.links.values() for source in sources} if self.links else self.queried

    def link(self, output: DatasetName, source: DatasetName, relations: set[Relation], is_complete: bool) -> None:
        self.links.setdefault(output, {}).setdefault(source, set()).update(relations)
        if not is_complete:
            self.unresolved.add((output, source))

    def about(self, dataset: DatasetName) -> Details:
        return self.details.setdefault(dataset, Details())


def untraced(table: str) -> str:
    return f"Not every column of {table} could be traced: a schema is missing, or does not fit the query"
