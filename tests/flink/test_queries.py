import pytest

from tests.flink.reading import kafka, listed, relations

TABLES = (
    kafka(
        "bids",
        """id BIGINT, item STRING, price DECIMAL(10, 2), currency STRING, tags ARRAY<STRING>, ts TIMESTAMP(3),
        buyer ROW<name STRING, address ROW<city STRING>>, extras MAP<STRING, STRING>, proc AS PROCTIME(),
        WATERMARK FOR ts AS ts - INTERVAL '5' SECOND""",
    )
    + kafka("rates", "currency STRING, rate DOUBLE, since TIMESTAMP(3), PRIMARY KEY (currency) NOT ENFORCED")
    + kafka("t", "a STRING, b STRING")
)
WINDOWED = "bids.ts>t.a TRANSFORMATION, bids.price>t.b AGGREGATION, bids.ts>t GROUP_BY"
CONVERTED = "bids.id>t.a, bids.price>t.b TRANSFORMATION, rates.rate>t.b TRANSFORMATION"
ON_CURRENCY = "bids.currency>t JOIN, rates.currency>t JOIN"


def windowed(source):
    return f"SELECT window_start, SUM(price) FROM {source} GROUP BY window_start, window_end"


CASES = {
    "tumble": (windowed("TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' MINUTES))"), WINDOWED),
    "hop": (windowed("TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '1' HOUR))"), WINDOWED),
    "cumulate": (
        windowed("TABLE(CUMULATE(TABLE bids, DESCRIPTOR(`ts`), INTERVAL '1' HOUR, INTERVAL '100' DAY(3))) AS w"),
        WINDOWED,
    ),
    "window without TABLE()": (windowed("TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' DAY)"), WINDOWED),
    "window with named arguments": (
        windowed("TABLE(TUMBLE(DATA => TABLE bids, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '1' DAY))"),
        WINDOWED,
    ),
    "window over a query": (
        windowed("TABLE(TUMBLE((SELECT * FROM bids WHERE id > 0), DESCRIPTOR(ts), INTERVAL '1' DAY))"),
        f"{WINDOWED}, bids.id>t FILTER",
    ),
    "window over a CTE": (
        "WITH rates AS (SELECT * FROM bids) "
        + windowed("TABLE(TUMBLE(TABLE rates, DESCRIPTOR(ts), INTERVAL '1' DAY))"),
        WINDOWED,
    ),
    "window in processing time": (
        windowed("TABLE(TUMBLE(TABLE bids, DESCRIPTOR(proc), INTERVAL '1' DAY))"),
        "bids.price>t.b AGGREGATION",
    ),
    "session": (
        windowed("TABLE(SESSION(TABLE bids PARTITION BY item, DESCRIPTOR(ts), INTERVAL '5' MINUTES))"),
        f"{WINDOWED}, bids.item>t.a WINDOW, bids.item>t GROUP_BY",
    ),
    "session by two keys, with named arguments": (
        """SELECT window_end, id FROM TABLE(SESSION(
            DATA => TABLE bids PARTITION BY (item, id), TIMECOL => DESCRIPTOR(ts), GAP => INTERVAL '5' MINUTES))""",
        "bids.ts>t.a TRANSFORMATION, bids.item>t.a WINDOW, bids.id>t.a WINDOW, bids.id>t.b",
    ),
    "cascading windows": (
        """WITH minutes AS (
            SELECT window_time, SUM(price) AS price FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
            GROUP BY window_start, window_end, window_time
        ) """
        + windowed("TABLE(TUMBLE(TABLE minutes, DESCRIPTOR(window_time), INTERVAL '1' HOUR))"),
        WINDOWED,
    ),
    "window join": (
        """SELECT b.id, b.price * r.rate
        FROM (SELECT * FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' HOUR))) b
        FULL JOIN TABLE(TUMBLE(TABLE rates, DESCRIPTOR(since), INTERVAL '1' HOUR)) r
        ON b.window_start = r.window_start AND b.window_end = r.window_end""",
        f"{CONVERTED}, bids.ts>t JOIN, rates.since>t JOIN",
    ),
    "tumbling group window": (
        "SELECT TUMBLE_START(ts, INTERVAL '1' DAY), SUM(price) FROM bids GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
        WINDOWED,
    ),
    "session group window": (
        "SELECT SESSION_END(ts, INTERVAL '1' HOUR), MAX(price) FROM bids GROUP BY SESSION(ts, INTERVAL '1' HOUR)",
        WINDOWED,
    ),
    "lookup join": (
        """SELECT /*+ LOOKUP('table'='r', 'async'='true') */ b.id, price * rate FROM bids AS b
        LEFT JOIN rates FOR SYSTEM_TIME AS OF b.proc AS r ON b.currency = r.currency""",
        f"{CONVERTED}, {ON_CURRENCY}",
    ),
    "lookup join at PROCTIME()": (
        "SELECT id, price * rate FROM bids b JOIN rates FOR SYSTEM_TIME AS OF PROCTIME() r ON b.currency = r.currency",
        f"{CONVERTED}, {ON_CURRENCY}",
    ),
    "temporal join": (
        """SELECT id, price * rate FROM bids
        JOIN rates FOR SYSTEM_TIME AS OF bids.ts ON bids.currency = rates.currency""",
        f"{CONVERTED}, {ON_CURRENCY}, bids.ts>t JOIN",
    ),
    "temporal join of a query": (
        """SELECT id, price * rate FROM bids b
        JOIN (SELECT * FROM rates) FOR SYSTEM_TIME AS OF b.ts AS r ON b.currency = r.currency""",
        f"{CONVERTED}, {ON_CURRENCY}, bids.ts>t JOIN",
    ),
    "time travel": (
        "SELECT currency, rate FROM rates FOR SYSTEM_TIME AS OF TIMESTAMP '2026-01-01 00:00:00' - INTERVAL '1' DAY",
        "rates.currency>t.a, rates.rate>t.b",
    ),
    "interval join": (
        """SELECT id, price * rate FROM bids b JOIN rates r
        ON b.currency = r.currency AND b.ts BETWEEN r.since - INTERVAL '4' HOUR AND r.since""",
        f"{CONVERTED}, {ON_CURRENCY}, bids.ts>t JOIN, rates.since>t JOIN",
    ),
    "lateral table": (
        "SELECT id, word FROM bids, LATERAL TABLE(split(item, ' ')) AS w(word, size)",
        "bids.id>t.a, bids.item>t.b TRANSFORMATION",
    ),
    "left lateral table": (
        "SELECT id, w.word FROM bids LEFT JOIN LATERAL TABLE(lib.split(text => item)) w(word) ON TRUE",
        "bids.id>t.a, bids.item>t.b TRANSFORMATION",
    ),
    "lateral table that names no columns": (
        "SELECT id, word FROM bids, LATERAL TABLE(split(item))",
        "bids.id>t.a, bids.item>t.b TRANSFORMATION",
    ),
    "prediction of a model": (
        "SELECT id, score FROM ML_PREDICT(TABLE bids, MODEL risk, DESCRIPTOR(item, price), MAP['async', 'true'])",
        "bids.id>t.a, bids.item>t.b TRANSFORMATION, bids.price>t.b TRANSFORMATION",
    ),
    "unnest": (
        "SELECT id, tag FROM bids CROSS JOIN UNNEST(tags) AS u (tag)",
        "bids.id>t.a, bids.tags>t.b TRANSFORMATION",
    ),
    "unnest of a map, with ordinality": (
        "SELECT k, n FROM bids b, UNNEST(b.extras) WITH ORDINALITY AS u (k, v, n)",
        "bids.extras>t.a TRANSFORMATION, bids.extras>t.b TRANSFORMATION",
    ),
    "top-N": (
        """SELECT id, place FROM (
            SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS place FROM bids
        ) WHERE place <= 3""",
        "bids.id>t.a, bids.item>t.b WINDOW, bids.price>t.b WINDOW, bids.item>t FILTER, bids.price>t FILTER",
    ),
    "deduplication": (
        "SELECT id, item FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY proc) = 1",
        "bids.id>t.a, bids.item>t.b, bids.id>t FILTER",
    ),
    "over window": (
        """SELECT id, AVG(price) OVER w FROM bids
        WINDOW w AS (PARTITION BY item ORDER BY ts RANGE BETWEEN INTERVAL '1' HOUR PRECEDING AND CURRENT ROW)""",
        "bids.id>t.a, bids.price>t.b AGGREGATION, bids.item>t.b WINDOW, bids.ts>t.b WINDOW",
    ),
    "match recognize": (
        """SELECT m.item, m.fall FROM bids MATCH_RECOGNIZE (
            PARTITION BY item ORDER BY ts
            MEASURES FIRST(A.price) - LAST(B.price, 1) AS fall, MATCH_ROWTIME() AS matched
            ONE ROW PER MATCH AFTER MATCH SKIP TO LAST B
            PATTERN (A B{2,}? C*) WITHIN INTERVAL '1' HOUR
            DEFINE B AS B.price < A.price, C AS C.currency = 'EUR'
        ) AS m""",
        """bids.item>t.a, bids.price>t.b TRANSFORMATION, bids.item>t GROUP_BY, bids.ts>t SORT
        bids.price>t FILTER, bids.currency>t FILTER""",
    ),
    "match recognize with an aggregate": (
        """SELECT * FROM (SELECT * FROM bids) MATCH_RECOGNIZE (
            ORDER BY proc MEASURES A.id AS first_id, AVG(B.price) AS mean PATTERN (A B+?) DEFINE B AS id > 0
        )""",
        "bids.id>t.a, bids.price>t.b AGGREGATION, bids.id>t FILTER",
    ),
    "fields of rows": (
        "SELECT buyer.address.city, b.buyer.name FROM bids b",
        "bids.buyer>t.a TRANSFORMATION, bids.buyer>t.b TRANSFORMATION",
    ),
    "all fields of a row": ("SELECT buyer.* FROM bids", "bids.buyer>t.a TRANSFORMATION, bids.buyer>t.b TRANSFORMATION"),
    "several values in one WHEN": (
        "SELECT CASE id WHEN 1, price THEN item END, 1 FROM bids",
        "bids.id>t.a CONDITIONAL, bids.price>t.a CONDITIONAL, bids.item>t.a TRANSFORMATION",
    ),
    "elements and constructors": (
        "SELECT ROW(tags[1], extras['k']), MAP['id', ARRAY[id]] FROM bids",
        "bids.tags>t.a TRANSFORMATION, bids.extras>t.a TRANSFORMATION, bids.id>t.b TRANSFORMATION",
    ),
    "casts": (
        "SELECT CAST(buyer AS ROW<n STRING NOT NULL, a MAP<INT, BYTES>>), TRY_CAST(item AS TIMESTAMP_LTZ(3)) FROM bids",
        "bids.buyer>t.a TRANSFORMATION, bids.item>t.b TRANSFORMATION",
    ),
    "units of time are no columns": (
        "SELECT TIMESTAMPDIFF(MINUTE, ts, LOCALTIMESTAMP), FLOOR(TIMESTAMPADD(DAY, id, ts) TO HOUR) FROM bids",
        "bids.ts>t.a TRANSFORMATION, bids.id>t.b TRANSFORMATION, bids.ts>t.b TRANSFORMATION",
    ),
    "JSON": (
        """SELECT JSON_VALUE(item, 'lax $.a' RETURNING INTEGER DEFAULT id ON EMPTY NULL ON ERROR),
            JSON_OBJECT(KEY 'p' VALUE price, 'q' VALUE JSON_QUERY(currency, '$' WITH ARRAY WRAPPER) ABSENT ON NULL)
        FROM bids""",
        """bids.item>t.a TRANSFORMATION, bids.id>t.a TRANSFORMATION
        bids.price>t.b TRANSFORMATION, bids.currency>t.b TRANSFORMATION""",
    ),
    "aggregates of Flink's": (
        "SELECT LISTAGG(DISTINCT item, ','), LAST_VALUE(price) FILTER (WHERE id > 1) FROM bids GROUP BY currency",
        "bids.item>t.a AGGREGATION, bids.price>t.b AGGREGATION, bids.id>t.b CONDITIONAL, bids.currency>t GROUP_BY",
    ),
    "a user's aggregate": (
        "SELECT tidy(item), median(price) FROM bids GROUP BY item",
        "bids.item>t.a TRANSFORMATION, bids.price>t.b AGGREGATION, bids.item>t GROUP_BY",
    ),
    "conditions": (
        "SELECT IF(REGEXP(item, '\\d'), id, 0), CASE WHEN ts IS NULL THEN currency END FROM bids",
        """bids.item>t.a CONDITIONAL, bids.id>t.a TRANSFORMATION
        bids.ts>t.b CONDITIONAL, bids.currency>t.b TRANSFORMATION""",
    ),
    "union in parentheses": (
        "(SELECT id, item FROM bids) UNION ALL (SELECT rate, currency FROM rates)",
        "bids.id>t.a, bids.item>t.b, rates.rate>t.a, rates.currency>t.b",
    ),
    "columns named with their database": (
        "SELECT default_database.rates.rate, rates.since FROM default_database.rates",
        "rates.rate>t.a, rates.since>t.b",
    ),
    "a CTE over the table of its name": (
        "WITH rates AS (SELECT rate AS r, since FROM rates) SELECT * FROM rates",
        "rates.rate>t.a, rates.since>t.b",
    ),
    "position from a start": (
        "SELECT POSITION(currency IN item FROM id + 1), POSITION('x' IN item) FROM bids",
        """bids.currency>t.a TRANSFORMATION, bids.item>t.a TRANSFORMATION, bids.id>t.a TRANSFORMATION
        bids.item>t.b TRANSFORMATION""",
    ),
    "constants without parentheses": (
        "SELECT rate * PI, pi.currency FROM rates pi WHERE since IS NOT UNKNOWN OR UNKNOWN",
        "rates.rate>t.a TRANSFORMATION, rates.currency>t.b, rates.since>t FILTER",
    ),
    "a column named like a constant": (
        "SELECT `pi`, pi FROM (SELECT rate AS pi FROM rates)",
        "rates.rate>t.a",
    ),
    "units of a difference": (
        """SELECT (ts - proc) DAY(3) TO SECOND, later FROM (
            SELECT ts, proc, proc + INTERVAL (id - 1) DAY later FROM bids)""",
        "bids.ts>t.a TRANSFORMATION, bids.id>t.b TRANSFORMATION",
    ),
    "JDBC's dates and times": (
        "SELECT currency, {t '10:00:00'} FROM rates WHERE since BETWEEN {d '2026-01-01'} AND {ts '2026-02-01 0:0:0'}",
        "rates.currency>t.a, rates.since>t FILTER",
    ),
    "other dialects' keywords as names": (
        "SELECT lock, returning FROM (SELECT rate lock, since returning FROM rates) partitioned_by",
        "rates.rate>t.a, rates.since>t.b",
    ),
    "values": ("VALUES ('a', 'b'), ('c', 'd')", ""),
}


@pytest.mark.parametrize(("query", "expected"), CASES.values(), ids=CASES)
def test_query(query, expected):
    assert relations(f"{TABLES}INSERT INTO t {query}") == listed(expected)
