import pytest

from domain.flink.secrets import blank_script
from domain.sql.findings import ScriptError
from tests.flink.reading import session_after

# The fault is on the second line.
FAULTS = [
    ("CREATE TABLE t (\na INT b INT)", "Expected , or )"),
    ("CREATE TABLE t (\na ARRAY<INT)", "Expected >"),
    ("CREATE TABLE t (a INT) WITH (\n'port' = 3306)", "Expected an option's value in single quotes"),
    ("CREATE TABLE t (a INT) WITH ('a' = 'b'\n'password' = 'hunter2')", "Expected , or )"),
    ("CREATE TABLE t (a INT) WITH (\n'password' = hunter2)", "Expected an option's value in single quotes"),
    ("CREATE TABLE t (a INT) WITH (\n'password' = 'hunter2,\n'a' = 'b')", "A quote is not closed"),
    ("CREATE TABLE t (a INT) WITH (\n'password = 'hunter2',\n'a' = 'b')", "A quote is not closed"),
    ("CREATE TABLE t (a INT)\nINSERT INTO t VALUES (1)", "Expected WITH, LIKE, AS, another clause"),
    ("CREATE TABLE t LIKE s (\nEXCLUDING COLUMNS)", "Expected one of ALL, CONSTRAINTS"),
    ("SET 'a' = 'b'\nINSERT INTO t VALUES (1)", "Expected a semicolon before this statement"),
    ("SELECT 1; // it's one\n'hunter2", "A quote is not closed"),
    ("SELECT a FROM s ORDER\nBY a b c", "Expected a semicolon, or the rest of the statement"),
    ("SELECT\nPOSITION(a IN b FROM) FROM s", "Expected an argument"),
    ("SELECT 1;\n/* never closed", "A comment is not closed"),
    ("SELECT 1;\nINSRET INTO t VALUES (1)", "No statement of Flink SQL begins like this"),
    ("INSERT INTO t SELECT a\nFROM WHERE 'hunter2'", "Expected table name"),
    ("INSERT INTO t SELECT a FROM s\nWHERE a >", "An expression is missing or incomplete"),
    ("INSERT INTO t SELECT (a\nFROM s", "Expected )"),
    ("INSERT INTO t\nSELECT FROM s", "Expected a column"),
    ("INSERT INTO t SELECT a FROM\n${table}", "A variable has not been replaced"),
    ("INSERT INTO t SELECT * FROM\ns /*+ OPTIONS('password' 'hunter2') */", "Expected OPTIONS('name' = 'value', …)"),
    ("SELECT * FROM\nTABLE(TUMBLE(TABLE s, INTERVAL '1' DAY))", "TUMBLE needs a TABLE and a DESCRIPTOR"),
    ("SELECT * FROM\nmine(TABLE s)", "The columns that mine makes of a table are not known"),
    ("CREATE VIEW v AS SELECT 1;\nINSERT INTO v VALUES (1)", "v is a view, and cannot be written"),
    ("SELECT 1;\nBEGIN STATEMENT SET;\nINSERT INTO t VALUES (1);", "This statement set has no END"),
    ("\nCREATE DATABASE d AS DATABASE m.shop INCLUDING ALL TABLES", "The tables that CREATE DATABASE AS copies"),
    ("\nSELECT " + "(" * 2000 + "1" + ")" * 2000, "The statement is nested too deeply"),
]


@pytest.mark.parametrize(("script", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_is_refused_with_its_line_and_cause(script, cause):
    with pytest.raises(ScriptError) as refused:
        session_after(script)

    assert str(refused.value).startswith(f"line 2: {cause}")
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    "option",
    [
        "'password' = 'hunter2'",
        "'password'='it''s hunter2'",
        "'password' = ' hunter2\\'",
        "'PASSWORD' -- of the user\n= 'hunter2'",
        "'properties.sasl.jaas.config' = 'Login required\nusername=\"u\" password=\"hunter2\";'",
        "'properties.ssl.keystore.key' = 'hunter2'",
        "'fs.oss.accessKeySecret' = 'hunter2'",
        "'accessKey' = 'hunter2'",
        "'pulsar.client.authParams' = 'hunter2'",
        "'url' = 'jdbc:mysql://root:hunter2@db/shop'",
        "'url' = 'jdbc:sqlserver://db;password=hunter2;databaseName=shop'",
        "-- 'password' = 'hunter2',\n'a' = 'b'",
        "// 'password' = 'hunter2',\n'a' = 'b'",
        "// the user's\n'password' = // it's\n'hunter2'",
        "'password' = 'one'\n'hunter2' // it's\n'hunter2'",
        "'password' = " + "'hunter2'\n" * 100,
        "'password' = U&'hunter2\\0021'",
        "'password' = u&'!0021'\n'hunter2' UESCAPE '!'",
        "'password' = _UTF8'hunter2'",
        "'password' = _UTF-16LE'hunter2'",
        "'password' = N'hunter2'",
        "'password' = E'it\\'s hunter2'",
        "'a' = 'C:\\', 'password' = E'it\\'s hunter2'",
        "'pass'\n'word' = 'hunter2'",
        "U&'pass\\0077ord' = 'hunter2'",
        "'url' = 'jdbc:mysql://root:'\n'hunter2@db/shop'",
        "'url' = 'jdbc:mysql://db/shop?password='\n'hunter2'",
        "'url' = 'jdbc:mysql://db/shop?password=one' -- and\n'hunter2'",
        "'a' = 'b' -- 'password' = 'hunter2'\n'c'",
        "'snowflake.private.key' = 'hunter2'",
        "'credentials.key' = 'hunter2'",
        "'aws.credentials.basic.secretkey' = 'hunter2'",
    ],
)
@pytest.mark.parametrize("statement", ["CREATE TABLE t (a INT) WITH ({}, {})", "TABLE t /*+ OPTIONS({}, {}) */"])
def test_secrets_are_blanked_and_the_rest_stays(statement, option):
    script = statement.format(option, "'topic' = 'tokens'")

    blanked = blank_script(script)

    assert "hunter2" not in blanked
    assert "'topic' = 'tokens'" in blanked
    assert blanked.count("\n") == script.count("\n")
