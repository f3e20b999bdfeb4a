"""Checks the column relations that people give a virtual job, however they were entered."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from domain.catalog.entities import Asset
from domain.editing.problems import ErrorCode, Field, RejectionError, UserError, quoted, rejection, tidy
from domain.editing.virtual import VirtualJob
from domain.identity.columns import Spelling, nearest_columns
from domain.limits import Limits
from domain.lineage.view import Origin
from domain.relations import ROW_TYPES, Relation, TransformationType, distinct

# Finding similar names is slow, so only the first unknown columns get suggestions.
_MOST_SUGGESTIONS = 50
_TYPES = {name.replace("_", ""): kind for name, kind in TransformationType.__members__.items()}


class EnteredRelation(NamedTuple):
    """A relation as it was typed, and where: on a line of a CSV, or at an index of a list."""

    source: str
    target: str
    type: str
    description: str
    line: int | None = None
    position: int = 0

    def problem(self, code: ErrorCode, message: str, field: str) -> UserError:
        path: Field = ("csv",) if self.line else ("relations", str(self.position), field)
        return UserError(code, message, path, self.line)


class ColumnChoices:
    """The columns at one end of a job: any text for a virtual table, and only its own for a real one."""

    def __init__(self, asset: Asset, columns: Collection[str], in_use: Iterable[str] = ()) -> None:
        """`in_use` has the columns that the job names already. They stay valid though the table has dropped them."""
        self._asset, self._columns, self._spelling = asset, columns, Spelling(columns)
        self._known = {*columns, *in_use}
        self._tidied = {tidy(name): name for name in sorted(self._known)}
        self._hints: dict[str, str] = {}

    def find(self, typed: str) -> str | None:
        name = tidy(typed)
        if self._asset.origin is Origin.VIRTUAL:
            return name
        spellings = (typed, name, self._tidied.get(name), self._spelling.of(name))
        return next((each for each in spellings if each in self._known), None)

    def complaint(self, typed: str) -> str:
        name = tidy(typed)
        if name not in self._hints and len(self._hints) < _MOST_SUGGESTIONS:
            self._hints[name] = self._hint(name)
        return f"{quoted(self._asset.name)} has no column {quoted(name)}{self._hints.get(name, '')}"

    def _hint(self, name: str) -> str:
        if not self._columns:
            return ": no producer has reported any of its columns"
        return f". The nearest: {', '.join(map(quoted, nearest_columns(name, self._columns)))}"


def checked_relations(
    all_entered: Iterable[EnteredRelation | UserError], source: ColumnChoices, target: ColumnChoices, limits: Limits
) -> tuple[Relation, ...]:
    """The relations in their order, or else every problem. A row that is repeated exactly counts once."""
    kept: dict[tuple[str, ...], Relation] = {}
    problems: list[UserError] = []
    for entered in all_entered:
        if isinstance(entered, UserError):
            problems.append(entered)
        elif found := list(_problems(entered, source, target, limits)):
            problems += found
        else:
            kind = _TYPES[_squeezed(entered.type)]
            columns = (tidy(entered.target) and target.find(entered.target)) or "", source.find(entered.source) or ""
            relation = Relation(*columns, kind.name, kind.directness, description=tidy(entered.description))
            if kept.setdefault(relation[:3], relation) != relation:
                message = "An earlier row has the same columns and type, with another description"
                problems.append(entered.problem(ErrorCode.INVALID, message, "description"))
    if problems:
        raise RejectionError(problems)
    return tuple(kept.values())


def check_overwrite(job: VirtualJob, overwrite: bool) -> None:
    if job.relations and not overwrite:
        message = f"This replaces all the job's column relations ({len(job.relations):,}). Confirm it with overwrite"
        raise rejection(ErrorCode.OVERWRITE_REQUIRED, message, "overwrite")


def moved_jobs(jobs: Sequence[VirtualJob], planned_id: int, real_id: int, real: ColumnChoices) -> list[VirtualJob]:
    """Moves a planned table's jobs to the real table. Raises with each column that the real one lacks."""
    problems: dict[UserError, None] = {}

    def fitted(job: VirtualJob, end_id: int, column: str) -> str:
        found = real.find(column) if column and end_id == planned_id else column
        if found is None:
            message = f"In the job {quoted(job.name)}: {real.complaint(column)}"
            problems[UserError(ErrorCode.UNKNOWN_COLUMN, message, ("realAssetId",))] = None
        return found or column

    moved = [
        job.but(
            source_id=real_id if job.source_id == planned_id else job.source_id,
            target_id=real_id if job.target_id == planned_id else job.target_id,
            relations=distinct(
                each._replace(
                    source=fitted(job, job.source_id, each.source), target=fitted(job, job.target_id, each.target)
                )
                for each in job.relations
            ),
        )
        for job in jobs
    ]
    if problems:
        raise RejectionError(problems)
    return moved


def _problems(
    entered: EnteredRelation, source: ColumnChoices, target: ColumnChoices, limits: Limits
) -> Iterator[UserError]:
    if not tidy(entered.source):
        yield entered.problem(ErrorCode.INVALID, "The source column is empty", "sourceColumn")
    if not tidy(entered.target) and _TYPES.get(_squeezed(entered.type)) not in ROW_TYPES:
        message = f"The target column is empty. Only these need none: {', '.join(each.name for each in ROW_TYPES)}"
        yield entered.problem(ErrorCode.INVALID, message, "targetColumn")
    for end, typed, choices in (("source", entered.source, source), ("target", entered.target, target)):
        if tidy(typed) and choices.find(typed) is None:
            yield entered.problem(ErrorCode.UNKNOWN_COLUMN, choices.complaint(typed), f"{end}Column")
    if _squeezed(entered.type) not in _TYPES:
        fault = f"{quoted(tidy(entered.type))} is not a type" if tidy(entered.type) else "The type is empty"
        message = f"{fault}. Choose from {', '.join(TransformationType.__members__)}"
        yield entered.problem(ErrorCode.INVALID, message, "type")
    for field, text in (
        ("sourceColumn", entered.source),
        ("targetColumn", entered.target),
        ("description", entered.description),
    ):
        if len(tidy(text)) > limits.max_name_length:
            message = str(limits.exceeded("max_name_length", f"The length of {field}"))
            yield entered.problem(ErrorCode.INVALID, message, field)


def _squeezed(type_name: str) -> str:
    return re.sub(r"[\s_-]", "", type_name).upper()
