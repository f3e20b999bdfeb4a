"""Blanks the secrets of a Flink script, and leaves every line where it was."""

import re

from domain.collecting.text import tokenize
from domain.events.secrets import BLANK, blank_sql, is_secret
from domain.flink.dialect import Flink

# In Flink's strings a backslash escapes nothing.
_STRING = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+\""""
_COMMENT = r"--[^\n]*+|/\*.*?\*/"
_GAP = rf"(?:\s|{_COMMENT})*+"
_OPTION = rf"""(?P<before>['"](?P<key>[\w.:-]++)['"]{_GAP}={_GAP})(?P<value>{_STRING})"""
_IN_COMMENT = re.compile(_OPTION, re.DOTALL)
_IN_SCRIPT = re.compile(rf"(?P<comment>{_COMMENT})|{_OPTION}|{_STRING}|`[^`]*+`", re.DOTALL)
# An option is no column, so it is safe to suspect more of its name.
_SUSPECT = re.compile(r"(?i)passw|pwd|secret|token|credential|auth.?param|keystore\.key|(?:private|api).?key")


def blank_script(script: str) -> str:
    """Refuses a script with an open quote, in which no one can tell where a secret ends."""
    tokenize(script, Flink())
    return blank_sql(_IN_SCRIPT.sub(_blank_part, script))


def _blank_part(part: re.Match[str]) -> str:
    return _IN_COMMENT.sub(_blank_option, part[0]) if part["comment"] else _blank_option(part)


def _blank_option(option: re.Match[str]) -> str:
    key = option["key"]
    if not key or not (is_secret(key) or _SUSPECT.search(key)):
        return option[0]
    return f"{option['before']}'{BLANK}'" + "\n" * option["value"].count("\n")
