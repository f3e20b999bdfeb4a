"""Endless queries do not starve a batch. tests/concurrency/test_scheduling.py shows that it pauses for them."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.events import run
from tests.support.processes import server

CHAIN = [run(number, f"t{number}", f"t{number + 1}", job=f"load-{number}") for number in range(600)]
COUNT = "{ assets { totalCount } }"


def test_a_batch_is_stored_while_queries_never_cease(database):
    with server("--database", database) as running, ThreadPoolExecutor(4) as pool:

        def send():
            with running.client() as api:
                api.send_batch(CHAIN)

        def ask():
            with running.client() as api:
                counts = []
                while not sending.done():
                    counts.append(api.query(COUNT)["assets"]["totalCount"])
                return [*counts, api.query(COUNT)["assets"]["totalCount"]]

        sending = pool.submit(send)
        seen = [each.result() for each in [pool.submit(ask) for _ in range(3)]]
        sending.result()

    assert [counts[-1] for counts in seen] == [len(CHAIN) + 1] * 3
    assert seen == [sorted(counts) for counts in seen]
