"""Turns one OpenLineage event into the records that it adds to history."""

from dataclasses import dataclass, field

from domain.errors import InvalidInputError
from domain.events import wire
from domain.events.cleaning import clean
from domain.events.datasets import DatasetReader, ReadDataset
from domain.events.facets import Facets, read_facets
from domain.events.sources import add_job_lineage
from domain.history.analyses import FLINK, SqlText, set_aside
from domain.history.inventories import Inventory
from domain.history.jobs import JobRecord, JobType, Parentage, job_key
from domain.history.marks import Mark, marks_of
from domain.history.names import NameRecord, Standing
from domain.history.reports import Change, Mode, Output, Report
from domain.history.runs import Reference, RunRecord, RunState, Voice, batch_key, is_tag
from domain.history.steps import Content, Force, Step
from domain.instants import Instant, parse_instant
from domain.keys import Key, encode, key_of_bytes
from domain.limits import Limits
from domain.sql.masking import mask_literals

_ENDINGS = {"COMPLETE": RunState.COMPLETED, "FAIL": RunState.FAILED, "ABORT": RunState.ABORTED}
_EVENT_TYPES = ("START", "RUNNING", *_ENDINGS, "OTHER")
_EVENT_FIELDS = frozenset(wire.Event.__struct_encode_fields__)


class OtherDocumentError(InvalidInputError):
    """JSON that is not a broken event but something else altogether."""


@dataclass
class Event:
    key: Key
    at: Instant
    body: bytes
    report: Report = field(default_factory=Report)
    report_key: Key = ""
    # Facets and the report, by the keys that the records use for them.
    blobs: dict[Key, bytes] = field(default_factory=dict)
    names: list[NameRecord] = field(default_factory=list)
    # The event's own job and run come first; the rest are ancestors.
    jobs: list[JobRecord] = field(default_factory=list)
    runs: list[RunRecord] = field(default_factory=list)
    # A run's step and marks depend on its other events too, so only an event without a run has these.
    step: Step | None = None
    marks: set[Mark] = field(default_factory=set)
    inventory: Inventory | None = None

    @property
    def origin(self) -> Key:
        """The run that it belongs to, or else itself."""
        return self.runs[0].key if self.runs else self.key


def decode_event(value: object, limits: Limits) -> Event:
    if isinstance(value, dict) and value and _EVENT_FIELDS.isdisjoint(value):
        raise OtherDocumentError("This is no OpenLineage event: eventTime is missing, and so are job and dataset")
    cleaned = clean(value)
    message = wire.convert(cleaned, wire.Event)
    try:
        at = parse_instant(message.event_time)
    except ValueError:
        raise InvalidInputError(f"eventTime: {message.event_time[:50]!r} is not an ISO 8601 time") from None
    body = encode(cleaned)
    decoder = _Decoder(message, Event(key_of_bytes(body), at, body), limits)
    if message.job:
        decoder.read_job_event(message.job)
    elif message.dataset and not message.run:
        decoder.read_dataset_event(message.dataset)
    else:
        raise InvalidInputError("job is missing" if message.run else "job or dataset is missing")
    return decoder.event


def check_links(report: Report, limits: Limits) -> None:
    limits.check("max_run_links", report.count_links(), "The number of links from inputs to outputs")


