"""Finds the secrets that stand apart from their names: in a client's commands, and in text that is put together."""

import re
from collections.abc import Iterator
from itertools import islice

from domain.secrets.edits import Edit
from domain.secrets.names import is_likely_secret
from domain.secrets.sql_tokens import Token, token_at

_VALUE = r"""(?:"([^"\n]*+)"|'((?:[^'\n]|'')*+)'|([^\s;'"]++))"""
# sqlcmd's :setvar and :connect, psql's \set, and the DEFINE of SQL*Plus and SnowSQL.
_SETTING = re.compile(rf"[ \t]++(\w++)(?:[ \t]*+=[ \t]*+|[ \t]++){_VALUE}")
_REFERENCE = re.compile(r"\$\(\w+\)|\$\{.*|\{\{.*|`.*|&&?\d")
_LOGIN = re.compile(rf"[^\n]{{0,400}}?\s-P[ \t]*+{_VALUE}")
_OF_ACCOUNT = r"\b(?:role|user|login|with)\s[^;]{0,200}?\b(?:password|identified by)\s*+=?"
_LEAD_IN = rf"(?i)(?:{_OF_ACCOUNT}|(?:password|pwd|secret)\s*+=)\s*+'*+"
_ENDS_IN_LEAD_IN = re.compile(rf"{_LEAD_IN}\Z")
_SLOT_AFTER_LEAD_IN = re.compile(rf"{_LEAD_IN}%[Ls]")
_LONGEST_CALL = 60


def after_command(sql: str, tokens: list[Token], index: int) -> Iterator[Edit]:
    token, before = tokens[index], token_at(tokens, index - 1).word
    if (before, token.word) == (":", "connect"):
        found = _LOGIN.match(sql, token.end)
    elif token.word in ("setvar", "setenv", "define", "def") or (before, token.word) == ("\\", "set"):
        found = _SETTING.match(sql, token.end)
        found = found if found and is_likely_secret(found[1]) else None
    else:
        return
    if found and found.lastindex and not _REFERENCE.fullmatch(found[found.lastindex]):
        yield Edit(*found.span(found.lastindex))


def after_string(tokens: list[Token], index: int) -> Iterator[Edit]:
    """`'ALTER ROLE etl PASSWORD ' || quote_literal('…')`, or the same with `format`."""
    text, following = tokens[index].content, token_at(tokens, index + 1).word
    if following in ("||", "+", ",") and _ENDS_IN_LEAD_IN.search(text[-300:]):
        value = index + (4 if token_at(tokens, index + 3).word == "(" else 2)
    elif token_at(tokens, index - 2).word == "format" and (slot := _SLOT_AFTER_LEAD_IN.search(text[:10_000])):
        value = next(islice(_arguments(tokens, index), text.count("%", 0, slot.end()) - 1, None), -1)
    else:
        return
    # Quotes alone only enclose a variable.
    if token_at(tokens, value).is_string and tokens[value].content.strip("'"):
        yield tokens[value].blanked()


def _arguments(tokens: list[Token], first: int) -> Iterator[int]:
    """Where each of a call's later arguments begins."""
    depth = 0
    for index, token in enumerate(tokens[first : first + _LONGEST_CALL], first):
        depth += (token.word == "(") - (token.word == ")")
        if depth < 0:
            return
        if token.word == "," and not depth:
            yield index + 1
