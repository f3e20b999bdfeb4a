"""A company's traffic, made from recorded events: each team runs its own copy of one pipeline each day.

The folder has two rounds of that pipeline, in `*-1.jsonl` and `*-2.jsonl`, plain or gzipped. The first day is the first
round, and each later day the second. The folder's name is a word in the pipeline's names, and gets the team's number.
"""

import gzip
import re
import uuid
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

BIKES = Path(__file__).parents[1] / "tests/data/bikes"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def days(folder, teams, count):
    """For each day up to yesterday, each team's events as lines."""
    for day in range(count):
        paths = sorted(folder.glob(f"*-{min(day + 1, 2)}.jsonl*"))
        text = "".join(
            gzip.decompress(each.read_bytes()).decode() if each.suffix == ".gz" else each.read_text() for each in paths
        )
        recorded = date.fromisoformat(re.search(r'"eventTime": ?"(.{10})', text)[1])
        shift = datetime.now(UTC).date() - timedelta(days=count - day) - recorded
        text = _DATE.sub(partial(_later_date, shift), text)
        yield [_of_team(text, folder.name, team, shift) for team in range(teams)]


def _of_team(text, word, team, shift):
    text = _UUID.sub(partial(_new_run_id, team, shift), text)
    return re.sub(rf"\b{word}(?![a-z])", f"{word}{team}", text).encode().splitlines()


def _later_date(shift, found):
    return str(date.fromisoformat(found[0]) + shift)


def _new_run_id(team, shift, found):
    old = uuid.UUID(found[0])
    new = uuid.uuid5(old, f"{team}/{shift.days}").hex
    # Version 7 begins with its time, by which the peer partitions its tables.
    stamp = f"{int(old.hex[:12], 16) + shift.days * 86_400_000:012x}7"
    return str(uuid.UUID(stamp + new[13:] if old.version == 7 else new))