class _Decoder:
    def __init__(self, message: wire.Event, event: Event, limits: Limits) -> None:
        self.message, self.event, self.limits = message, event, limits
        self.at, self.report = event.at, event.report
        scope = job_key(message.job.namespace, message.job.name) if message.job else ""
        self.datasets = DatasetReader(self.at, scope, limits, event.blobs, self.report.warnings)

    def read_job_event(self, job: wire.Job) -> None:
        record, facets = self._job(job, "job", Voice.OWN)
        self.report.mode = _mode(facets)
        if parent := facets.get("parent", wire.ParentJob):
            declared, _ = self._job(parent.job, "job.facets.parent.job", Voice.CHILD)
            declared.reported = True
            record.parent = Parentage(self.at, "", declared.key)

        inputs = self._datasets(self.message.inputs, "inputs")
        # A test's outputs need not exist, so they make no assets.
        outputs = self._datasets(None if self.report.mode is Mode.TEST else self.message.outputs, "outputs")
        self.report.inputs.update(read.key for read in inputs)
        self.report.input_tables = {read.key: read.table for read in inputs if read.table}
        for read in outputs:
            self.datasets.add_output(self.report, read)
        lineage = facets.get("lineage", wire.JobLineage)
        if lineage:
            add_job_lineage(self.report, lineage, job, self.datasets.mention, self.limits)

        if (sql := facets.get("sql", wire.Sql)) and sql.query.strip():
            self._sql(sql, record)
        if inventory := facets.get("catchment_inventory", wire.Inventory):
            listed = frozenset(self.datasets.mention(each.namespace, each.name) for each in inventory.datasets)
            self.event.inventory = Inventory(self.at, inventory.complete, self.event.key, listed)

        if self.message.run:
            run = self._own_run(self.message.run, record)
            if record.stops and run.own_ending and not self.report.names_datasets:
                # It ends whichever run was running, and is no run itself.
                self.event.runs.clear()
                self._seal()
                return
            run.rows_read = self.datasets.row_counts(inputs)
            run.rows_written = self.datasets.row_counts(outputs)
            self._seal()
            if self.report.names_datasets and _is_snapshot(facets):
                run.snapshot = (self.at, self.event.report_key)
            else:
                run.reports[self.event.report_key] = self.at
            return
        if lineage and not lineage.entries:
            self.report.inputs, self.report.outputs = set(), {}
        declares = self.report.names_datasets or lineage or "sql" in facets.known or "lineage" in facets.deleted
        self._seal(Force.DECLARES if declares else Force.ADDS)

    def read_dataset_event(self, dataset: wire.Dataset) -> None:
        read = self.datasets.read(dataset, "dataset", writer=True)
        self.datasets.names[read.key].standing = Standing.CERTAIN
        if read.facets.get("datasetType", wire.DatasetType) or "datasetType" in read.facets.deleted:
            self.datasets.names[read.key].folder = (self.at, _is_folder(read.facets))
        self.datasets.add_output(self.report, read)
        output = self.report.outputs.get(read.key, Output())
        if output.change is not Change.UNSTATED:
            self.event.marks = marks_of([self.report], self.at, self.event.key)

        declares = bool(output.columns) or output.declared is not None
        withdraws = not declares and bool({"lineage", "columnLineage"} & read.facets.deleted)
        if not (declares or withdraws or output.renamed_from):
            self.event.names = list(self.datasets.names.values())
            return
        if withdraws:
            self.report.outputs = {}
        elif not output.renamed_from:
            # The lineage of a view that is altered or dropped is still its lineage.
            output.change = Change.UNSTATED
        named = self.datasets.names[read.key]
        job, _ = self._job(wire.Job(namespace=named.namespace, name=named.name), "dataset", Voice.OWN)
        job.dataset_key = named.normal.key
        self._seal(Force.DECLARES if declares or withdraws else Force.ADDS)

    def _sql(self, sql: wire.Sql, job: JobRecord) -> None:
        if len(sql.query.encode()) > self.limits.max_sql_bytes:
            self.report.sql = ""
            self.report.warnings.add(set_aside(str(self.limits.exceeded("max_sql_bytes", "its size"))))
            return
        is_flink = FLINK in (sql.dialect or (job.type.integration if job.type else "")).lower()
        # Flink's literals name its datasets.
        blob = encode(SqlText(sql.query, FLINK) if is_flink else SqlText(mask_literals(sql.query), sql.dialect))
        key = self.report.sql = key_of_bytes(blob)
        self.event.blobs[key] = blob
        for name in self.datasets.names.values():
            name.standing = max(name.standing, Standing.DOUBTED)

    def _datasets(self, datasets: list[wire.Dataset] | None, side: str) -> list[ReadDataset]:
        return [
            self.datasets.read(dataset, f"{side}[{index}]", writer=side == "outputs")
            for index, dataset in enumerate(datasets or ())
        ]

    def _seal(self, force: Force | None = None) -> None:
        """Close the report. With a force, the event is a step by itself."""
        check_links(self.report, self.limits)
        blob = encode(self.report)
        key = self.event.report_key = key_of_bytes(blob)
        self.event.blobs[key] = blob
        self.event.names = list(self.datasets.names.values())
        if force is not None:
            self.event.step = Step(self.at, self.event.key, Content(force, ((key,),)))

    def _job(self, job: wire.Job, path: str, voice: Voice) -> tuple[JobRecord, Facets]:
        self.limits.check("max_name_length", len(job.namespace), f"The length of {path}.namespace")
        self.limits.check("max_name_length", len(job.name), f"The length of {path}.name")
        facets = read_facets(job.facets, wire.JOB_FACETS, f"{path}.facets", self.report.warnings)
        record = JobRecord(job.namespace, job.name, reported=voice is Voice.OWN)
        record.facets = facets.facts(voice, self.at, self.event.blobs)
        if "jobType" in record.facets:
            stated = facets.get("jobType", wire.JobType) or wire.JobType()
            record.type = JobType(
                voice, self.at, (stated.processing_type or "").upper(), (stated.integration or "").upper()
            )
        if record.reported and isinstance(self.message.producer, str) and self.message.producer:
            record.producer = (self.at, self.message.producer)
        self.event.jobs.append(record)
        return record, facets

    def _run(self, run: wire.Run, job: JobRecord, path: str, voice: Voice) -> tuple[RunRecord, Facets]:
        self.limits.check("max_name_length", len(run.run_id), f"The length of {path}.runId")
        facets = read_facets(run.facets, wire.RUN_FACETS, f"{path}.facets", self.report.warnings)
        record = RunRecord(run.run_id.lower(), Reference(voice, self.at, job.key))
        record.facets = facets.facts(min(voice, Voice.OWN), self.at, self.event.blobs)
        if "tags" in record.facets:
            tags = (facets.get("tags", wire.Tags) or wire.Tags()).tags or ()
            batch = next((batch_key(tag.text) for tag in tags if tag.text and is_tag(tag.key, "batchId")), "")
            record.batch = Reference(min(voice, Voice.OWN), self.at, batch)
        self.event.runs.append(record)
        return record, facets

    def _own_run(self, run: wire.Run, job: JobRecord) -> RunRecord:
        event_type = (self.message.event_type or "OTHER").upper()
        if event_type not in _EVENT_TYPES:
            raise InvalidInputError(f"eventType: {event_type[:50]!r} is not one of {', '.join(_EVENT_TYPES)}")
        voice = Voice.OWN_WITH_DATASETS if self.report.names_datasets else Voice.OWN
        record, facets = self._run(run, job, "run", voice)
        record.first_event_at = self.at
        if event_type in _ENDINGS:
            record.own_ending = (self.at, _ENDINGS[event_type].value)
        elif event_type != "OTHER":
            record.running_since = self.at
        if (deployment := facets.get("catchment_deployment", wire.Deployment)) and deployment.ends_earlier_run:
            record.deployed_at = self.at
            job.stops.add((self.at, _ENDINGS.get(event_type, RunState.ABORTED).value))
        if parent := facets.get("parent", wire.ParentRun):
            self._ancestors(record, job, parent)
        return record

    def _ancestors(self, run: RunRecord, job: JobRecord, facet: wire.ParentRun) -> None:
        voice, path = Voice.OWN, "run.facets.parent"
        for ancestor in (facet, facet.root):
            known = (each.run_id for each in self.event.runs)
            if ancestor is None or ancestor.run.run_id.lower() in known:
                return
            parent_job, _ = self._job(ancestor.job, f"{path}.job", Voice.CHILD)
            parent_run, _ = self._run(ancestor.run, parent_job, f"{path}.run", Voice.CHILD)
            parent_run.first_child_at = self.at
            run.parent = Reference(voice, self.at, parent_run.key)
            if voice is Voice.OWN:
                job.parent = Parentage(self.at, parent_run.key, parent_job.key)
            run, voice, path = parent_run, Voice.CHILD, f"{path}.root"


def _mode(job_facets: Facets) -> Mode | None:
    stated = job_facets.get("jobType", wire.JobType)
    if stated is None:
        return None
    if (stated.job_type or "").upper() == "TEST":
        return Mode.TEST
    return Mode.STREAMING if (stated.processing_type or "").upper() == "STREAMING" else Mode.BATCH


def _is_snapshot(job_facets: Facets) -> bool:
    job_type = job_facets.get("jobType", wire.JobType)
    pattern = job_type.emission_pattern if job_type else None
    # OpenLineage's schema and its documentation name this field differently.
    return bool(pattern and "COMPLETE_SNAPSHOT" in (pattern.event_content_mode, pattern.event_completeness))


def _is_folder(dataset_facets: Facets) -> bool:
    stated = dataset_facets.get("datasetType", wire.DatasetType)
    return bool(stated and "FOLDER" in (stated.dataset_type.upper(), (stated.sub_type or "").upper()))
