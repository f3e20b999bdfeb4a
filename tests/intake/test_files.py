"""Files as people and their tools save them, whole and broken."""

import gzip
import io
import json
import zipfile

import pytest

from api.intake.files import EventReader
from domain.access import Sender
from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.limits import Limits
from tests.support.events import run

EVENTS = [run(1, "a", "b", job="één"), run(2, "b", "c", job='quote " and } brace'), run(3, "c", "d", job="three")]
NAMES = [event["job"]["name"] for event in EVENTS]
ONE, TWO, THREE = LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
JSON_LINES = "\n".join(LINES) + "\n"
INDENTED = json.dumps(EVENTS, indent=2, ensure_ascii=False)
PAGES = [json.dumps({"events": each, "totalCount": 3}) for each in (EVENTS[:2], EVENTS[2:], [])]


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def read(content, **limits):
    """Each event's job name, or the place where one failed."""
    content = content.encode() if isinstance(content, str) else content
    entries = EventReader(Decoder(Limits(**limits)), Sender("test")).entries("file", io.BytesIO(content))
    return [entry.content.jobs[0].name if isinstance(entry.content, Event) else entry.place for entry in entries]


WHOLE = {
    "lines": JSON_LINES,
    "lines without a last line break": JSON_LINES.strip(),
    "CRLF and empty lines": JSON_LINES.replace("\n", "\r\n\r\n"),
    "CR": JSON_LINES.replace("\n", "\r"),
    "byte order mark": JSON_LINES.encode("utf-8-sig"),
    "files with marks, concatenated": b"".join(line.encode("utf-8-sig") for line in LINES),
    "PowerShell's UTF-16": JSON_LINES.encode("utf-16"),
    "array": json.dumps(EVENTS),
    "indented array": INDENTED,
    "array with a last comma": f"[{ONE},{TWO},{THREE},]",
    "an array on each line": f"[{ONE}]\n[]\n[{TWO},{THREE}]",
    "indented documents": "\n".join(json.dumps(event, indent="\t") for event in EVENTS),
    "a page of Marquez": json.dumps({"events": EVENTS, "totalCount": 3}),
    "an indented page with its count first": json.dumps({"totalCount": 3, "events": EVENTS}, indent=2),
    "pages in a row, the last one empty": "".join(PAGES),
    "an array of pages": f"[{','.join(PAGES)}]",
    "gzip": gzip.compress(INDENTED.encode()),
    "gzips, concatenated": b"".join(gzip.compress(line.encode()) for line in LINES),
    "zip from macOS": zipped(
        {"e/": "", "e/a.json": ONE, "__MACOSX/e/._a.json": b"\0\5", "e/.DS_Store": b"\0", "e/b.jsonl": TWO + THREE}
    ),
    "zip from Windows": zipped(
        {"e\\A.JSON": ONE, "e\\Thumbs.db": b"\xd0", "e\\b.json.gz": gzip.compress((TWO + THREE).encode())}
    ),
}


@pytest.mark.parametrize("form", WHOLE)
def test_every_form_gives_the_same_events(form):
    assert read(WHOLE[form]) == NAMES


BROKEN = {
    "a line cut short": (f"{ONE}\n{TWO[:40]}\n{THREE}", "file:2"),
    "a line cut after a colon": (f'{ONE}\n{{"job":\n{THREE}', "file:2"),
    "a line of log": (f"{ONE}\nINFO [main] sending {{event}}\n{THREE}", "file:2"),
    "a line of log that starts with a bracket": (f"{ONE}\n[2026-03-02 10:00] INFO sending\n{THREE}", "file:2"),
    "a line of log that starts with a date": (f"{ONE}\n2026-03-02 INFO\n{THREE}", "file:2"),
    "a line of Airflow's log": (f"{ONE}\n[2026-03-02, 10:00:00 UTC] {{task.py:30}} INFO - start\n{THREE}", "file:2"),
    "a stray quote in an array": (f'[{ONE}, {{"a": "b"c", "d": [1]}}, {THREE}]', "file:1"),
    "a raw line break in an array": (f'[{ONE}, {{"a": ["b\nc"], "d": 1}}, {THREE}]', "file:1"),
    "a cut line before an indented one": (f"{ONE}\n{TWO[:40]}\n {THREE}", "file:2"),
    "a damaged header in a zip": (
        zipped({"a.json": ONE, "b.json": TWO, "c.json": THREE}).replace(b"b.json", b"x.json", 1),
        "file/b.json",
    ),
    "a stray word in an array": (f"[{ONE}, oops, {THREE}]", "file:1"),
    "a slip in a page": (f'{{"events": [{ONE}, {{"a" 1}}, {THREE}], "totalCount": 3}}', "file:1"),
    "a line that is no event": (f"{ONE}\n{{}}\n{THREE}", "file:2"),
    "a line in another encoding": (f"{ONE}\n".encode() + ONE.encode("cp1252") + f"\n{THREE}".encode(), "file:2"),
    "deep nesting": (f'{ONE}\n{{"a": {"[" * 50_000}\n{THREE}', "file:2"),
    "a slip in an array on one line": (f"[{ONE},{TWO.replace(':', '=', 1)},{THREE}]", "file:1"),
    "a slip in an indented array": (INDENTED.replace('"2026-03-02T10:02', "2026"), "file:29"),
    "a broken member of a zip": (zipped({"a.json": ONE, "b.json": "\n{", "c.json": THREE}), "file/b.json:2"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_event_costs_no_other(fault):
    content, place = BROKEN[fault]

    assert read(content) == [NAMES[0], place, NAMES[2]]


def test_a_file_that_was_cut_short_gives_what_it_has():
    assert read(f"[{ONE},\n{TWO}") == [*NAMES[:2], "file:2"]
    assert read(f'{{"events": [{ONE},\n{TWO}') == [*NAMES[:2], "file:2"]
    assert read(gzip.compress(JSON_LINES.encode())[:-8]) == [*NAMES, "file"]


@pytest.mark.parametrize("separator", ["\n", ","])
def test_events_that_straddle_reads_are_whole_and_an_oversized_one_is_skipped(separator):
    sizes = [70_001, 300_003, 1_500_000, 130_007, 5]
    events = [json.dumps(run(1, job=str(size), custom='\\"}é' * (size // 11))) for size in sizes]

    found = read(f"[{separator.join(events)}]", max_event_bytes=400_000)

    assert found == ["70001", "300003", "file:3" if separator == "\n" else "file:1", "130007", "5"]


def test_a_page_may_be_larger_than_an_event_may():
    page = json.dumps({"events": EVENTS * 1_000, "totalCount": 6_000})

    assert read(page + page, max_event_bytes=1_000) == NAMES * 2_000
