import pytest

from domain.sql.findings import DatasetName, Field
from tests.flink.reading import kafka, listed, relations, session_after

S, T, U = kafka("s", "a INT, b INT"), kafka("t", "x INT, y INT"), kafka("u", "x INT")
COPY = "INSERT INTO t SELECT * FROM s;"
COPIED = "s.a>t.x, s.b>t.y"
TO_T = "WITH ('connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'broker')"
BOTH = "INSERT INTO t SELECT * FROM s; INSERT INTO u SELECT b FROM s;"
HIVE = "CREATE CATALOG h WITH ('type' = 'hive', 'hive.metastore.uris' = 'thrift://store'); USE CATALOG h;"

CASES = {
    "computed columns": (
        kafka("s", "a INT, total AS a * b COMMENT 'of both', b INT, same AS a, proc AS PROCTIME()")
        + T
        + "INSERT INTO t SELECT total, same FROM s WHERE total > 0 ORDER BY proc",
        "s.a>t.x TRANSFORMATION, s.b>t.x TRANSFORMATION, s.a>t.y, s.a>t FILTER, s.b>t FILTER",
    ),
    "computed columns in a star": (
        kafka("s", "day_ AS CAST(payload.ts AS DATE), payload ROW<ts TIMESTAMP(3)>") + T + COPY,
        "s.payload>t.x TRANSFORMATION, s.payload>t.y",
    ),
    "metadata columns": (
        kafka("s", "`offset` BIGINT METADATA VIRTUAL, sent TIMESTAMP(3) WITH LOCAL TIME ZONE METADATA FROM 'timestamp'")
        + T
        + COPY,
        "s.offset>t.x, s.sent>t.y",
    ),
    "columns that are not written": (
        S + kafka("t", "p INT METADATA FROM 'partition' VIRTUAL, x INT, c AS x + 1, y INT METADATA") + COPY,
        COPIED,
    ),
    "watermarks, keys, partitions and buckets": (
        f"""{S} CREATE TEMPORARY TABLE IF NOT EXISTS `t` (
            x INT NOT NULL PRIMARY KEY NOT ENFORCED COMMENT 'the key',
            y TIMESTAMP(3),
            WATERMARK FOR y AS SOURCE_WATERMARK(),
            CONSTRAINT pk PRIMARY KEY (x, y) NOT ENFORCED
        ) COMMENT 'a sink' DISTRIBUTED BY HASH(x) INTO 4 BUCKETS PARTITIONED BY (y) {TO_T}; {COPY}""",
        COPIED,
    ),
    "names that are keywords elsewhere": (
        kafka("s", "text STRING, `user` STRING, number INT, format STRING, `order by` INT, 名称 STRING, key STRING")
        + T
        + "INSERT INTO t SELECT text || `user` || format || key, 名称 FROM s WHERE number > `order by`",
        """s.text>t.x TRANSFORMATION, s.user>t.x TRANSFORMATION, s.format>t.x TRANSFORMATION, s.key>t.x TRANSFORMATION
        s.名称>t.y, s.number>t FILTER, s.order by>t FILTER""",
    ),
    "names that differ in case": (
        kafka("s", "id INT, ID INT") + kafka("S", "id INT") + T + "INSERT INTO t SELECT ID, id FROM s",
        "s.ID>t.x, s.id>t.y",
    ),
    "column list": (f"{S}{T}INSERT INTO t (y, x) SELECT a, b FROM s", "s.a>t.y, s.b>t.x"),
    "static partition": (f"{S}{T}INSERT OVERWRITE t PARTITION (x = 1) SELECT a FROM s", "s.a>t.y"),
    "partition and column list": (f"{S}{T}INSERT INTO t PARTITION (x = 1) (y) (SELECT a FROM s)", "s.a>t.y"),
    "insert of a table": (f"{S}{T}EXECUTE INSERT INTO t TABLE s", COPIED),
    "too few columns": (f"{S}{T}INSERT INTO t SELECT a FROM s", "s>t ?"),
    "update": (
        f"{S}UPDATE s SET a = a + b WHERE b > 0",
        "s.a>s.a TRANSFORMATION, s.b>s.a TRANSFORMATION, s.b>s FILTER",
    ),
    "like": (
        f"{T}{kafka('s', 'a INT')}CREATE TABLE s2 (b AS a, WATERMARK FOR a AS a) LIKE s; INSERT INTO t TABLE s2",
        "s.a>t.x, s.a>t.y",
    ),
    "like with another topic": (
        f"{S}CREATE TABLE t WITH ('topic' = 't') LIKE s; {COPY}",
        "s.a>t.a, s.b>t.b",
    ),
    "like, excluding": (
        kafka("s", "a INT, m INT METADATA, c AS a")
        + f"CREATE TABLE t (z INT) {TO_T} LIKE s (EXCLUDING ALL INCLUDING GENERATED); INSERT INTO t SELECT c, m FROM s",
        "s.a>t.a, s.m>t.z",
    ),
    "like, overwriting": (
        kafka("s", "a INT, b INT, c AS a")
        + f"{U}CREATE TABLE s2 (c AS b) LIKE s (OVERWRITING GENERATED); INSERT INTO u SELECT c FROM s2",
        "s.b>u.x",
    ),
    "like a table that only its catalog knows": (
        f"{T}{HIVE} CREATE TEMPORARY TABLE s (b AS UPPER(c)) LIKE ods.o;"
        "INSERT INTO default_catalog.default_database.t SELECT a, b FROM s",
        "ods.o.a>t.x, ods.o.c>t.y TRANSFORMATION",
    ),
    "create as": (
        f"{S}{U}CREATE TABLE t {TO_T} AS SELECT a, a + b FROM s; INSERT INTO u SELECT a FROM t",
        "s.a>t.a, s.a>t.EXPR$1 TRANSFORMATION, s.b>t.EXPR$1 TRANSFORMATION, t.a>u.x",
    ),
    "create as, with more columns": (
        f"{S}{U}CREATE TABLE t (z INT, a BIGINT) {TO_T} AS SELECT a FROM s; INSERT INTO t VALUES (1, 2); "
        "INSERT INTO t SELECT b, 1 FROM s",
        "s.a>t.a, s.b>t.z",
    ),
    "create as, in another order": (f"{S}CREATE TABLE t (b, a) {TO_T} AS TABLE s", "s.a>t.a, s.b>t.b"),
    "replace as": (f"{S}{T}REPLACE TABLE t {TO_T} AS SELECT b AS z FROM s", "s.b>t.z"),
    "create or replace as": (f"{S}CREATE OR REPLACE TABLE t {TO_T} AS SELECT b FROM s", "s.b>t.b"),
    "materialized table": (
        f"""{HIVE} CREATE MATERIALIZED TABLE dw.m (PRIMARY KEY (day_) NOT ENFORCED) PARTITIONED BY (day_)
        WITH ('format' = 'json') FRESHNESS = INTERVAL '1' HOUR REFRESH_MODE = FULL
        AS SELECT day_, SUM(n) AS n FROM ods.o GROUP BY day_; ALTER MATERIALIZED TABLE dw.m SUSPEND""",
        "ods.o.day_>dw.m.day_, ods.o.n>dw.m.n AGGREGATION, ods.o.day_>dw.m GROUP_BY",
    ),
    "views": (
        f"""{S}{T}CREATE VIEW v (p, q) COMMENT 'some' AS SELECT a, b + 1 FROM s WHERE a > 0;
        CREATE TEMPORARY VIEW IF NOT EXISTS w AS SELECT q, v.p FROM v; INSERT INTO t SELECT * FROM w""",
        "s.b>t.x TRANSFORMATION, s.a>t.y, s.a>t FILTER",
    ),
    "a view that nothing reads": (f"{S}{T}{U}CREATE VIEW v AS SELECT * FROM u; {COPY}", COPIED),
    "a view keeps the database that it was made in": (
        f"{S}{T}CREATE VIEW v AS TABLE s; CREATE DATABASE d; USE d; {kafka('s', 'z INT')}"
        "INSERT INTO default_database.t SELECT * FROM default_database.v",
        COPIED,
    ),
    "a view in a catalog that keeps it": (
        f"{HIVE} CREATE VIEW dw.v AS SELECT a FROM ods.o; INSERT INTO dw.t (x) SELECT * FROM dw.v",
        "ods.o.a>dw.v.a, dw.v.a>dw.t.x",
    ),
    "a temporary table hides a permanent one": (
        f"{S}{T}{U}CREATE TEMPORARY VIEW s AS SELECT x, x AS y FROM u; {COPY} DROP TEMPORARY VIEW IF EXISTS s; {COPY}",
        f"u.x>t.x, u.x>t.y, {COPIED}",
    ),
    "dropped and made again": (f"{S}{kafka('t', 'z INT')}DROP TABLE t; {T}{COPY}", COPIED),
    "altered": (
        f"""{S}{kafka("old", "gone INT, z INT")} ALTER TABLE old SET ('topic' = 't'); ALTER TABLE old DROP gone;
        ALTER TABLE old RENAME z TO y; ALTER TABLE old ADD (x INT FIRST, WATERMARK FOR x AS x);
        ALTER TABLE old ADD IF NOT EXISTS PARTITION (x = 1); ALTER TABLE old RENAME TO t; {COPY}""",
        COPIED,
    ),
    "statement set": (f"{S}{T}{U}EXECUTE STATEMENT SET BEGIN {BOTH} END;", f"{COPIED}, s.b>u.x"),
    "statement set of the SQL client": (f"{S}{T}{U}BEGIN STATEMENT SET; {BOTH} END", f"{COPIED}, s.b>u.x"),
    "compiled and executed": (f"{S}{T}COMPILE AND EXECUTE PLAN 'plan.json' FOR {COPY}", COPIED),
    "only explained": (f"{S}{T}{U}EXPLAIN PLAN FOR\n{COPY} EXPLAIN STATEMENT SET BEGIN {BOTH} END; {COPY}", COPIED),
    "a preview beside an insert": (f"{S}{T}{U}SELECT * FROM u; {COPY}", COPIED),
    "statements that move no data": (
        f"""SET 'table.exec.state.ttl' = '1 h'; SET state.checkpoints.dir=hdfs://nn/points; SET; RESET 'a'; RESET;
        ADD JAR '/opt/udf.jar'; LOAD MODULE hive WITH ('hive-version' = '3.1.3'); USE MODULES hive, core;
        CREATE TEMPORARY SYSTEM FUNCTION IF NOT EXISTS f AS 'com.example.F' LANGUAGE JAVA USING JAR '/opt/f.jar';
        CREATE DATABASE IF NOT EXISTS d COMMENT 'spare' WITH ('k' = 'v'); SHOW TABLES; DESCRIBE s; ;
        DROP FUNCTION f; CALL sys.compact(`table` => 'd.t'); {S}{T}{COPY} -- that's all""",
        COPIED,
    ),
    "hints": (
        f"""{S}{T}INSERT INTO t /*+ OPTIONS('topic' = 't2') */ (x, y)
        SELECT /*+ STATE_TTL('l' = '1d') */ l.a, r.b FROM s /*+ OPTIONS('scan.startup.mode'='latest-offset') */ l,
        s
            /*+ OPTIONS(topic='s2') */ AS r""",
        "s.a>t2.x, s2.b>t2.y",
    ),
    "Hive's dialect": (
        f"""{S}{HIVE} SET table.sql-dialect=hive;
        CREATE EXTERNAL TABLE dw.t (x STRUCT<p:INT>) PARTITIONED BY (y STRING) ROW FORMAT SERDE 'Json'
        WITH SERDEPROPERTIES ("k" = "v") STORED AS parquet LOCATION '/t' TBLPROPERTIES ('k' = 'v');
        INSERT INTO TABLE dw.t SELECT * FROM default_catalog.default_database.s""",
        "s.a>dw.t.x, s.b>dw.t.y",
    ),
    "tables that the script does not define": (
        f"{HIVE} INSERT INTO dw.t SELECT a FROM ods.o WHERE b > 0",
        "ods.o>dw.t ?, ods.o.b>dw.t FILTER",
    ),
}


