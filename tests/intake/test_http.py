import asyncio
import gzip
import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import json_body, serving
from tests.support.events import dataset_event, run, table

EVENT, BATCH = "/api/v1/lineage", "/api/v1/lineage/batch"
GZIP = {"Content-Encoding": "gzip"}
GOOD = run(1, "a", "b")


def without(field):
    return {key: value for key, value in GOOD.items() if key != field}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(f"{name}.json", member)
    return content.getvalue()


def message(response):
    return response.json()["errors"][0]["message"]


BAD = {
    "eventTime is missing": without("eventTime"),
    "eventTime: 'noon'": GOOD | {"eventTime": "noon"},
    "eventTime: '0001": GOOD | {"eventTime": "0001-01-01T00:00:00+05:00"},
    "eventTime: Expected `str`": GOOD | {"eventTime": 5},
    "eventType: 'DONE'": GOOD | {"eventType": "DONE"},
    "job is missing": without("job"),
    "job or dataset is missing": {"eventTime": GOOD["eventTime"]},
    "job.name is missing": GOOD | {"job": {"namespace": "jobs"}},
    "job.name: Expected `str` of length >= 1": GOOD | {"job": {"namespace": "jobs", "name": ""}},
    "run.runId is missing": GOOD | {"run": {}},
    "inputs: Expected `array | null`": GOOD | {"inputs": {}},
    "inputs[1].namespace is missing": GOOD | {"inputs": [table("a"), {"name": "b"}]},
    "dataset.name: Expected `str`": dataset_event(1, {"namespace": "x", "name": 1}),
    "event: Expected `object`": "text",
    "outputs[0].name exceeds the limit of 8000 (CATCHMENT_MAX_NAME_LENGTH)": run(1, "a", "x" * 8000),
    "nesting exceeds the limit": run(1, custom=nested(300)),
    "CATCHMENT_MAX_RUN_LINKS": run(1, " ".join(map(str, range(501))), " ".join(map(str, range(500)))),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_event_is_refused_with_its_field(module_api, cause):
    response = module_api.post(EVENT, BAD[cause])

    assert (response.status_code, cause in message(response)) == (400, True), response.text


def test_in_a_batch_a_bad_event_fails_alone(api):
    answer = api.post(BATCH, [run(1, "a", "b"), *BAD.values(), run(2, "b", "c")]).json()

    assert answer["status"] == "partial_success"
    failed = len(BAD)
    assert answer["summary"] == {
        "received": failed + 2,
        "successful": 2,
        "failed": failed,
        "retriable": 0,
        "non_retriable": failed,
    }
    for index, (failure, cause) in enumerate(zip(answer["failed_events"], BAD, strict=True), 1):
        assert (failure["index"], cause in failure["reason"], failure["retriable"]) == (index, True, False)
    assert api.links() == ["a>b", "b>c"]


def test_an_event_that_takes_its_run_past_the_limit_fails_alone(database):
    events = [run(1, "a b c", "", "START", run_id="r"), run(2, "", "d e", run_id="r"), run(3, "f", "g")]
    with serving(database, max_run_links=5) as api:
        (failure,) = api.post(BATCH, events).json()["failed_events"]

        assert (failure["index"], "CATCHMENT_MAX_RUN_LINKS" in failure["reason"]) == (1, True)
        assert api.links() == ["f>g"]
        assert api.run("r", "state") == {"state": "RUNNING"}


def test_bodies_may_be_gzipped_chunked_or_zipped(api):
    api.http.post(EVENT, content=iter([gzip.compress(json_body(run(1, "a", "b")))]), headers=GZIP)
    api.http.post(BATCH, content=gzip.compress(json_body([run(2, "b", "c")])), headers=GZIP)
    api.http.post(BATCH, content=zipped(one=json_body(run(3, "c", "d"))))
    api.http.post(EVENT, content=json.dumps(run(4, "d", "e")).encode("utf-8-sig"))

    assert api.links() == ["a>b", "b>c", "c>d", "d>e"]
    assert api.post(BATCH, []).json()["status"] == "success"


def test_numbers_that_json_clients_cannot_hold_cost_nothing(api):
    api.send(run(1, custom={"huge": 10**30, "undefined": float("nan")}))

    assert api.job("job", "facets")["facets"] == {"custom": {"huge": str(10**30), "undefined": None}}


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        (EVENT, b"", {}, 400, "not valid JSON"),
        (EVENT, b'{"a": "\xe9"}', {}, 400, "not valid JSON"),
        (EVENT, b"[" * 10**5, {}, 400, "nested too deeply"),
        (EVENT, b"[]", {}, 400, "/batch"),
        (EVENT, b"{}", GZIP, 400, "not valid gzip"),
        (EVENT, gzip.compress(b"{}", mtime=0)[:-6], GZIP, 400, "not valid gzip"),
        (EVENT, b"{}", {"Content-Encoding": "br"}, 415, "gzip"),
        (BATCH, b"{}", {}, 400, "array"),
        (BATCH, b'[{"eventTime": ', {}, 400, "Not valid JSON"),
        (BATCH, b"PK not a zip", {}, 400, "zip"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_unreadable_body_is_refused(module_api, path, body, headers, status, cause):
    response = module_api.http.post(path, content=body, headers=headers)

    assert (response.status_code, cause in message(response)) == (status, True), response.text


def test_sizes_are_limited_after_unpacking(database):
    large = run(2, "b", "c", custom="x" * 2000)
    padded = b"[" + b" " * 20_000 + b"]"
    with serving(database, max_event_bytes=1000, max_body_bytes=10_000) as api:
        refusals = [
            (api.post(EVENT, large), "EVENT"),
            (api.http.post(EVENT, content=iter([json_body(large)])), "EVENT"),
            (api.http.post(EVENT, content=gzip.compress(json_body(large)), headers=GZIP), "EVENT"),
            (api.http.post(BATCH, content=gzip.compress(padded), headers=GZIP), "BODY"),
            (api.http.post(BATCH, content=zipped(one=padded)), "BODY"),
            (api.http.post(BATCH, content=zipped(one=gzip.compress(padded))), "BODY"),
        ]
        (failure,) = api.post(BATCH, [large, GOOD]).json()["failed_events"]

        for response, limit in refusals:
            assert (response.status_code, f"CATCHMENT_MAX_{limit}_BYTES" in message(response)) == (413, True)
        assert (failure["index"], "CATCHMENT_MAX_EVENT_BYTES" in failure["reason"]) == (0, True)
        assert api.links() == ["a>b"]


def test_concurrent_producers_on_two_servers_lose_nothing(api):
    chain = [run(step, f"t{step}", f"t{step + 1}", job=f"job{step % 5}") for step in range(60)]
    with serving(api.database) as other, ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda step: (api, other)[step % 2].send(chain[step]), range(60)))

    assert api.links() == sorted(f"t{step}>t{step + 1}" for step in range(60))


def test_a_producer_is_told_to_retry_while_another_writer_holds_the_database(api):
    holding, release = threading.Event(), threading.Event()

    async def hold(_db):
        holding.set()
        await asyncio.to_thread(release.wait)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(api.with_database, hold)
        holding.wait()
        try:
            response, links = api.post(EVENT, GOOD), api.links()
        finally:
            release.set()

    assert (response.status_code, response.headers["Retry-After"], links) == (503, "1", [])
    api.send(GOOD)
    assert api.links() == ["a>b"]
