"""Blanks the secrets in SQL of any dialect, so that it still parses to the same lineage."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from domain.secrets.calls import Calls
from domain.secrets.edits import BLANK, QUOTED_BLANK, Edit, edited, until_stable
from domain.secrets.formats import known_phrases, known_tokens
from domain.secrets.names import one_of
from domain.secrets.sql_settings import Statements
from domain.secrets.sql_tokens import STANDARD, WITH_BACKSLASHES, Token, shows_stray_quote, tokenize, windows
from domain.secrets.text import blank_text_once, has_telling_word
from domain.secrets.urls import secrets_in_urls

_STARTS = one_of(
    r"""select\s.{0,9999}?\sfrom\s with\s++\w++\s++as\s*+\( (?:insert|merge)\s++into\s delete\s++from\s
    update\s++\S++\s++set\s create\s++(?:or\s++replace\s++)?(?:table|view)\s++\S++\s++(?:as\s|\()"""
)
_SQL_START = re.compile(rf"(?is)(?:\s|--[^\n]*+\n|/\*(?:(?!\*/).)*+\*/)*+{_STARTS}")
_BODY_START = re.compile(r"(?i)\s*+(?:begin|declare|select)\s")
# The words of statements that hold a secret and need not name one.
_HINTS = ("identified", "connect ", "conn ", "pragma", "attach", "key '", "key = '")
_URL_HINTS = ("@", "://", "%3", "key=", "code=")
# SQL in a string in SQL. Deeper than this it is read as text, which keeps the time linear.
_DEEPEST = 3
_QUOTES = {"string": "'", "quoted": '"'}
_SHORTEST_WITH_SECRET = len("pw=x")

# Large SQL is mostly rows or statements that every dialect reads alike. These patterns pass over them quickly.
_PLAIN = r"""(?:[^'"`$#/;()\\-]++|(?<![Qq])'[^'\\]*+'(?!\w)|"[^"\\]*+"(?!\w)|`[^`]*+`(?!\w)|-(?!-)|/(?![/*]))"""
# , ('a', now()), ('b', 2)  or  , 'a', 2
_ITEMS = re.compile(rf"(?:\s*+,\s*+(?:\((?:{_PLAIN}|\({_PLAIN}*+\))*+\)|'[^'\\]*+'|-?[\d.]++)(?=\s*+,))++")
_STATEMENTS = re.compile(rf"(?:(?:{_PLAIN}|[()]|--[^\n]*+\n)*+;)++")
_LONGEST_SKIP = 16_000
# More strings than this are first looked at all together.
_FEW_STRINGS = 50


class _StrayQuoteError(Exception):
    pass


def blank_sql(sql: str) -> str:
    return until_stable(_blank_once, sql)


def blank_sql_or_text(text: str) -> str:
    return until_stable(_blank_either, text)


def _blank_either(text: str, depth: int = 0) -> str:
    return _blank_once(text, depth) if depth < _DEEPEST and _SQL_START.match(text) else blank_text_once(text)


def _blank_once(sql: str, depth: int = 0) -> str:
    if not _may_hold_secret(sql):
        return sql
    # Dialects differ in whether a backslash escapes a quote. Any reading whose quotes pair up may be right.
    is_read = False
    for pattern in (STANDARD, WITH_BACKSLASHES) if "\\'" in sql or '\\"' in sql else (STANDARD,):
        with suppress(_StrayQuoteError):
            sql, is_read = edited(sql, _Reading(sql, pattern, depth).edits()), True
    if is_read:
        return sql
    # Nobody can tell the strings from the rest. The rules for text need not know, and the tokens may show more.
    sql = blank_text_once(sql)
    return edited(sql, _Reading(sql, STANDARD, _DEEPEST, is_strict=False).edits())


def _may_hold_secret(sql: str) -> bool:
    """Spares most SQL from being tokenized."""
    return bool(
        has_telling_word(sql, in_sql=True)
        or any(map(sql.lower().__contains__, _HINTS))
        or any(known_phrases(sql))
        or (any(map(sql.__contains__, _URL_HINTS)) and any(secrets_in_urls(sql)))
    )


class _Reading:
    """One pass over SQL, which holds only a window of its tokens at a time."""

    def __init__(self, sql: str, pattern: re.Pattern[str], depth: int, *, is_strict: bool = True) -> None:
        self._sql, self._pattern, self._depth, self._is_strict = sql, pattern, depth, is_strict
        self._statements, self._calls = Statements(sql), Calls(in_sql=True)
        self._in_comments: list[Edit] = []
        # Commands of clients, such as Teradata's .LOGON, and tokens. They count if they stand in no string.
        self._bare = {edit.start: edit.end for edit in chain(known_phrases(sql), known_tokens(sql))}

    def edits(self) -> Iterator[Edit]:
        start: int | None = 0
        blanked: set[int] = set()
        while start is not None:
            stream, start = self._code(start), None
            for tokens, indexes in windows(stream):
                whole = [*self._statements.secrets(tokens, indexes), *self._calls.secrets(tokens, indexes)]
                # A value may lie in the window after that of its name.
                earlier, blanked = blanked, {edit.start for edit in whole}
                yield from chain(whole, self._parts(tokens[indexes.start : indexes.stop], earlier | blanked))
                yield from self._in_comments
                self._in_comments.clear()
                if indexes.stop < len(tokens) and (start := self._skip(tokens[indexes.stop - 1], tokens[-1].end)):
                    break

    def _code(self, start: int) -> Iterator[Token]:
        for token in tokenize(self._sql, self._pattern, start):
            if token.word:
                yield token
            elif token.kind.endswith("comment"):
                self._in_comments += self._inside(token)
            elif self._is_strict and shows_stray_quote(self._sql, token):
                raise _StrayQuoteError
            else:
                yield token

    def _parts(self, tokens: list[Token], blanked: set[int]) -> Iterator[Edit]:
        if self._bare:
            words = (token.start for token in tokens if token.kind == "word")
            yield from (Edit(start, self._bare[start]) for start in words if start in self._bare)
        strings = [token for token in tokens if not token.word and token.content_start not in blanked]
        if len(strings) < _FEW_STRINGS or _may_hold_secret("\n".join(token.content for token in strings)):
            for token in strings:
                yield from self._inside(token)

    def _inside(self, token: Token) -> Iterator[Edit]:
        if len(token.content) >= _SHORTEST_WITH_SECRET:
            content = _blank_content(token, self._pattern, self._depth + 1)
            if content != token.content:
                yield Edit(token.content_start, token.content_end, content)

    def _skip(self, last: Token, window_end: int) -> int | None:
        """Where to go on, if the rows or statements after this token hold no secret and reach beyond the window."""
        if self._statements.awaits_secret or self._calls.awaits_secret:
            return None
        pattern, end = _STATEMENTS if last.word == ";" else _ITEMS, last.end
        while (plain := pattern.match(self._sql, end, end + _LONGEST_SKIP)) and not _may_hold_secret(plain[0]):
            end = plain.end()
        return end if end > window_end else None


def _blank_content(token: Token, pattern: re.Pattern[str], depth: int) -> str:
    """A string or a comment may hold a URL, a command, or more SQL."""
    content = token.content
    if token.kind == "dollars" and depth < _DEEPEST and _BODY_START.match(content):
        return _blank_once(content, depth)
    if token.kind == "name" or (token.kind == "quoted" and not any(sign in content for sign in "=/ ")):
        return edited(content, secrets_in_urls(content))
    quote = _QUOTES.get(token.kind)
    if quote is None:
        blanked = _blank_either(content, depth)
        if token.kind == "comment":
            # Beside a slash, a blank would open or close a comment.
            return blanked.replace(f"/{BLANK}", f"/{QUOTED_BLANK}").replace(f"{BLANK}/", f"{QUOTED_BLANK}/")
        return blanked
    escaped = f"\\{quote}" if pattern is WITH_BACKSLASHES and f"\\{quote}" in content else quote * 2
    plain = content.replace(escaped, quote)
    blanked = _blank_either(plain, depth)
    return content if blanked == plain else blanked.replace(quote, escaped)
