"""A remnant stands in for an event whose JSON is gone. It holds the records that the event added to history.

The first release's `prune` left only those, and `prune --runs` keeps one for an event that still describes something.
"""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from domain.access import Sender
from domain.events.cleaning import clean, clean_name
from domain.events.decoder import Decoder
from domain.events.event import Event, StoredForm
from domain.events.loose_names import LooseNames
from domain.events.payloads import Payload, PayloadContents
from domain.history.analyses import SqlText
from domain.history.facts import DELETED
from domain.history.jobs import JobRecord, job_key
from domain.history.lifecycle import LifecycleEntry
from domain.history.names import NameHint, NameRecord
from domain.history.reports import Mode, Report, Sources
from domain.history.runs import RunRecord
from domain.history.steps import Step
from domain.instants import Instant
from domain.keys import Blobs, Key, encode, key_of, key_of_bytes
from domain.naming.names import address_of, normalise
from domain.naming.technologies import TechnologyKind
from domain.producers.job_names import without_run_ids

T = TypeVar("T")

_KEY = re.compile(rb"\b[0-9a-f]{32}\b")


class Remnant(msgspec.Struct, omit_defaults=True):
    at: Instant
    # Every name and job that the other fields refer to. The event's own job and run come first.
    names: list[NameRecord] = []
    jobs: list[JobRecord] = []
    runs: list[RunRecord] = []
    step: Step | None = None
    lifecycle: set[LifecycleEntry] = msgspec.field(default=set(), name="marks")
    inventory: tuple[bool, frozenset[Key]] | None = msgspec.field(default=None, name="listed")
    # `prune --runs` made it, and may drop it once later events have said all that it does.
    is_of_repeat: bool = False
    # These two are stored as blobs, outside the remnant. `contents` has its facets and its SQL.
    report: Report | None = None
    contents: dict[Key, Any] = {}

    @property
    def report_key(self) -> Key:
        """Empty if it has no report."""
        of_runs = (key for run in self.runs for key in (*run.reports, *(run.snapshot or ())[1:]))
        return min(self.step.report_keys if self.step else of_runs, default="")

    @property
    def facet_keys(self) -> set[Key]:
        all_facts = [
            *(facts for name in self.names for facts in (name.facets, name.schemas)),
            *(job.facets for job in self.jobs),
            *(run.facets for run in self.runs),
        ]
        return {fact.facet for facts in all_facts for fact in facts.values()} - {DELETED}

    @property
    def content_keys(self) -> set[Key]:
        return self.facet_keys | ({self.report.sql} if self.report and self.report.sql else set())


def decode_remnant(remnant: Remnant, decoder: Decoder, sender: Sender | None = None) -> Event:
    """Blanks secrets by today's rules. That can change any key, since keys follow from contents."""
    blobs, report = Blobs(), remnant.report or Report()
    keys = {key: blobs.add(decoder.clean(remnant.contents[key])) for key in remnant.facet_keys}
    if report.sql:
        text = SqlText(*remnant.contents[report.sql])
        keys[report.sql] = blobs.add(text._replace(query=clean({"query": text.query})["query"]))
    jobs = [cleaned_job(job) for job in remnant.jobs]
    for old, new in zip(remnant.jobs, jobs, strict=True):
        keys |= {old.key: new.key, job_key(old.namespace, old.name): new.key} if old.identity else {old.key: new.key}
    names = [replace(cleaned_name(name), scope=keys.get(name.scope, name.scope)) for name in remnant.names]
    keys |= {old.key: new.key for old, new in zip(remnant.names, names, strict=True)}
    report = _cleaned_report(_rekeyed(report, keys))
    if remnant.report_key:
        keys[remnant.report_key] = blobs.add(report)
    kept = _rekeyed(replace(remnant, names=names, jobs=jobs, report=None, contents={}), keys)

    body, payload_key = encode(kept), key_of(kept.report_key, [job.key for job in kept.jobs[:1]])
    return Event(
        kept.step.tiebreak if kept.step else key_of_bytes(body),
        kept.at,
        body,
        Payload(payload_key, kept.names, kept.jobs, report, kept.report_key, inventory=kept.inventory),
        PayloadContents(b"{}", Blobs()),
        blobs,
        kept.runs,
        kept.step,
        kept.lifecycle,
        sender,
        StoredForm.REMNANT,
        has_written=kept.step is not None or (report.mode is Mode.STREAMING and bool(kept.runs)),
    )


