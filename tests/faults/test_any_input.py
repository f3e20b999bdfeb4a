"""Whatever is sent, the answer is no 500 and the log has no traceback."""

import gzip
import io
import itertools
import json
import os
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.collecting.scripts import read_scripts
from domain.errors import RefusalError
from domain.events.decoder import Decoder
from domain.events.lazy_json import parse_array_lazily, parse_event_lazily
from domain.limits import Limits
from domain.sql.findings import ScriptError, ScriptFile
from tests.faults import mutations
from tests.support.client import json_body
from tests.support.events import dataset, run, sql
from tests.support.plans import plan_job, plan_table
from tests.support.processes import server
from tests.support.watching import log_lines

EVENT, BATCH = "/api/v1/lineage", "/api/v1/lineage/batch"
EVERYTHING = """{
    assets(first: 1000, filter: {includeArchived: true}) { nodes {
        label archivedAt facets path { name } system { name } columns { name } owners
    } }
    jobs(first: 1000) { nodes {
        label facets warnings code { text }
        runs { nodes { startedAt endedAt durationSeconds error facets outputs { rowCount } } }
    } }
}"""
_numbers = itertools.count()


def examples(count):
    """MORE_EXAMPLES=10 tries ten times as many."""
    return settings(max_examples=count * int(os.environ.get("MORE_EXAMPLES", 1)))


@pytest.fixture(scope="module")
def api(module_database, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "log"
    with (
        log.open("w") as stderr,
        server("--database", module_database, "--log-level", "error", stderr=stderr) as running,
        running.client() as api,
    ):
        yield api
        assert [line for line in log_lines(log) if "status" not in line] == []


def send(api, path, body, **options):
    response = api.http.post(path, content=body, **options)
    assert response.status_code in (200, 400), response.text


def test_mutated_events(api):
    @examples(120)
    @given(mutations.events())
    def each(event):
        send(api, EVENT, json_body(event))

    each()
    api.query(EVERYTHING)


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("events.json"), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@examples(40)
@given(event=st.sampled_from(mutations.EVENTS).map(json_body), data=st.data())
def test_mutated_bytes(api, event, data):
    def spoiled(body):
        return data.draw(mutations.spoiled_bytes(body))

    send(api, EVENT, spoiled(event))
    send(api, EVENT, spoiled(gzip.compress(event, mtime=0)), headers={"Content-Encoding": "gzip"})
    send(api, BATCH, spoiled(b"[%s,%s]" % (event, event)))
    send(api, BATCH, spoiled(zipped(b"[]")))
    send(api, "/graphql", spoiled(json_body({"query": '{ run(runId: "a") { id } assets(first: 1) { totalCount } }'})))


def test_mutated_sql(api):
    @examples(15)
    @given(st.lists(mutations.scripts(), min_size=5, max_size=5))
    def each(scripts):
        ends = [[dataset("kafka://broker:9092", name)] for name in "st"]
        api.send_batch([run(1, *ends, job=f"script{next(_numbers)}", **sql(*script)) for script in scripts])

    each()
    api.settle()
    api.query(EVERYTHING)


def test_mutated_csv(api):
    job = plan_job(api, plan_table(api, "source"), plan_table(api, "target"))

    @examples(50)
    @given(st.sampled_from(mutations.CSV).flatmap(mutations.spoiled_script))
    def each(csv):
        api.mutate("virtualJobImportColumnRelations", "job { columnRelationsCsv }", id=job, csv=csv, overwrite=True)

    each()


@examples(150)
@given(mutations.scripts())
def test_a_collector_reads_or_refuses_any_script(script):
    text, dialect = script
    with suppress(RefusalError, ScriptError):
        read_scripts([ScriptFile("script.sql", text)], dialect, None, [])


def outcome(read):
    try:
        event = Decoder(Limits()).decode(read())
    except (RefusalError, ValueError, RecursionError):
        return "refused"
    return event.key


@examples(300)
@given(
    mutations.events().map(json_body)
    | st.sampled_from(mutations.EVENTS).map(json_body).flatmap(mutations.spoiled_bytes)
)
def test_the_fast_reader_agrees_with_the_tolerant_one(body):
    expected = outcome(lambda: json.loads(body))

    if event := parse_event_lazily(body):
        assert outcome(lambda: event) == expected
    if (events := parse_array_lazily(b"[%s]" % body)) and len(events) == 1:
        assert outcome(lambda: events[0][0]) == expected
