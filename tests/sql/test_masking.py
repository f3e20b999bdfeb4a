"""Runs of one templated job must look alike. `test_cases.py` checks that their lineage is unchanged."""

import pytest

from domain.sql.masking import mask_literals

RUNS = [
    {
        "day": "2024-01-31",
        "compact": "20240131",
        "moment": "2024-01-31T00:00:00+00:00",
        "kind": "scheduled",
        "n": "7",
        "id": "862e55a0-6e07-438d-9dd7-07bbabcd0001",
    },
    {
        "day": "2025-12-01",
        "compact": "20251201",
        "moment": "2025-12-01 13:45:10.123456",
        "kind": "manual",
        "n": "365",
        "id": "bca59ba1-497b-4e7f-b22c-3e16abcd0002",
    },
]


@pytest.mark.parametrize(
    "template",
    [
        "SELECT a FROM s WHERE day = DATE '{day}' AND ts < '{moment}' AND part IN ({compact}, '{compact}')",
        "SELECT '{kind}__{moment}' AS run, '{id}' AS batch, {n}.5 AS rate FROM s",
        "SELECT a FROM s WHERE ts > now() - INTERVAL '{n} days' GROUP BY 1 HAVING sum(b) > {n} LIMIT {n}",
        "SELECT a FROM s ORDER BY 1; INSERT INTO t VALUES ({n}, {n})",
        '/* {{"invocation_id": "{id}"}} */ SELECT a -- it\'s for {day}\nFROM s WHERE n = {n}',
        "COPY t FROM 's3://lake/day={day}/' ",
        "SELECT [a], m['k'] INTO #w FROM s WHERE day = '{day}'",
    ],
)
def test_runs_look_alike(template: str) -> None:
    first, second = (mask_literals(template.format(**run)) for run in RUNS)
    assert first == second


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT ON (2, 3) a FROM s GROUP BY 2, ROLLUP (3, 4) ORDER BY (SELECT b), 2 DESC",
        'SELECT t_2024, "2024", `7`, [Sales 2024], $2, :3, t.4, 5th FROM proj-123.ds.2024_t',
        "SELECT a AS '2024', sum(b) '2025' FROM IDENTIFIER('\"t 2024-01-31\"')",
        "SELECT * FROM s PIVOT (sum(a) FOR y IN (2023, '2024-01-31'))",
        "SELECT 'a -- b', '/* c */', $$ it's 5 $$, $x$ 6 $x$, a--b",
        r"SELECT 'it\'s', `-- 2`, 'x'",
        r"SELECT '\', '-- 2'",
        "SELECT a # it's\n, '-- 2'",
        "SELECT [it's], '-- 2'",
        "SELECT '''it's''', '-- 2'",
        "SELECT /* a /* b */ it's */ '-- 2'",
    ],
)
def test_left_alone(sql: str) -> None:
    assert mask_literals(sql) == sql


def test_lines_keep_their_numbers() -> None:
    assert mask_literals("/* a\nb */ SELECT -- c\n25") == " \n SELECT \n1"