@pytest.mark.parametrize(("script", "expected"), CASES.values(), ids=CASES)
def test_script(script, expected):
    assert relations(script) == listed(expected)


def test_a_schema_has_the_stored_columns_with_their_types_and_comments():
    columns = """id bigint not null COMMENT 'the key', doubled AS id * 2, p INT METADATA VIRTUAL,
        items ARRAY<ROW<sku STRING 'what', /* how many */ n DECIMAL(10,2)>>, m MAP<STRING, INT ARRAY>,
        r ROW(a DOUBLE PRECISION), i INTERVAL DAY(2) TO SECOND(3)"""
    findings = session_after(f"{kafka('s', columns)}{U}INSERT INTO u SELECT id FROM s").findings

    assert list(findings.details[DatasetName("kafka://broker:9092", "s")].fields.values()) == [
        Field("id", "BIGINT NOT NULL", "the key"),
        Field("p", "INT"),
        Field("items", "ARRAY<ROW<sku STRING, n DECIMAL(10, 2)>>"),
        Field("m", "MAP<STRING, INT ARRAY>"),
        Field("r", "ROW(a DOUBLE PRECISION)"),
        Field("i", "INTERVAL DAY(2) TO SECOND(3)"),
    ]


@pytest.mark.parametrize(
    ("statements", "streams"),
    [
        (COPY, True),
        (f"SET 'execution.runtime-mode' = 'batch'; {COPY}", False),
        (f"SET execution.runtime-mode=BATCH; {COPY} RESET;", False),
        (f"SET 'execution.runtime-mode' = 'batch'; RESET 'execution.runtime-mode'; {COPY}", True),
        (f"{COPY} SET 'execution.runtime-mode' = 'batch'; {COPY}", True),
    ],
)
def test_runtime_mode(statements, streams):
    assert session_after(S + T + statements).streams is streams
