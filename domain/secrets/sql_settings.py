"""Finds the values that SQL gives to secret names, by their place in the statement.

In an option, `token = 'x'` sets a secret. In a query it compares a column, and is blanked only if it looks random.
"""

import re
from collections import deque
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import chain

from domain.secrets.calls import DEEPEST_BRACKETS, LIST_MARKS, literals_at
from domain.secrets.edits import BLANK, QUOTED_BLANK, Edit
from domain.secrets.names import is_harmless, is_likely_secret, is_possibly_secret, is_surely_secret
from domain.secrets.sql_pieces import after_command, after_string
from domain.secrets.sql_tokens import Token, token_at

# From one of these words on, to the end of its brackets or statement, names are those of columns.
_QUERY_WORDS = {"select", "insert", "update", "delete", "merge", "where", "when", "case", "check", "partition", "while"}
# From one of these on they are those of options. SQL Server needs no semicolon before them.
_VERBS = {"create", "alter", "grant", "copy", "unload", "exec", "execute", "call", "declare", "begin", "modify"}
# Between these, such a word names a table or a column: `join call c`, `from grants grant where`.
_BEFORE_NAME = re.compile(r"[^\w);]+|select|distinct|from|join|into|update|set|where|having|when|on|by|and|or|not")
_AFTER_NAME = re.compile(r"from|as|join|left|right|inner|full|cross|on|using|where|set|is|in|not|and|or|else|end")
# The brackets after one of these hold options.
_OPTION_LISTS = {"options", "properties", "tblproperties", "with", "credentials", "encryption", "headers"}
# These are secrets in SQLite's PRAGMA and ATTACH, and after a word such as ENCRYPTION.
_KEYS = {"key", "rekey"}
_ACCOUNTS = {"user", "role", "login", "secret"}
_BEFORE_PASSWORD = {"by", "as", "replace", "password", "values"}
_NO_VALUES = {"null", "true", "false", "default", "none", "on", "off", "secret", "random", "password", "values"}
# What may follow PASSWORD in an account's statement, other than the password.
_PASSWORD_RULES = {"expire", "history", "reuse", "require", "lifetime", "policy", "disable", "lock", "for", "is", "to"}
# Under a name that data has too, the value decides. A token or a key is made by a machine, so 'USDC' is none.
_TOKEN_OR_KEY = re.compile(r"(?i).*(?:token|key)")
_SHORT_WORD = re.compile(r"[A-Za-z]{1,8}")
# Sixteen letters and digits in a row, but no 0x… address. Under `pass` or `secret`, six are enough.
_RANDOM = re.compile(r"(?<![A-Za-z\d])(?!0x)(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z\d]{16}")
_MADE_UP = re.compile(r"\A(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])\S{6,}+\Z")
_TYPE = re.compile(r"n?(?:var)?(?:char|binary)2?|text|string|sysname|bytea|raw|constant|max|\d+|[()]")
_BARE = re.compile(r"""[^\s;'"]++""")
_BARE_IN_LIST = re.compile(r"""[^\s;'",()&]++""")
_LOGIN = re.compile(r"""[ \t]++[\w$#]++/("[^"\n]*+"|[^\s@;'"]++)""")
_LONGEST_CLAUSE = 8


@dataclass(slots=True)
class _Place:
    """A statement, or a pair of brackets in it."""

    verb: str = ""
    is_query: bool = False
    # Here "…" is a string, and never a name.
    has_only_options: bool = False
    # The positions of passwords among the columns of the last INSERT, and among the items in these brackets.
    inserted: Set[int] = frozenset()
    passwords: set[int] = field(default_factory=set)
    position: int = 0
    # How many of [ and { are open. A comma in them begins no item.
    lists: int = 0


class Statements:
    """Follows the place in a statement through one window of tokens after another."""

    def __init__(self, sql: str) -> None:
        self._sql, self._done = sql, 0
        self._places = deque([_Place()], maxlen=DEEPEST_BRACKETS)

    @property
    def awaits_secret(self) -> bool:
        return bool(self._places[-1].inserted)

    def secrets(self, tokens: list[Token], indexes: range) -> Iterator[Edit]:
        sql = self._sql
        for index in indexes:
            token, place = tokens[index], self._enter(tokens, index)
            if token.start < self._done:
                continue
            if token.kind == "symbol":
                if place.verb != "values" or place.position not in place.inserted or token.word not in ("(", ","):
                    continue
                edits = literals_at(tokens, index + 1, double_quotes=False)
            elif token.word == "identified":
                edits = _identified_by(sql, tokens, index, place)
            elif token.word in ("connect", "conn"):
                edits = chain(_connected(sql, token), after_command(sql, tokens, index))
            elif token.word in ("setvar", "setenv", "define", "def", "set"):
                edits = after_command(sql, tokens, index)
            elif token.is_string and (pieces := list(after_string(tokens, index))):
                edits = iter(pieces)
            elif (token.word in _KEYS or is_possibly_secret(token.content)) and _names_secret(tokens, index, place):
                edits = _setting(sql, tokens, index, place)
            else:
                continue
            for edit in edits:
                yield edit
                self._done = edit.end

    def _enter(self, tokens: list[Token], index: int) -> _Place:
        places, token = self._places, tokens[index]
        word, place = token.word, places[-1]
        if word == ",":
            place.position += not place.lists
        elif word == "(":
            places.append(_opened(tokens, index, place))
        elif word == ")" and len(places) > 1:
            places.pop()
            if token_at(tokens, index + 1).word == "values":
                places[-1].inserted = place.passwords
        elif word == ";":
            places.clear()
            places.append(_Place())
        elif word in LIST_MARKS:
            place.lists = max(0, place.lists + LIST_MARKS[word])
        elif token.kind in ("word", "quoted", "name") and not word.isdigit():
            _note_word(tokens, index, place)
        return places[-1]


