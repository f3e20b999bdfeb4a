"""The smallest parts of Flink's grammar: names, strings and data types."""

from collections.abc import Callable
from typing import NoReturn

from sqlglot import exp
from sqlglot.parsers.base import BaseParser
from sqlglot.tokenizer_core import TokenType

_TIME_ZONES = ("WITH LOCAL TIME ZONE", "WITH TIME ZONE", "WITHOUT TIME ZONE")
_TYPE_SUFFIXES = (*_TIME_ZONES, "NOT NULL", "NULL", "ARRAY", "MULTISET")
_INTERVAL_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")


class WordParser(BaseParser):
    def fail(self, cause: str) -> NoReturn:
        raise self._make_error(cause)

    def accept(self, phrase: str) -> bool:
        """Takes the phrase if it comes next. Some phrases, such as PRIMARY KEY, are one token."""
        return bool(self._match_texts((phrase,)) or self._match_text_seq(*phrase.split()))

    def expect(self, phrase: str) -> None:
        if not self.accept(phrase):
            self.fail(f"Expected {phrase}")

    def name(self, what: str) -> str:
        token = self._curr
        is_word = token.token_type is not TokenType.STRING and token.text.replace("$", "_").isidentifier()
        if not token or not (is_word or token.token_type is TokenType.IDENTIFIER):
            self.fail(f"Expected {what}")
        self._advance()
        return token.text

    def name_parts(self, what: str) -> list[str]:
        parts = [self.name(what)]
        while self._match(TokenType.DOT):
            parts.append(self.name(what))
        return parts

    def table_name(self) -> exp.Table:
        parts = self.name_parts("a table name")
        if len(parts) > 3:
            self.fail("A table name has at most three parts")
        table = exp.Table(**dict(zip(("this", "db", "catalog"), map(exp.to_identifier, parts[::-1]), strict=False)))
        table.this.update_positions(self._prev)
        return table

    def string(self, what: str) -> str:
        if not self._match(TokenType.STRING):
            self.fail(f"Expected {what} in single quotes")
        return self._prev.text

    def data_type(self, fields: list[str] | None = None) -> str:
        """As text. The names of a ROW's fields are added to `fields`."""
        if self._curr.token_type in self.TYPE_TOKENS and self._curr.text[:1].isalpha():
            self._advance()
        else:
            self.name("a data type")
        text = self._prev.text.upper()
        if self.accept("VARYING"):
            text += " VARYING"
        if text == "ROW" and self.accept("<>"):
            text += "<>"
        elif text in ("ROW", "STRUCT") and self._match_texts(("<", "(")):
            text += self._type_arguments(lambda: self._row_field([] if fields is None else fields))
        elif self.accept("<"):
            text += self._type_arguments(self.data_type)
        else:
            text += self._precision()
        if text.startswith("INTERVAL"):
            text += self.interval_units()
        if self.accept("CHARACTER SET"):
            text += f" CHARACTER SET {self.name('a character set')}"
        while suffix := next(filter(self.accept, _TYPE_SUFFIXES), None):
            text += f" {suffix}"
        return text

    def interval_units(self) -> str:
        """Such as ` DAY(3) TO SECOND`, or nothing."""
        if self._curr.token_type is TokenType.IDENTIFIER or not self._match_texts(_INTERVAL_UNITS):
            return ""
        text = f" {self._prev.text.upper()}{self._precision()}"
        return f"{text} TO{self.interval_units()}" if self.accept("TO") else text

    def _precision(self) -> str:
        return self._type_arguments(self._type_parameter) if self.accept("(") else ""

    def _type_arguments(self, argument: Callable[[], str]) -> str:
        opening = self._prev.text
        closing = ">" if opening == "<" else ")"
        arguments = [argument()]
        while self.accept(","):
            arguments.append(argument())
        self.expect(closing)
        return f"{opening}{', '.join(arguments)}{closing}"

    def _type_parameter(self) -> str:
        return self._prev.text if self._match(TokenType.NUMBER) else repr(self.string("a length, or a class"))

    def _row_field(self, names: list[str]) -> str:
        names.append(self.name("a field name"))
        self.accept(":")
        field = f"{names[-1]} {self.data_type()}"
        self.accept("COMMENT")
        self._match(TokenType.STRING)
        return field