def resolve_loose_names(remnants: Sequence[Remnant]) -> dict[Key, Key]:
    """Does to format 1's reports what decoding does now. Returns the names that went, each with the input meant."""
    meant: dict[Key, NameRecord] = {}
    for remnant in remnants:
        if not remnant.report or not any(output.columns for output in remnant.report.outputs.values()):
            continue
        report, names = deepcopy(remnant.report), {name.key: name for name in remnant.names}
        loose = LooseNames(report.inputs, report.outputs, names)
        for output in report.outputs.values():
            for old in output.columns.keys() - report.inputs:
                if new := loose.input_meant(names[old].namespace, names[old].name):
                    output.columns.setdefault(new, set()).update(output.columns.pop(old))
                    meant[old] = names[new]
        remnant.report = report
    gone: dict[Key, Key] = {}
    for remnant in remnants:
        unused = meant.keys() - (remnant.report.names() if remnant.report else set())
        gone |= {
            cleaned_name(name).key: cleaned_name(meant[name.key]).key for name in remnant.names if name.key in unused
        }
        remnant.names = [name for name in remnant.names if name.key not in unused]
    return gone


def with_location_kept(name: NameRecord) -> NameRecord:
    """Format 1 kept every date in a path. Only a table's location is to keep it now."""
    address = address_of(name.namespace)
    is_location = address.kind is TechnologyKind.STORAGE and (bool(name.symlinks) or name.hint is NameHint.LOCATION)
    return replace(name, is_dated_location=True) if is_location and address.whole(name.name) != name.name else name


def cleaned_name(name: NameRecord) -> NameRecord:
    namespace, spelled = clean_name(name.namespace), clean_name(name.name)
    address = address_of(namespace)
    whole = address.whole(spelled, keeps_date=name.keeps_date)
    is_partitioned = whole != spelled and address.kind is TechnologyKind.STORAGE
    return replace(
        name,
        namespace=namespace,
        name=whole,
        hint=max(name.hint, NameHint.PARTITIONED) if is_partitioned else name.hint,
    )


def cleaned_job(job: JobRecord) -> JobRecord:
    if job.is_group:
        return job
    namespace, name = clean_name(job.namespace), clean_name(job.name)
    producer = job.producer and (job.producer[0], clean(job.producer[1]))
    dataset_key = job.dataset_key and normalise(namespace, name).key
    cleaned = replace(job, namespace=namespace, name=name, producer=producer, dataset_key=dataset_key)
    cleaned.identity, cleaned.aliases = job.identity and clean_name(job.identity), set(map(clean_name, job.aliases))
    if not dataset_key:
        cleaned.name = without_run_ids(name)
    return cleaned


def _cleaned_report(report: Report) -> Report:
    def cleaned(sources: Sources) -> Sources:
        return {
            name: {each._replace(description=clean(each.description)) for each in relations}
            for name, relations in sources.items()
        }

    for output in report.outputs.values():
        output.columns, output.declared = cleaned(output.columns), output.declared and cleaned(output.declared)
    return report


def _rekeyed(value: T, keys: Mapping[Key, Key]) -> T:
    """A copy, with the new key wherever an old one stands."""
    content = _KEY.sub(lambda old: keys.get(old[0].decode(), old[0].decode()).encode(), encode(value))
    return msgspec.json.decode(content, type=type(value))
