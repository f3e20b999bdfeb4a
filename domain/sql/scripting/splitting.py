"""Cuts a script into statements, and leaves out the control flow around them. Every branch counts as run."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import Dialect

from domain.sql.dialects import habits_of
from domain.sql.phrases import CHANGES, STRING, Phrase
from domain.sql.templates import rendered

_ROUTINE = re.compile(
    r"(?:CREATE|REPLACE|ALTER) (?:(?:OR|REPLACE|ALTER|TEMP|TEMPORARY|SECURE|(?:NON)?EDITIONABLE|CONSTRAINT) )*"
    r"(?:DEFINER = (?:\S* ){1,4}?)?(?:TABLE (?=FUNCTION))?"
    r"(?:PROCEDURE|PROC|FUNCTION|TRIGGER|TASK|PIPE|EVENT(?! TABLE)|MACRO|FLOW|PACKAGE BODY|PACKAGE) (?:IF NOT EXISTS )?"
)
_TRANSACTION = {"", ";", "TRAN", "TRANSACTION", "WORK", "ISOLATION", "READ", "DISTRIBUTED", "DEFERRED", "IMMEDIATE"}
_TRANSACTION |= {"EXCLUSIVE", "NAME", "DIALOG"}
_LOOPS = ("WHILE", "FOR", "FOREACH", "LOOP", "REPEAT")
_BODY_OPENERS = ("BEGIN", "DECLARE", "RETURN", "SELECT", "CALL", "IF", "REPLACE", "TRUNCATE", *CHANGES)


class Role(Enum):
    STATEMENT = auto()
    # One variable or cursor, without the word DECLARE.
    DECLARATION = auto()
    # What stands between FOR and the loop's body.
    LOOP = auto()
    CONDITION = auto()
    # All of a definition, from the word that gives its kind.
    ROUTINE = auto()


class Piece(NamedTuple):
    phrase: Phrase
    role: Role = Role.STATEMENT
    is_conditional: bool = False
    # Where the outermost loop around it begins in its text. That loop alone does not make it conditional.
    loop: int | None = None
    # Of a routine: its whole definition, and its statements unless a string holds them.
    whole: Phrase | None = None
    body: tuple["Piece", ...] = ()


def pieces_of(sql: str, dialect: Dialect, settings: dict[str, str] | None = None) -> list[Piece]:
    """Of a text that may hold templates. What it sets is added to `settings`."""
    return split(Phrase.of(rendered(sql, dialect, {} if settings is None else settings), dialect))


def split(script: Phrase, *, is_body: bool = False) -> list[Piece]:
    """`is_body`: it is the inside of a routine or a block."""
    parts = habits_of(script.dialect).batches(script)
    return [piece for part in parts for piece in _Splitter(part, is_body).rest()]


class _Splitter:
    def __init__(self, script: Phrase, is_body: bool) -> None:
        self._script, self._habits, self._at = script, habits_of(script.dialect), 0
        self._word = script.word
        # Of each package: where that begins, and what it declares.
        self._specifications: dict[str, tuple[int, tuple[Piece, ...]]] = {}
        # Outside a body, PostgreSQL's DECLARE makes a single cursor.
        self._has_sections = self._habits.declares_in_sections and (is_body or self._habits.selects_into_variables)

    def rest(self) -> Iterator[Piece]:
        while self._at < len(self._script):
            yield from self._statement(is_conditional=False)

    def _statement(self, is_conditional: bool) -> Iterator[Piece]:
        self._skip_label()
        if self._word(self._at) not in _LOOPS:
            return self._pieces(is_conditional)
        loop = self._script.tokens[self._at].start
        return (
            each._replace(loop=loop, is_conditional=each.is_conditional or each.loop is not None)
            for each in self._pieces(is_conditional=False)
        )

    def _pieces(self, is_conditional: bool) -> Iterator[Piece]:
        script, at, word = self._script, self._at, self._word(self._at)
        if word == ";" or at >= len(script):
            self._at += 1
        elif word == "BEGIN" and self._opens_block(at + 1):
            self._at += 1
            while self._word(self._at) in ("NOT", "ATOMIC", "TRY", "CATCH"):
                self._at += 1
            if script.has(self._at, "WITH", "("):
                self._at += len(script.inside(self._at + 1)) + 3
            yield from self._until_end(is_conditional or self._word(at + 1) == "CATCH")
        elif word == "DECLARE":
            yield from self._declarations(is_conditional)
        elif name := self._routine_name():
            yield from self._routine(name)
        elif self._habits.has_bare_blocks and word in ("IF", "ELSE", "WHILE"):
            self._at = at + 1 if word == "ELSE" else self._habits.statement_end(script, at)
            yield from self._statement(is_conditional=word != "WHILE")
        elif (body := self._body_of_control(word)) is not None:
            if word in ("FOR", "FOREACH"):
                yield Piece(script[at + 1 : body - 1], Role.LOOP)
            elif word in ("IF", "WHILE"):
                yield Piece(script[at + 1 : body - 1], Role.CONDITION, is_conditional)
            self._at = body
            yield from self._until_end(is_conditional=word not in _LOOPS)
        else:
            self._at = script.before(*CHANGES, "EXECUTE", start=at) if word == "FORALL" else at
            yield Piece(self._take(), is_conditional=is_conditional)

    def _take(self) -> Phrase:
        start, self._at = self._at, self._habits.statement_end(self._script, self._at)
        return self._script[start : self._at]

    def _skip_label(self) -> None:
        if self._script.has(self._at, "<", "<"):
            self._at += 5
        elif self._word(self._at + 1) == ":" and (
            self._habits.has_bare_blocks or self._word(self._at + 2) in ("BEGIN", *_LOOPS)
        ):
            self._at += 2

    def _opens_block(self, after: int) -> bool:
        is_name = after < len(self._script) and not self._word(after)
        return is_name or self._word(after) not in _TRANSACTION or self._word(after + 1) == ":="

    def _body_of_control(self, word: str) -> int | None:
        """Where the statements of an IF, a CASE or a loop begin."""
        if word in ("LOOP", "REPEAT"):
            return self._at + 1
        endings = {"IF": ("THEN",), "CASE": ("THEN",)} | dict.fromkeys(("WHILE", "FOR", "FOREACH"), ("DO", "LOOP"))
        found = self._script.find(*endings[word], start=self._at + 1) if word in endings else None
        return found and found + 1

    def _until_end(self, is_conditional: bool) -> Iterator[Piece]:
        script, is_bare = self._script, self._habits.has_bare_blocks
        while self._at < len(script):
            word = self._word(self._at)
            if word == "END" and is_bare:
                self._at += 1 + (self._word(self._at + 1) in ("TRY", "CATCH"))
                return
            if word in ("END", "UNTIL"):
                self._take()
                return
            if word in ("ELSIF", "ELSEIF", "WHEN"):
                self._at, is_conditional = script.before("THEN", start=self._at) + 1, True
            elif word in ("ELSE", "EXCEPTION") and not is_bare:
                self._at, is_conditional = self._at + 1, True
            else:
                yield from self._statement(is_conditional)

    def _declarations(self, is_conditional: bool) -> Iterator[Piece]:
        script, start = self._script, self._at
        if self._has_sections:
            yield from self._section()
            yield from self._statement(is_conditional)
        elif script.has(start + 2, "HANDLER", "FOR"):
            self._at = script.before(*_BODY_OPENERS, "SET", "ROLLBACK", "RESIGNAL", "GET", start=start + 4)
            yield from self._statement(is_conditional=True)
        else:
            declared = self._take()[1:]
            is_list = self._habits.has_bare_blocks and "CURSOR" not in declared.words[:4]
            yield from (Piece(each, Role.DECLARATION) for each in (declared.items() if is_list else [declared]))

    def _section(self) -> Iterator[Piece]:
        while self._at < len(self._script) and (word := self._word(self._at)) not in ("BEGIN", "END"):
            if word in (";", "DECLARE"):
                self._at += 1
            elif word in ("PROCEDURE", "FUNCTION"):
                yield from self._routine(self._at + 1)
            else:
                yield Piece(self._take(), Role.DECLARATION)

    def _routine_name(self) -> int | None:
        """Where its name stands, if a routine is defined here."""
        word = self._word(self._at)
        if word not in ("CREATE", "REPLACE") and not (word == "ALTER" and self._habits.has_bare_blocks):
            return None
        found = _ROUTINE.match(" ".join(self._script.words[self._at : self._at + 16]) + " ")
        return found and self._at + found[0].count(" ")

    def _routine(self, name: int) -> Iterator[Piece]:
        script, start = self._script, self._at
        kind = name - 1 - 3 * (self._word(name - 1) == "EXISTS")
        opening = self._body_start(self._word(kind), script.name_end(name))
        self._at = opening or script.before(start=name)
        header = script[kind : self._at]
        body: tuple[Piece, ...] = ()
        if opening and self._habits.has_bare_blocks:
            body = tuple(self.rest())
        elif opening and self._word(kind) == "MACRO" and self._word(opening) == "(" and self._habits.executes_routines:
            body = tuple(self._macro())
        elif opening:
            outside, self._has_sections = self._has_sections, self._habits.declares_in_sections
            body = (*(self._section() if self._habits.declares_unasked else ()), *self._statement(False))
            self._has_sections = outside
        package = script.name_at(name).tokens[-1].text.lower() if name < len(script) else ""
        if self._word(kind) == "PACKAGE":
            self._specifications[package] = start, body
        elif self._word(kind) == "BODY" and package in self._specifications:
            # It may use the cursors that its specification declares.
            start, declared = self._specifications[package]
            body = (*declared, *body)
        yield Piece(header, Role.ROUTINE, whole=script[start : self._at], body=body)

    def _macro(self) -> Iterator[Piece]:
        """Its statements stand in parentheses."""
        start, depth = self._at + 1, 1
        while depth and self._at < len(self._script):
            self._at += 1
            depth += (self._word(self._at) == "(") - (self._word(self._at) == ")")
        self._at += 1
        return _Splitter(self._script[start : self._at - 1], is_body=True).rest()

    def _body_start(self, kind: str, after_name: int) -> int | None:
        """None if it has no body, or has it in a string."""
        script = self._script
        words = list(script.outermost(after_name))
        for at, word in words:
            # As in EXECUTE AS OWNER, REFERENCING NEW TABLE AS n, and @day AS date.
            last, before_last = self._word(at - 1), self._word(at - 2)
            is_option = last in ("EXECUTE", "EXEC", "NEW", "OLD") or before_last in ("@", "NEW", "OLD")
            if word == "DO" or (word in ("AS", "IS") and not is_option and self._word(at + 1) not in ("NULL", "NOT")):
                return None if self._word(at + 1) == STRING else at + 1
            if word == "BEGIN":
                break
        if kind == "TRIGGER":
            table = next((at for at, word in words if word == "ON"), after_name)
            return next((at for at, word in words if at > table and word in (*_BODY_OPENERS, "SET", "EXECUTE")), None)
        return next((at for at, word in words if word in _BODY_OPENERS), None)


def interleaved(versions: Sequence[list[Piece]]) -> list[Piece]:
    """Of the versions of one script. What they share runs once, and each of the others as a branch."""
    merged = _keyed(versions[0])
    for version in map(_keyed, versions[1:]):
        matcher = SequenceMatcher(None, [key for key, _ in merged], [key for key, _ in version], autojunk=False)
        blocks = (
            (tag, merged[start:end], version[other:last]) for tag, start, end, other, last in matcher.get_opcodes()
        )
        merged = [
            (key, piece if tag == "equal" else piece._replace(is_conditional=True))
            for tag, held, new in list(blocks)
            for key, piece in (held if tag == "equal" else [*held, *new])
        ]
    return [piece for _, piece in merged]


def _keyed(pieces: Sequence[Piece]) -> list[tuple[tuple[object, ...], Piece]]:
    """After another USE, the same text is another statement."""
    keyed: list[tuple[tuple[object, ...], Piece]] = []
    defaults = ""
    for piece in (each for each in pieces if each.phrase):
        phrase = piece.whole or piece.phrase
        defaults += phrase.flat if phrase.word(0) == "USE" or phrase.word(1) == "SEARCH_PATH" else ""
        keyed.append(((phrase.line, phrase.flat, defaults), piece))
    return keyed
