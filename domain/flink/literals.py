"""Flink's strings and line comments, of which sqlglot's tokenizer knows only the plainest."""

import re
from bisect import bisect

from sqlglot.tokenizer_core import Token, TokenType

from domain.flink.dialect import Flink
from domain.sql.tokens import tokenize
from domain.text import storable

_QUOTED = r"'(?:[^']++|'')*+'"
_LINE_COMMENT = r"(?:--|//)[^\r\n]*+"
# A hint is no comment: it has strings and comments of its own.
_COMMENT = r"/\*(?!\+).*?(?:\*/|\Z)"
_GAP = rf"(?:\s++|{_LINE_COMMENT}|{_COMMENT})*+"
_PIECE = re.compile(
    rf"""(?P<line_comment>{_LINE_COMMENT})
      | (?P<head>(?<![\w$])E'(?:[^'\\]++|\\.|'')*+' | (?:(?<![\w$])(?:U&|[NX]|_\w++(?:-\w++){{0,3}}+))?{_QUOTED})
        (?P<tail>(?:{_GAP}{_QUOTED})*+ (?:{_GAP}UESCAPE{_GAP}'(?P<escape>[^'])')?)
      | {_COMMENT} | `[^`]*+`? | "[^"]*+"? | '.*
      | [:@]//[^\s;'"]*+  # The SQL client takes a URL without quotes after SET and ADD JAR.
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_TAIL_PART = re.compile(rf"(?is)({_GAP})(?:UESCAPE({_GAP})'.'|({_QUOTED}))")
_C_ESCAPE = re.compile(r"''|\\(?:([0-7]{1,3})|(x[0-9A-Fa-f]{1,2}|u[0-9A-Fa-f]{4})|([bfnrt'\\]))")
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_LINE_END = re.compile(r"\r\n?|\n")
_IN_LINE = re.compile(r"[^\r\n]")


def tokens_of(script: str) -> list[Token]:
    """A string is one token with its value, however it is spelled. Positions and lines are those of the script."""
    values: dict[int, str] = {}

    def mask(piece: re.Match[str]) -> str:
        if piece["line_comment"]:
            return "--".ljust(len(piece[0]))
        if not piece["head"]:
            return piece[0]
        values[piece.start()] = _value(piece)
        return f"'{_IN_LINE.sub(' ', piece['head'][1:-1])}'{_IN_LINE.sub(' ', piece['tail'])}"

    tokens = tokenize(_PIECE.sub(mask, script), Flink())
    line_ends = [found.start() for found in _LINE_END.finditer(script)]
    for token in tokens:
        # sqlglot loses count at a line end within a keyword, such as GROUP BY.
        token.line = bisect(line_ends, token.end) + 1
        if token.token_type is TokenType.STRING:
            token.text = values.get(token.start, token.text)
    return tokens


def with_plain_strings(script: str) -> str:
    """Each string in one piece, and escaped only where it must be. All else stays on its line."""

    def respell(piece: re.Match[str]) -> str:
        if not piece["head"] or (piece["head"].startswith("'") and not piece["tail"]):
            return piece[0]
        gaps = "".join(before + within for before, within, _ in _TAIL_PART.findall(piece["tail"]))
        return _spelled(_value(piece)) + "\n" * (piece[0].count("\n") - gaps.count("\n")) + gaps

    return _PIECE.sub(respell, script)


def _value(literal: re.Match[str]) -> str:
    prefix, _, head = literal["head"][:-1].partition("'")
    rest = "".join(quoted[1:-1] for *_, quoted in _TAIL_PART.findall(literal["tail"]))
    if prefix.upper() == "E":
        return _whole_characters(_C_ESCAPE.sub(_c_character, head + rest))
    text = (head + rest).replace("''", "'")
    if prefix.upper() != "U&":
        return text
    escape = literal["escape"] or "\\"
    sequence = re.compile("{0}(?:{0}|([0-9A-Fa-f]{{4}}))".format(re.escape(escape)))
    return _whole_characters(sequence.sub(lambda found: chr(int(found[1], 16)) if found[1] else escape, text))


def _c_character(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups("")
    if octal or hexadecimal:
        return chr(int(octal, 8) if octal else int(hexadecimal[1:], 16))
    return _CONTROLS.get(letter, letter or "'")


def _whole_characters(text: str) -> str:
    """Escapes are UTF-16 units, so one character may take two."""
    return storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _spelled(value: str) -> str:
    text = value.replace("'", "''")
    if min(text, default=" ") >= " ":
        return f"'{text}'"
    return "U&'{}'".format(re.sub(r"[\0-\x1f\\]", lambda found: f"\\{ord(found[0]):04X}", text))
