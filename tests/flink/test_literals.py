import pytest

from domain.flink.literals import tokens_of, with_plain_strings
from domain.flink.parsing import parse
from domain.flink.secrets import blank_script
from domain.secrets.sql import blank_sql
from tests.flink.reading import kafka, links, listed, relations

TABLES = kafka("s", "a STRING, b STRING") + kafka("t", "a STRING")
STRINGS = [
    (r"U&'\0001'", "\x01"),
    (r"u&'\0041\\0041''s'", r"A\0041's"),
    (r"U&'#0041\' uescape '#'", "A\\"),
    (r"U&'\D83D\DE00'", "😀"),
    (r"U&'\0000\D83D'", "\ufffd\ufffd"),
    ("U&'\\0041'\n'\\000A'", "A\n"),
    ("'a'\n'b'", "ab"),
    ("'a' -- it's\n /* ' */ 'b' // it's\r\n'''c'", "ab'c"),
    ("_UTF8'é'", "é"),
    ("_UTF-16LE'a'\n'b'", "ab"),
    ("n'a'", "a"),
    (r"E'a\tb\'c\101\x41\u0041\q\\'", "a\tb'cAAA\\q\\"),
    (r"'\0041\'", "\\0041\\"),
    ("'s3://a/*/b -- c'", "s3://a/*/b -- c"),
]


@pytest.mark.parametrize(("written", "value"), STRINGS)
def test_a_string_in_an_option(written, value):
    script = f"CREATE TABLE o (a INT) WITH ('k' = {written});\nUSE d"
    last_line = written.count("\n") + 2

    for text in script, with_plain_strings(script):
        (_, table), (line, _) = parse(text)
        assert (table.options, line) == ({"k": value}, last_line)
    assert blank_script(script) == script


@pytest.mark.parametrize("written", [*(written for written, _ in STRINGS), "x'AB'\n'CD'"])
def test_a_string_in_an_expression(written):
    script = f"{TABLES}INSERT INTO t SELECT {written} || a FROM s WHERE b <> {written}"

    assert relations(script) == listed("s.a>t.a TRANSFORMATION, s.b>t FILTER")


def test_a_prefix_is_not_the_end_of_a_word():
    assert [token.text for token in tokens_of(r"WHEN'a' LIKE'\' x_y'b'")] == ["WHEN", "a", "LIKE", "\\", "x_y", "b"]


def test_comments_after_two_slashes():
    script = f"// it's; a job\n{TABLES}INSERT INTO t SELECT a AS `a//b` // , b\nFROM s// it's all"

    assert relations(script) == listed("s.a>t.a")


def test_a_url_without_quotes_is_no_comment():
    script = "SET state.checkpoints.dir = hdfs://nn/state;\nADD JAR file:///lib/a.jar;\nINSERT INTO t SELECT a FROM s"

    assert relations(TABLES + script) == listed("s.a>t.a")


def test_a_hint_has_strings_and_comments_of_its_own():
    script = """CREATE TABLE s (a INT) WITH ('connector' = 'filesystem');
        INSERT INTO t SELECT a FROM s /*+ OPTIONS(// it's every day
        'path' = U&'s3://lake/*/\\006F') */"""

    assert links(script, "hive://store") == ["s3://lake */o > hive://store t"]


@pytest.mark.parametrize("charset", ["_UTF8", "_UTF-16LE", "_latin1"])
def test_the_server_blanks_a_secret_with_a_character_set(charset):
    script = f"CREATE TABLE t (a INT) WITH ('password' = {charset}'hunter2')"

    assert blank_sql(script) == script.replace("hunter2", "***")


@pytest.mark.parametrize("kind", ["BINARY VARYING(3)", "VARCHAR(3) CHARACTER SET UTF8 NOT NULL", "ROW<>"])
def test_a_rare_data_type(kind):
    [(_, table)] = parse(f"CREATE TABLE t (a {kind})")

    assert [column.type for column in table.columns] == [kind]
