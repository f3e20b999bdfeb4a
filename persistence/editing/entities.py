"""Finds the entity that an edit is aimed at, and saves its next version."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from sqlalchemy import ColumnElement

from domain.catalog.ids import number_of
from domain.editing.editors import check_admitted
from domain.editing.problems import ErrorCode, check_version, quoted, rejection
from domain.editing.read_only import check_editable
from domain.editing.virtual import Virtual, VirtualAsset, VirtualJob, VirtualSystem, audited
from persistence.database.blobs import as_text
from persistence.derive.virtual import derive_virtual_assets, derive_virtual_job, derive_virtual_system
from persistence.editing.edit import Edit
from persistence.reads.editors import guards
from persistence.reads.entities import READERS, E
from persistence.reads.virtual import TABLES, load_virtual

V = TypeVar("V", bound=Virtual)


async def existing(edit: Edit, model: type[E], given: str, *field: str) -> E:
    number = number_of(given, model)
    entity: E | None = (await READERS[model](edit.db, [number])).get(number)
    if entity is None or entity.deleted:
        raise rejection(ErrorCode.NOT_FOUND, f"No {model.__name__.lower()} has the id {quoted(given)}", *field)
    return entity


async def editable(edit: Edit, shape: type[V], given: str, expected_version: int | None, field: str = "id") -> V:
    entity = await existing(edit, shape.model, given, field)
    check_editable(entity, field)
    (saved,) = await living(edit, shape, TABLES[shape].c.id == entity.id)
    await check_editors(edit, shape.model, saved.id)
    check_version(saved.public_id, saved.version, expected_version)
    return saved


async def check_editors(edit: Edit, model: type, *numbers: int) -> None:
    for guard in set((await guards(edit.db, numbers, model)).values()) if numbers else ():
        check_admitted(guard, edit.caller)


async def living(edit: Edit, shape: type[V], *conditions: ColumnElement[bool]) -> list[V]:
    return await load_virtual(edit.db, shape, TABLES[shape].c.deleted_at.is_(None), *conditions)


async def save(edit: Edit, before: V | None, after: V) -> V:
    return (await save_all(edit, type(after), [(before, after)]))[0]


async def save_all(edit: Edit, shape: type[V], changes: Sequence[tuple[V | None, V]]) -> list[V]:
    """The caller must be admitted both where each entity was and where it goes. A system may be handed over."""
    await check_editors(edit, shape.model, *(before.id for before, _ in changes if before))
    saved = [after.but(version=after.version + 1) for _, after in changes]
    await _store(edit, shape, saved)
    if shape is not VirtualSystem:
        await check_editors(edit, shape.model, *(each.id for each in saved))
    await edit.audit_all(
        (after.public_id, *audited(before, after)) for (before, _), after in zip(changes, saved, strict=True)
    )
    return saved


async def _store(edit: Edit, shape: type[V], entities: Sequence[V]) -> None:
    rows = list(map(msgspec.structs.asdict, entities))
    if tables := [each for each in entities if isinstance(each, VirtualAsset)]:
        await derive_virtual_assets(edit.db, tables)
    for entity, row in zip(entities, rows, strict=True):
        match entity:
            case VirtualAsset():
                row["kind"] = entity.kind.name
            case VirtualJob():
                await derive_virtual_job(edit.db, entity, edit.at)
                row["relations"] = as_text(entity.relations)
            case VirtualSystem():
                await derive_virtual_system(edit.db, entity)
                row["editors"] = as_text(entity.editors)
    await edit.db.upsert(TABLES[shape], rows)


async def delete(edit: Edit, entity: Virtual) -> None:
    await save(edit, entity, entity.but(deleted_at=edit.at))
