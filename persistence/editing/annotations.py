from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from domain.catalog.entities import ENTITY_TYPES, Annotation, Asset, Column, Job, System
from domain.catalog.ids import TYPE_NAMES, column_in, id_of, parts_of, public_id
from domain.editing import annotations as rules
from domain.editing.problems import ErrorCode, check_version, quoted, rejection
from domain.editing.relations import ColumnChoices
from domain.editing.virtual import VirtualAsset
from domain.identity.columns import Spelling
from domain.keys import key_of
from persistence.database.blobs import as_text
from persistence.editing.edit import Edit
from persistence.editing.entities import check_editors, existing
from persistence.reads.annotations import OF_GROUP, annotations_of, annotations_shown, is_group
from persistence.reads.columns import columns_by_asset
from persistence.reads.entities import READERS
from persistence.record.unindexed import mark_unindexed
from persistence.tables import annotations


async def annotate(edit: Edit, entity_id: str, version: int | None, given: Mapping[str, Any]) -> str:
    """Returns the entity's present id."""
    entity = await _annotatable(edit, entity_id)
    owner = entity.asset if isinstance(entity, Column) else entity
    await check_editors(edit, type(owner), owner.id)
    if isinstance(entity, Column):
        held = entity.annotation
    else:
        rules.check_annotation(entity, given)
        held = (await annotations_shown(edit.db, [entity.id], type(entity))).get(entity.id)
    check_version(id_of(entity), held.version if held else 0, version)
    await _save(edit, entity, held, rules.annotated(held or Annotation(), given, edit.limits))
    return id_of(entity)


async def carry_annotations(edit: Edit, table: VirtualAsset, real: Asset, real_columns: ColumnChoices) -> None:
    """Gives the real table the planned one's annotations. Call it before moving the jobs, which define its columns."""
    written = await annotations_of(edit.db, [table.id, real.id], Asset)
    columns = (await columns_by_asset(edit.db, [table.id]))[table.id]
    planned = rules.planned_annotations(table.description, written.get(table.id, []), columns)
    for column, held, annotation in rules.carried_annotations(
        planned, written.get(real.id, []), real_columns, edit.limits
    ):
        await _save(edit, Column(real, column) if column else real, held, annotation)


async def _save(
    edit: Edit, entity: Asset | Column | Job | System, held: Annotation | None, annotation: Annotation
) -> None:
    owner, column = (entity.asset, entity.name) if isinstance(entity, Column) else (entity, "")
    (is_on_group,) = await edit.db.values(select(is_group(type(owner), owner.id).label("found")))
    row = {
        "type": TYPE_NAMES[type(owner)],
        "entity_id": owner.name_id if isinstance(owner, Asset) else owner.id,
        "column_key": (OF_GROUP if is_on_group else "") + key_of(column),
        "column_name": column,
        "at": edit.at,
        "record": as_text(annotation),
    }
    await edit.db.upsert(annotations, [row])
    await mark_unindexed(edit.db, ENTITY_TYPES[type(owner)], [owner.id])
    if isinstance(owner, Asset):
        edit.db.changed_assets.add(owner.id)
    elif isinstance(owner, System):
        edit.db.changed_systems.add(owner.id)
    await edit.audit(id_of(entity), held and rules.annotation_for_audit(held), rules.annotation_for_audit(annotation))


async def _annotatable(edit: Edit, given: str) -> Asset | Column | Job | System:
    if model := next((model for model in READERS if parts_of(given, model)), None):
        entity: Asset | Job | System = await existing(edit, model, given, "entityId")
        return entity
    if place := column_in(given):
        asset = await existing(edit, Asset, public_id(Asset, place[0]), "entityId")
        columns = (await columns_by_asset(edit.db, [asset.id]))[asset.id]
        if column := columns.get(Spelling(columns).of(place[1])):
            return column
    elif any(parts_of(given, model) for model in TYPE_NAMES):
        raise rejection(ErrorCode.INVALID, "Only assets, columns, jobs and systems take annotations", "entityId")
    raise rejection(ErrorCode.NOT_FOUND, f"Nothing has the id {quoted(given)}", "entityId")
