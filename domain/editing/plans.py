"""How far real jobs carry out a virtual one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from domain.catalog.entities import ColumnRelation, Job
from domain.relations import ROW_TYPES, TransformationType


@dataclass
class PlanCheck:
    implemented_by: list[Job]
    missing: list[ColumnRelation]
    unplanned: list[ColumnRelation]


def check_plan(planned: Sequence[ColumnRelation], real_jobs: list[Job], real: Sequence[ColumnRelation]) -> PlanCheck:
    """Compares a virtual job's relations with those of the real jobs on the same link."""
    return PlanCheck(real_jobs, _unmatched(planned, real), _unmatched(real, planned))


def _unmatched(relations: Sequence[ColumnRelation], others: Sequence[ColumnRelation]) -> list[ColumnRelation]:
    types: dict[tuple[str, str | None], set[TransformationType | None]] = defaultdict(set)
    for other in others:
        for columns in _columns(other):
            types[columns].add(other.type)

    def agrees(kind: TransformationType | None, found: set[TransformationType | None]) -> bool:
        # Where a producer gives no type, the columns are all there is to go by.
        return bool(found) and (kind is None or None in found or kind in found)

    return [each for each in relations if not any(agrees(each.type, types[columns]) for columns in _columns(each))]


def _columns(relation: ColumnRelation) -> set[tuple[str, str | None]]:
    """Case is ignored, as neither side need have a schema. What shapes whole rows may name any target or none."""
    source, target = relation.source_column.casefold(), relation.target_column
    return {(source, target and target.casefold()), *([(source, None)] if relation.type in ROW_TYPES else [])}
