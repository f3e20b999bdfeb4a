"""Strategies that spoil good input."""

import copy
import json
import re
from pathlib import Path

from hypothesis import strategies as st

from tests.flink.reading import kafka
from tests.sql.notation import CASES

_CASE_FILES = sorted((Path(__file__).parents[1] / "data/cases").glob("*.json"))
EVENTS = [event for file in _CASE_FILES for event in json.loads(file.read_text())["events"][:4]]
FLINK_TABLES = kafka("s", "a INT, b ROW<c STRING>, at TIMESTAMP(3), WATERMARK FOR at AS at") + kafka("t", "a INT")
FLINK = [
    FLINK_TABLES + statements
    for statements in [
        "INSERT INTO t SELECT count(*) FROM TABLE(TUMBLE(TABLE s, DESCRIPTOR(at), INTERVAL '1' HOUR)) GROUP BY b.c;",
        "CREATE VIEW v AS SELECT * FROM s; EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT a FROM v; END;",
        "SET 'pipeline.name' = 'x'; CREATE TABLE u WITH ('topic' = 'u') LIKE t; INSERT INTO u SELECT s.a FROM s "
        "/*+ OPTIONS('password' = 'x') */ JOIN t FOR SYSTEM_TIME AS OF s.at ON s.a = t.a;",
    ]
]
CSV = [
    'Source,Target,Type,Description\r\na,b,IDENTITY,"one, ""two"""\r\nc,d,group by,\r\n',
    "x\ntarget;source;type\na;b;JOIN",
]

_AWKWARD_TEXTS = [
    *["", " ", "\0", "\ud800", "\ufeff", "İß", "²", "/", "..", "a..b", "%", "'", '"', "`", "\\", "\r", "x" * 9000],
    *["://", "s3://", "a://[", "a://b:99999999999", "a://b:²", "kafka://,", "file:", "arn:aws:glue", "jdbc:", "//"],
    *["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-01-01", "NaN", "DROP", "RENAME", "9" * 5000],
]
_AWKWARD_BYTES = [
    *[b"\xff", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\0", b"\\ud800", b"\\u0000", b"\\", b"\n", b'"', b"NaN", b"1e999"],
    *[b"9" * 30, b"9" * 5000, b"-0", b"[" * 300, b"{", b"}", b"]", b",", b'"job":null,', b'"run":1e999,', b"\xff" * 4],
]
texts = st.sampled_from(_AWKWARD_TEXTS) | st.text(max_size=8)
values = st.recursive(
    texts | st.sampled_from([None, True, -1, 0, 2**31, 2**63 - 1, 2**63, -(2**64), 1e308, 0.5, float("nan")]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def events(draw):
    event = copy.deepcopy(draw(st.sampled_from(EVENTS)))
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(event))
        owner, key = draw(st.sampled_from(places))
        change = draw(st.sampled_from(["respell", "respell", "replace", "borrow", "remove"]))
        if change == "remove":
            del owner[key]
        elif change == "borrow":
            other, other_key = draw(st.sampled_from(places))
            owner[key] = copy.deepcopy(other[other_key])
        elif change == "respell" and isinstance(owner[key], str):
            owner[key] = draw(spliced(owner[key], texts))
        else:
            owner[key] = draw(values)
        if not event:
            break
    return event


@st.composite
def spliced(draw, whole, insertions):
    for _ in range(draw(st.integers(1, 2))):
        start = draw(st.sampled_from(range(len(whole) + 1)))
        whole = whole[:start] + draw(insertions) + whole[start + draw(st.sampled_from([0, 1, 4, 40])) :]
    return whole


def spoiled_bytes(whole):
    return spliced(whole, st.sampled_from(_AWKWARD_BYTES) | st.binary(max_size=2))


@st.composite
def spoiled_script(draw, script):
    words = re.findall(r"\w+|\s+|.", script)
    insertions = st.lists(st.sampled_from([*words, "/*", "--", "$$", "(" * 300]) | texts, max_size=2)
    for _ in range(draw(st.integers(1, 2))):
        start = draw(st.sampled_from(range(len(words) + 1)))
        words[start : start + draw(st.integers(0, 3))] = draw(insertions)
    return "".join(words)


def scripts():
    """Each with its dialect."""
    good = st.sampled_from([(case.sql, case.dialect) for case in CASES]) | st.sampled_from(
        [(s, "flink") for s in FLINK]
    )
    return good.flatmap(lambda each: st.tuples(spoiled_script(each[0]), st.just(each[1])))
