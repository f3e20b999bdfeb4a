"""A decoded event. It is plain data, so it can be pickled and sent to another process."""

from dataclasses import dataclass, field
from enum import IntEnum

from domain.access import Sender
from domain.events.payload_cache import RawPayload
from domain.events.payloads import Payload, PayloadContents
from domain.history.assertions import AssertionResult
from domain.history.jobs import JobRecord
from domain.history.lifecycle import Inventory, LifecycleEntry
from domain.history.reports import Report
from domain.history.runs import RunRecord, RunState
from domain.history.steps import Step
from domain.instants import Instant
from domain.keys import Blobs, Key, key_of


class StoredForm(IntEnum):
    WHOLE = 0
    # Pruned: see `outlines.py`.
    OUTLINE = 1
    # Only what it added to history is left: see `remnants.py`.
    REMNANT = 2


@dataclass
class Event:
    key: Key
    at: Instant
    # Its JSON without the payload.
    body: bytes
    payload: Payload
    payload_contents: PayloadContents | RawPayload = field(repr=False)
    # The facets of its run and of that run's ancestors.
    blobs: Blobs = field(default_factory=Blobs)
    # The event's own run comes first; the rest are ancestors.
    runs: list[RunRecord] = field(default_factory=list)
    # These two are only for an event without a run. A run's step and entries depend on all its events.
    step: Step | None = None
    lifecycle: set[LifecycleEntry] = field(default_factory=set)
    sender: Sender | None = None
    form: StoredForm = StoredForm.WHOLE
    # It shows by itself that its outputs are written, as a live stream's does. A batch run must complete first.
    has_written: bool = False

    @property
    def stored_key(self) -> Key:
        """An event is stored once for each sender, so that forgetting one of them leaves what the others said."""
        return self.key + key_of(self.sender.name)[:12] if self.sender else self.key

    @property
    def jobs(self) -> list[JobRecord]:
        return self.payload.jobs

    @property
    def report(self) -> Report:
        return self.payload.report

    @property
    def assertions(self) -> list[AssertionResult]:
        """A run that is aborted may call its checks failed, though it never got to them."""
        results = self.payload.assertions
        is_aborted = results and self.runs and self.runs[0].state is RunState.ABORTED
        return [each for each in results if each.success] if is_aborted else results

    @property
    def inventory(self) -> Inventory | None:
        listed = self.payload.inventory
        return listed and Inventory(self.at, listed[0], self.key, listed[1])
