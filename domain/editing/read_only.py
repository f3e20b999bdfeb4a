"""The central rule: mutations change only what people made. What producers report can only be annotated."""

from domain.catalog.entities import Asset, Job, System
from domain.editing.problems import ErrorCode, quoted, rejection
from domain.lineage.view import Origin


def is_editable(entity: Asset | Job | System) -> bool:
    return entity.origin is Origin.VIRTUAL and not entity.deleted


def check_editable(entity: Asset | Job | System, *field: str) -> None:
    if not is_editable(entity):
        message = f"{quoted(entity.name)} is real, and so read-only. It can be annotated"
        raise rejection(ErrorCode.READ_ONLY, message, *field)


def check_takes_virtual_tables(system: System, *field: str) -> None:
    if not is_editable(system):
        message = f"{quoted(system.name)} is a real system, which holds only what producers report"
        raise rejection(ErrorCode.READ_ONLY, message, *field)