def _note_word(tokens: list[Token], index: int, place: _Place) -> None:
    word, before, following = tokens[index].word, token_at(tokens, index - 1).word, token_at(tokens, index + 1)
    if word in _QUERY_WORDS or (word in ("if", "elsif", "return") and following.word not in ("not", "exists")):
        # In GRANT SELECT, INSERT they are privileges.
        if place.verb != "grant" or before not in ("grant", ","):
            place.verb, place.is_query, place.has_only_options, place.inserted = word, True, False, frozenset()
    elif word in _VERBS and following.kind == "word" and following.word not in ("from", "as"):
        if not (place.is_query and (_BEFORE_NAME.fullmatch(before) or _AFTER_NAME.fullmatch(following.word))):
            place.verb, place.is_query = word, False
    elif word == "settings" and token_at(tokens, index + 2).word == "=":
        place.is_query = False
    elif word in _ACCOUNTS and place.verb in ("create", "alter", "modify") and following.word not in ("", ",", ")"):
        place.has_only_options = not place.position and before not in ("table", "view")
    elif is_surely_secret(tokens[index].content):
        place.passwords.add(place.position)
    place.verb = place.verb or word


def _opened(tokens: list[Token], index: int, outer: _Place) -> _Place:
    before, earlier = token_at(tokens, index - 1), token_at(tokens, index - 2).word
    if outer.inserted and before.word in ("values", ","):
        return _Place("values", is_query=True, inserted=outer.inserted)
    if before.word in _OPTION_LISTS or (before.word == "=" and earlier in _OPTION_LISTS):
        return _Place(outer.verb, has_only_options=True)
    if earlier in ("from", "join") and before.kind == "word" and before.word not in _QUERY_WORDS:
        # The arguments of a table function.
        return _Place("from")
    is_query = outer.is_query or before.word in ("as", "using") or outer.verb == "from"
    return _Place(outer.verb, is_query, outer.has_only_options and not is_query)


def _names_secret(tokens: list[Token], index: int, place: _Place) -> bool:
    token, before = tokens[index], token_at(tokens, index - 1).word
    if token.word in _KEYS:
        return place.verb in ("pragma", "attach") or (not place.is_query and is_likely_secret(f"{before}_key"))
    if token.is_string:
        # After -> or [ it picks a member of a column.
        is_option = not place.is_query or before in ("(", ",", "{")
        return " " not in token.content and (is_option or is_likely_secret(token.content))
    # In capitals, CUSTOMER_KEY would be taken for an environment variable.
    return is_likely_secret(token.content) or (not place.is_query and is_possibly_secret(token.content.lower()))


def _is_data(tokens: list[Token], index: int, place: _Place, value: str) -> bool:
    """Whether the string is a value of a column or a variable that is only named like a secret."""
    name, before = tokens[index], token_at(tokens, index - 1).word
    if is_harmless(name.content, value):
        return True
    if is_surely_secret(name.content.rpartition(".")[2]) or (name.is_string and before in ("(", ",", "{")):
        return False
    is_argument, is_coin = token_at(tokens, index + 1).word in ("=>", ":="), _TOKEN_OR_KEY.fullmatch(name.content[-9:])
    if place.is_query and not is_argument:
        return not (_RANDOM if is_coin else _MADE_UP).search(value)
    is_variable = is_argument or (place.verb in ("declare", "set", "exec", "execute") and "." not in name.content)
    is_short = _SHORT_WORD.fullmatch(value) and name.word not in _KEYS
    return bool(is_variable and is_short and (is_coin or not is_likely_secret(name.content)))


