"""Splits SQL of any dialect into tokens. Unlike sqlglot's tokenizer it needs no dialect, and never gives up."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from domain.secrets.edits import QUOTED_BLANK, Edit
from domain.secrets.names import one_of


class Token(NamedTuple):
    # A group of the pattern below. What is `quoted` is a name in some dialects, and a string in others.
    kind: str
    # A word or symbol in lower case, so that it can be compared with keywords. Empty for other kinds.
    word: str
    # As written, without its quotes or the marks of a comment.
    content: str
    start: int
    content_start: int
    end: int

    @property
    def content_end(self) -> int:
        return self.content_start + len(self.content)

    @property
    def is_string(self) -> bool:
        return self.kind in ("string", "dollars", "bracketed", "binary")

    def blanked(self) -> Edit:
        if self.kind == "binary":
            return Edit(self.start, self.end, QUOTED_BLANK)
        return Edit(self.content_start, self.content_end)


NO_TOKEN = Token("", "", "", 0, 0, 0)
# The margin is more than any rule looks ahead.
_WINDOW, _MARGIN = 4000, 64


def _pattern(single: str, double: str) -> re.Pattern[str]:
    # A hint, /*+ … */, is no comment: Flink's hold options. What is not closed runs to the end.
    return re.compile(
        rf"""(?=\S)(?:
            (?P<separator>[(),;])
          | (?:--|\#(?=[ \#])|//)(?P<line_comment>[^\n]*+)
          | /\*(?![+!])(?P<comment>.*?)(?:\*/|\Z)
          | (?P<binary>[Xx]'[0-9A-Fa-f]++'|0x[0-9A-Fa-f]++)
          | [Qq]'[\[{{(<!](?P<bracketed>.*?)(?:[\]}})>!]'|\Z)
          | (?:[BbEeNnRr]|[Uu]&|_\w{{1,20}}+(?:-\w{{1,20}}+){{0,3}}+)?+'(?P<string>{single})'?+
          | [br]?+"(?P<quoted>{double})"?+
          | `(?P<name>[^`]*+)`?+
          | (?P<tag>\$\w{{0,63}}+\$)(?P<dollars>.*?)(?:(?P=tag)|\Z)
          | (?P<address>\w++://[^\s'";()]*+)
          | (?P<word>@{{0,2}}+\w[\w$\#]*+(?:[.-]\w++)*+)
          | (?P<symbol>=>|:=|\|\||[<>!=]=|\S)
        )""",
        re.VERBOSE | re.DOTALL,
    )


STANDARD = _pattern(r"(?:[^']++|'')*+", r'(?:[^"]++|"")*+')
WITH_BACKSLASHES = _pattern(r"(?:[^'\\]++|''|\\.?)*+", r'(?:[^"\\]++|""|\\.?)*+')
_KEYWORDS = one_of("and as day else end from hour minute month or second then when where year")
_GLUED_WORD = re.compile(rf"(?i)(?!{_KEYWORDS}\b)\w")


def tokenize(sql: str, pattern: re.Pattern[str], start: int = 0) -> Iterator[Token]:
    # Token(…) would take twice as long, and large SQL has millions.
    new = tuple.__new__
    for found in pattern.finditer(sql, start):
        kind = found.lastgroup or ""
        content, (first, end) = found[kind], found.span()
        if kind == "separator":
            yield new(Token, ("symbol", content, content, first, first, end))
        elif kind in ("word", "symbol"):
            yield new(Token, (kind, content.lower(), content, first, first, end))
        else:
            yield new(Token, (kind, "", content, first, found.start(kind), end))


def shows_stray_quote(sql: str, token: Token) -> bool:
    """After a stray quote the strings are inside out: one is not closed, or a word follows it with no space."""
    is_quoted = token.kind in ("string", "quoted", "name", "dollars", "bracketed")
    return is_quoted and (token.content_end == token.end or _GLUED_WORD.match(sql, token.end) is not None)


def windows(stream: Iterator[Token]) -> Iterator[tuple[list[Token], range]]:
    """Windows of tokens, each with the indexes to process. The other tokens are there to look back and ahead.

    All the tokens of a large text would take a hundred times its memory.
    """
    tokens, start = list(islice(stream, _WINDOW)), 0
    while len(tokens) == _WINDOW:
        stop = _cut(tokens)
        yield tokens, range(start, stop)
        tokens, start = tokens[stop - _MARGIN :], _MARGIN
        tokens += islice(stream, _WINDOW - len(tokens))
    yield tokens, range(start, len(tokens))


def _cut(tokens: list[Token]) -> int:
    """Where a statement, a row or an item ends, if one does nearby, so that the reader can skip from there."""

    def rank(index: int) -> tuple[bool, bool, bool]:
        before, word = tokens[index - 1].word, tokens[index].word
        return before == ";", before == ")" and word == ",", word == ","

    return max(range(_WINDOW - _MARGIN, _WINDOW - 4 * _MARGIN, -1), key=rank)


def token_at(tokens: list[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else NO_TOKEN
