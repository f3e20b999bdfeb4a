"""A stage is another dataset than its script's table of the same name."""

import pytest

from domain.collecting.scripts import read_scripts
from domain.sql.findings import ScriptFile
from domain.sql.reading import SqlRequest, read_sql

ACCOUNT = "snowflake://acme"


def links(sql, inputs, outputs):
    sides = (tuple((ACCOUNT, name) for name in sorted(side.split())) for side in (inputs, outputs))
    reading = read_sql(SqlRequest(sql, "snowflake", *sides), {})
    assert reading.warning is None
    return {f"{source.dataset[1]} > {write.target[1]}" for write in reading.writes for source in write.sources}


@pytest.mark.parametrize(
    ("sql", "inputs", "outputs", "expected"),
    [
        ("COPY INTO orders FROM @orders", "", "D.S.ORDERS", {"D.S.@ORDERS > D.S.ORDERS"}),
        ("COPY INTO orders FROM @raw.orders/2026/", "", "D.S.ORDERS", {"D.RAW.@ORDERS > D.S.ORDERS"}),
        ("COPY INTO orders FROM @raw.orders", "D.RAW.ORDERS", "D.S.ORDERS", {"D.RAW.ORDERS > D.S.ORDERS"}),
        ("COPY INTO orders (x) FROM (SELECT orders.$1 FROM @orders)", "", "D.S.ORDERS", {"D.S.@ORDERS > D.S.ORDERS"}),
        ("COPY INTO @orders FROM orders", "", "D.S.@ORDERS", {"D.S.ORDERS > D.S.@ORDERS"}),
        (
            "COPY INTO landed FROM @orders; INSERT INTO orders (x) SELECT a FROM landed",
            "",
            "D.S.LANDED D.S.ORDERS",
            {"D.S.@ORDERS > D.S.LANDED", "D.S.LANDED > D.S.ORDERS"},
        ),
        # The job that fills it may have listed it under this name.
        ("COPY INTO t FROM @outbox", "", "D.S.T", {"D.S.OUTBOX > D.S.T"}),
    ],
)
def test_in_an_event(sql, inputs, outputs, expected):
    assert links(sql, inputs, outputs) == expected


def test_the_collector_and_the_server_name_it_alike():
    sql = "COPY INTO orders FROM @orders; COPY INTO @outbox FROM orders"

    found = read_scripts([ScriptFile("load.sql", sql)], "snowflake", ACCOUNT, ["D", "S"]).findings

    collected = {f"{source.name} > {target.name}" for target, sources in found.links.items() for source in sources}
    assert collected == {"D.S.@ORDERS > D.S.ORDERS", "D.S.ORDERS > D.S.OUTBOX"}
    assert links(sql, "D.S.@ORDERS D.S.ORDERS", "D.S.ORDERS D.S.OUTBOX") == collected