def _setting(sql: str, tokens: list[Token], index: int, place: _Place) -> Iterator[Edit]:
    name = tokens[index]
    sign = _sign_after(tokens, index, place)
    if sign is None:
        yield from _unsigned(sql, tokens, index, place)
        return
    is_option = not place.is_query or tokens[sign].word == ":"
    literals = list(literals_at(tokens, sign + 1, double_quotes=is_option))
    yield from (each for each in literals if not _is_data(tokens, index, place, sql[each.start : each.end]))
    value = token_at(tokens, sign + 1)
    if literals or place.is_query or tokens[sign].word != "=" or value.word == "(" or not value.word:
        return
    is_property = "." in name.content and place.verb == "set"
    # md5(a) is a call, and Tiger(1) a password.
    is_call = token_at(tokens, sign + 2).word == "(" and not token_at(tokens, sign + 3).word.isdigit()
    if not (is_property or (_is_bare_value(value) and not is_call) or (place.verb == "set" and _is_odd_start(value))):
        return
    if place.verb in ("set", "define") or name.is_string:
        yield from _bare(_BARE if place.verb == "set" else _BARE_IN_LIST, sql, value, BLANK)
    elif place.verb in ("create", "alter", "modify", "exec", "execute") and is_surely_secret(name.content):
        yield from _bare(_BARE_IN_LIST, sql, value, QUOTED_BLANK)
    elif name.end + 1 == value.start and token_at(tokens, index - 1).word in ("", ";", "&", "?"):
        # A member that is called query may hold the query string of a URL.
        yield from _bare(_BARE_IN_LIST, sql, value, BLANK)


def _unsigned(sql: str, tokens: list[Token], index: int, place: _Place) -> Iterator[Edit]:
    """PASSWORD '…', with no sign between them."""
    value, before = token_at(tokens, index + 1), token_at(tokens, index - 1).word
    if place.is_query:
        # Here a string is mostly an alias.
        if value.is_string and _RANDOM.search(value.content):
            yield value.blanked()
    elif tokens[index].word == "secret" and token_at(tokens, index + 2).word == "as":
        # CREATE SECRET name AS '…'
        yield from literals_at(tokens, index + 3, double_quotes=False)
    elif value.word != "(":
        # After CREATE SECRET, "…" is a name.
        is_option = place.has_only_options and before not in ("create", "alter", "replace", "drop")
        yield from literals_at(tokens, index + 1, double_quotes=is_option)
        is_password = is_option and tokens[index].word == "password" and before not in _ACCOUNTS
        if is_password and _is_bare_value(value) and value.word not in _PASSWORD_RULES:
            yield from _bare(_BARE_IN_LIST, sql, value, QUOTED_BLANK)


def _sign_after(tokens: list[Token], index: int, place: _Place) -> int | None:
    """The index of what gives the name its value. A declaration has a type before it, and SET PASSWORD a user."""
    name, following = tokens[index], token_at(tokens, index + 1).word
    if (following, place.verb) in (("to", "set"), ("as", "copy"), ("as", "unload")) or (
        following == ":" and not name.word
    ):
        return index + 1
    for later in range(index + 1, index + _LONGEST_CLAUSE):
        word = token_at(tokens, later).word
        if word in ("=", "==", "=>", ":="):
            return later
        if word == "default" and (place.verb == "declare" or is_surely_secret(name.content)):
            return later
        is_type = not place.is_query and _TYPE.fullmatch(word) and following not in ("(", ")")
        if not (is_type or word == "]" or (following == "for" and place.verb == "set" and word != ";")):
            break
    return None


def _identified_by(sql: str, tokens: list[Token], index: int, place: _Place) -> Iterator[Edit]:
    """IDENTIFIED [WITH plugin] BY [PASSWORD] new [REPLACE old]"""
    # In a query it is mostly a column. But a statement may follow a query with no semicolon between them.
    if place.is_query and token_at(tokens, index + 1).word not in ("by", "with", "via"):
        return
    for later in range(index + 1, index + _LONGEST_CLAUSE):
        word, value = token_at(tokens, later).word, token_at(tokens, later + 1)
        if word in (";", ",") or (word, value.word) == ("with", "("):
            return
        if word in _BEFORE_PASSWORD:
            yield from literals_at(tokens, later + 1, double_quotes=True)
            if word in ("by", "replace") and (_is_bare_value(value) or _is_odd_start(value)):
                yield from _bare(_BARE, sql, value, BLANK)


def _connected(sql: str, connect: Token) -> Iterator[Edit]:
    """CONNECT scott/tiger. A bare blank after the slash would open a comment."""
    if login := _LOGIN.match(sql, connect.end):
        yield Edit(*login.span(1), QUOTED_BLANK)


def _is_bare_value(value: Token) -> bool:
    return value.kind == "word" and value.word not in _NO_VALUES and not value.word.startswith("@")


def _is_odd_start(value: Token) -> bool:
    """Whether it is a sign with which a bare password may begin, but no parameter, list or subquery does."""
    return value.kind == "symbol" and value.word not in ";,()[:?&"


def _bare(pattern: re.Pattern[str], sql: str, value: Token, replacement: str) -> Iterator[Edit]:
    if (found := pattern.match(sql, value.start)) and not found[0].startswith(("${", "{{")):
        yield Edit(*found.span(), replacement)
