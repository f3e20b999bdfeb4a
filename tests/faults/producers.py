"""A producer, which gives up after five seconds."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import httpx

from tests.support.client import bearer
from tests.support.events import run
from tests.support.processes import http_client
from tests.support.watching import eventually

_numbers = itertools.count()


class Producer:
    def __init__(self, http):
        self.http = http
        self.acknowledged, self.statuses = [], []

    def send(self, **facets):
        """The status, which is 200 or a 503 that says when to try again."""
        job = f"job{next(_numbers)}"
        response = self.http.post("/api/v1/lineage", json=run(1, f"{job}_in", f"{job}_out", job=job, **facets))
        assert (response.status_code, response.headers.get("Retry-After")) in [(200, None), (503, "1")], response.text
        if response.status_code == 200:
            self.acknowledged.append(job)
        self.statuses.append(response.status_code)
        return response.status_code

    def send_together(self, count):
        with ThreadPoolExecutor(count) as threads:
            return set(threads.map(lambda _: self.send(), range(count)))

    def readiness(self):
        return self.http.get("/readyz").status_code

    def resumes(self):
        eventually(lambda: self.readiness() == 200)
        eventually(lambda: self.send() == 200)

    @contextmanager
    def sending(self, count=4, pause=0):
        """Yields a function that waits for so many more answers of a status."""
        stop = Event()

        def keep_sending():
            while not stop.is_set():
                stop.wait(0.05 if self.send() == 503 else pause)

        def wait_for(status, more=count):
            wanted = self.statuses.count(status) + more
            eventually(lambda: self.statuses.count(status) >= wanted or any(each.done() for each in senders))

        with ThreadPoolExecutor(count) as threads:
            senders = [threads.submit(keep_sending) for _ in range(count)]
            try:
                yield wait_for
            finally:
                stop.set()
        for each in senders:
            each.result()

    def lost(self, api):
        stored = {job["name"] for job in every(api, "jobs", "name")}
        return set(self.acknowledged) - stored


@contextmanager
def producing(running, token=None):
    # A connection that is kept may be closed by the server just as it is used again.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    headers = bearer(token or running.token)
    with http_client(running.url, headers=headers, timeout=5, limits=limits) as http:
        yield Producer(http)


def every(api, field, selection):
    query = f"""query($after: String) {{
        page: {field}(first: 1000, after: $after) {{ nodes {{ {selection} }} pageInfo {{ hasNextPage endCursor }} }}
    }}"""
    pages = [api.query(query)["page"]]
    while pages[-1]["pageInfo"]["hasNextPage"]:
        pages.append(api.query(query, after=pages[-1]["pageInfo"]["endCursor"])["page"])
    return [node for page in pages for node in page["nodes"]]
