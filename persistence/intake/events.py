"""The one write path for events. Each stage returns what it changed, and the next works from that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from domain.events.event import Event
from domain.instants import FOREVER
from domain.keys import Key
from domain.limits import Limits
from persistence.database import Transaction
from persistence.database.rereading import open_draft
from persistence.derive import long_goes, long_runs, members, shortcuts
from persistence.derive.assets import derive_assets
from persistence.derive.graph import derive_graph
from persistence.derive.indexing import index_marked
from persistence.derive.inventories import names_in_scopes, scope_keys
from persistence.derive.remapping import note_namespaces
from persistence.derive.stale import Stale
from persistence.derive.withdrawals import withdraw_by_inventories
from persistence.intake.analyses import Attempt, analyse_at_once
from persistence.record.analyses import reopen
from persistence.record.events import keep_events
from persistence.record.history import merge_history
from persistence.record.routines import save_routines
from persistence.record.runs import check_run_owners


@dataclass
class PendingWork:
    """What a commit leaves to the backlog. Until its SQL is analysed, the graph shows what producers reported."""

    by_run_or_event: dict[Key, Key] = field(default_factory=dict)
    # Those that a new schema outdated.
    reopened: set[Key] = field(default_factory=set)
    has_replays: bool = False

    def of(self, events: Iterable[Event]) -> set[Key]:
        """Their own, and those of their runs' parents, whose SQL they may carry."""
        users = (key for event in events for key in (event.key, *(run.key for run in event.runs[:2])))
        return self.reopened.union(filter(None, map(self.by_run_or_event.get, users if self.by_run_or_event else ())))


async def store_events(
    db: Transaction, received: Sequence[Event], limits: Limits, attempt: Attempt | None = None
) -> PendingWork:
    await check_run_owners(db, received)
    pending = await add_events(db, received, limits, attempt)
    if draft := await open_draft(db):
        # The rereading may have passed their time already, and would then miss them.
        await add_events(draft, received, limits.for_stored_events())
    return pending


async def add_events(
    db: Transaction, received: Sequence[Event], limits: Limits, attempt: Attempt | None = None
) -> PendingWork:
    """Adds them to history and brings the graph up to date. An event that is known changes nothing."""
    events = await keep_events(db, received)
    if not events:
        return PendingWork()

    named = [name for event in events for name in event.payload.names]
    await note_namespaces(db, {name.namespace for name in named})
    old_scopes = await scope_keys(db, events)
    history = await merge_history(db, events, limits)

    mentioned = history.name_ids.keys() - await shortcuts.unchanged_names(db, history)
    surveyed = await names_in_scopes(db, old_scopes | await scope_keys(db, events))
    settled = await members.settle_members(db, history, named, mentioned)
    changed = {key: name for key, name in history.names.items() if key not in settled}
    stale = await derive_assets(db, changed, (mentioned - settled) | surveyed)

    steps = history.steps - await shortcuts.repeated_steps(db, history)
    steps -= await long_runs.replay_new_inputs(db, history.steps)
    idle = await long_goes.idle_first_steps(db, history.steps)
    stale |= Stale.of_jobs((job_id, FOREVER if (job_id, step) in idle else step.at) for job_id, step in steps)
    waiting = await reopen(db, stale.analyses | await save_routines(db, events))
    waiting.update(own := set(history.pending.values()))
    if attempt:
        outdated, waiting = await analyse_at_once(db, waiting, attempt)
        stale |= outdated
    await derive_graph(db, replace(stale, analyses=set()), own_steps=min(len(steps), len(events)))
    if (withdrawn := await withdraw_by_inventories(db, events)).jobs:
        await derive_graph(db, withdrawn)
    await index_marked(db, only_urgent=True)
    by_user = {user: key for user, key in history.pending.items() if key in waiting}
    return PendingWork(by_user, waiting - own, db.has_left_replays)
