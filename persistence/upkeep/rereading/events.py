"""Stores the live events in the draft, less what is being forgotten."""

import asyncio
import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import select

from domain.events.decoder import Decoder
from domain.events.event import Event, StoredForm
from domain.events.lazy_json import parse_rest
from domain.events.remnants import Remnant
from domain.events.unreadable import without_secrets
from domain.forgetting.erasing import Eraser, Users
from domain.forgetting.selection import DatasetName, Losses, Selection
from domain.history.names import NameHint
from domain.identity.components import components
from domain.limits import Limits
from persistence.database import Database, Transaction
from persistence.database.rereading import Purpose, Rereading
from persistence.engine import Position, Row
from persistence.intake.events import add_events
from persistence.reads.mappings import current_mappings
from persistence.record.names import load_names
from persistence.tables import events, job_records, jobs, names, unreadable_messages, usages
from persistence.unreadable import UnreadableMessage, keep_unreadable
from persistence.upkeep.rereading.identities import note_loose_names
from persistence.upkeep.stored_events import StoredEvent, cut_to_outlines, event_rows, load_events, rows_at

_MESSAGES_AT_ONCE, _PREVIEWED_AT_ONCE = 5, 250


async def read_events(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    rows, position = await event_rows(db, state.after, events.c.at <= state.last_event_at)
    versions = await _before_and_after(db, rows, state.selection, decoder)
    draft = db.draft()
    await add_events(draft, [left for _, left in versions if left], decoder.limits)
    if state.purpose is Purpose.UPGRADE:
        await note_loose_names(db, {old: new for event, _ in versions for old, new in event.payload.meant.items()})
    pruned = [left for row, (_, left) in zip(rows, versions, strict=True) if left and row.form == StoredForm.OUTLINE]
    await cut_to_outlines(
        draft, await rows_at(draft, {(each.at, each.stored_key) for each in pruned}, events.c.form == StoredForm.WHOLE)
    )
    state.events_read += len(rows)
    state.events_removed += sum(left is None for _, left in versions)
    state.events_changed += sum(left is not None and left is not event for event, left in versions)
    return position


async def find_losses(database: Database, selection: Selection, limits: Limits) -> Losses:
    """What forgetting would take. It changes nothing."""
    losses, decoder = Losses(), Decoder(limits.for_stored_events())
    after: Position = ()
    while True:
        async with database.reading() as snapshot:
            rows, after = await event_rows(snapshot, after, most=_PREVIEWED_AT_ONCE)
            for event, left in await _before_and_after(snapshot, rows, selection, decoder):
                losses.add(event, left)
        if not after:
            return losses


async def with_names(db: Transaction, selection: Selection) -> Selection:
    """Adds all the names of the dataset to forget, such as a table's location. A file does not bring in its folder."""
    if selection.dataset is None:
        return selection
    asked = DatasetName(selection.dataset_namespace or "", selection.dataset)
    mappings = await current_mappings(db)
    dated, whole = (mappings.normalise(asked.namespace, asked.name, keeps_date=each) for each in (True, False))
    normal = whole if await db.missing(names.c.normal_key, [dated.key]) else dated
    asset_ids = await db.values(select(names.c.asset_id).where(names.c.normal_key == normal.key))
    members = list((await load_names(db, db.among(names.c.asset_id, asset_ids))).values())
    if any(name.group for name in members):
        # What only a name rule joins are other datasets.
        alone = components(dataclasses.replace(name, ruling=None) for name in members)
        members = [name for each in alone if any(one.normal == normal for one in each.names) for name in each.names]
    folders = {name.normal for name in members if name.record.declared_folder}
    found = {
        DatasetName(name.record.namespace, name.record.name, name.normal in folders, name.record.hint is NameHint.TABLE)
        for name in members
        if folders.isdisjoint(name.normal.folders()) and folders.isdisjoint(normal.folders())
    }
    return replace(selection, names=sorted(found) or [asked])


async def blank_messages(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    """Blanks secrets in the unreadable messages that Kafka's consumer kept."""
    order = list(unreadable_messages.primary_key)
    rows, position = await db.page(select(unreadable_messages), order, state.after, _MESSAGES_AT_ONCE)
    await db.delete(unreadable_messages, [row.as_dict() for row in rows])
    blanked = [
        UnreadableMessage(
            row.topic, row.partition, row.offset, row.at, row.cause, without_secrets(row.message.encode())
        )
        for row in rows
    ]
    await keep_unreadable(db, blanked)
    return position


async def _before_and_after(
    db: Transaction, rows: Sequence[Row], selection: Selection | None, decoder: Decoder
) -> list[tuple[Event, Event | None]]:
    """Each event, and what is left of it: itself, another, or nothing."""
    stored = await load_events(db, rows)
    decoded = await asyncio.to_thread(lambda: [each.decode(decoder) for each in stored])
    if selection is None:
        return [(event, event) for event in decoded]
    if selection.dataset is None:
        pairs = zip(stored, decoded, strict=True)
        return [(event, _unselected(each, event, selection, decoder)) for each, event in pairs]

    mappings = await current_mappings(db)
    eraser = Eraser(selection.names, mappings)
    normal_keys = {mappings.normalise(*name[:2], keeps_date=True).key for name in selection.names}
    uses = (jobs.c.id == usages.c.job_id, usages.c.name_id == names.c.id, db.among(names.c.normal_key, normal_keys))
    job_keys = {job.key for event in decoded for job in event.jobs[:1]}
    of_these = select(job_records.c.key).where(job_records.c.id == jobs.c.id, db.among(job_records.c.key, job_keys))
    namespaces = select(jobs.c.namespace).distinct()
    users = Users(set(await db.values(of_these.where(*uses))), set(await db.values(namespaces.where(*uses))))

    def left(each: StoredEvent, event: Event) -> Event | None:
        if not eraser.may_be_in(each.content):
            return event
        whole = each.content if isinstance(each.content, Remnant) else parse_rest(each.content)
        rest = eraser.erase(whole, event, users)
        return event if rest == whole else None if rest is None else each._replace(content=rest).decode(decoder)

    return await asyncio.to_thread(lambda: list(zip(decoded, map(left, stored, decoded), strict=True)))


def _unselected(stored: StoredEvent, event: Event, selection: Selection, decoder: Decoder) -> Event | None:
    if selection.includes(event):
        return None
    if not isinstance(stored.content, Remnant) or not selection.has_source_of(event):
        return event
    rest = selection.without_its_times(stored.content)
    return event if rest == stored.content else stored._replace(content=rest).decode(decoder)
