"""Flink's queries and expressions, as a sqlglot dialect.

What only Flink has is read as the standard SQL with the same lineage, so the analysis needs to know nothing of it.
"""

from collections.abc import Callable, Collection
from typing import Any, ClassVar

from sqlglot import exp, generator, tokens
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy
from sqlglot.parsers.base import BaseParser
from sqlglot.tokenizer_core import TokenType

from domain.flink.words import WordParser

_WINDOW_FUNCTIONS = ("TUMBLE", "HOP", "CUMULATE", "SESSION")
_WINDOW_COLUMNS = {"window_start": "START", "window_end": "END", "window_time": "ROWTIME"}
_JSON_FUNCTIONS = ("JSON_ARRAY", "JSON_EXISTS", "JSON_OBJECT", "JSON_QUERY", "JSON_VALUE")
# Keywords elsewhere, and ordinary names in Flink.
_FREE_WORDS = (
    "ANTI ASOF DIV GLOB ISNULL KEEP LOCK NOTNULL PARTITIONED_BY REGEXP RETURNING ROLLBACK SEMI SESSION STRAIGHT_JOIN "
    "UNCACHE XOR"
)
# Without backticks these are never columns, even where a table has one of the name.
_CONSTANTS = ("PI", "UNKNOWN")
# Any other function is a plain transformation of its arguments. Left to sqlglot, it would get another dialect's
# signature.
_KNOWN_FUNCTIONS = (
    "APPROX_COUNT_DISTINCT ARRAY_AGG AVG COALESCE COUNT CUME_DIST DENSE_RANK FIRST IF IFNULL LAG LAST LEAD MAX MIN "
    "NTILE NULLIF NVL PERCENT_RANK RANK ROW_NUMBER STDDEV STDDEV_POP STDDEV_SAMP SUM VARIANCE VAR_POP VAR_SAMP"
)
_AGGREGATES = ("COLLECT", "FIRST_VALUE", "LAST_VALUE", "LISTAGG", "PERCENTILE")
_KNOWN_SYNTAX = ("CEIL", "EXTRACT", "FLOOR", "OVERLAY", "SUBSTRING", "TRIM")


def _aggregate(name: str) -> Callable[[list[exp.Expr]], exp.Expr]:
    return lambda arguments: exp.AnonymousAggFunc(this=name, expressions=arguments)


class QueryParser(WordParser):
    FUNCTIONS: ClassVar[dict[str, Callable[..., Any]]] = {
        **{name: BaseParser.FUNCTIONS[name] for name in _KNOWN_FUNCTIONS.split()},
        **{name: _aggregate(name) for name in _AGGREGATES},
    }
    FUNCTION_PARSERS: ClassVar[dict[str, Callable[..., Any]]] = {
        **{name: BaseParser.FUNCTION_PARSERS[name] for name in _KNOWN_SYNTAX},
        **{name: lambda self: self._parse_json_call(exp.Anonymous) for name in _JSON_FUNCTIONS},
        "JSON_ARRAYAGG": lambda self: self._parse_json_call(exp.AnonymousAggFunc),
        "JSON_OBJECTAGG": lambda self: self._parse_json_call(exp.AnonymousAggFunc),
        "CAST": lambda self: self._parse_cast_to(exp.Cast),
        "TRY_CAST": lambda self: self._parse_cast_to(exp.TryCast),
        "CEILING": BaseParser.FUNCTION_PARSERS["CEIL"],
        "POSITION": lambda self: self._parse_position_call(),
        "TIMESTAMPADD": lambda self: self._parse_call_with_unit(),
        "TIMESTAMPDIFF": lambda self: self._parse_call_with_unit(),
    }
    ODBC_DATETIME_LITERALS: ClassVar[dict[str, type[exp.Expr]]] = {"d": exp.Date, "t": exp.Time, "ts": exp.Timestamp}

    def _parse_table(
        self,
        schema: bool = False,
        joins: bool = False,
        alias_tokens: Collection[TokenType] | None = None,
        *options: bool,
        **named_options: bool,
    ) -> exp.Expr | None:
        source = None if schema else self._parse_table_function()
        if source is None:
            return super()._parse_table(schema, joins, alias_tokens, *options, **named_options)
        source.set("alias", self._parse_table_alias(alias_tokens))
        source = self._parse_match_recognize(source)
        return self._parse_table_joins(source, alias_tokens=alias_tokens) if joins else source

    def _parse_table_function(self) -> exp.Expr | None:
        start = self._index
        lateral = self._match(TokenType.LATERAL)
        wrapped = self._match_pair(TokenType.TABLE, TokenType.L_PAREN)
        is_call = self._next.token_type is TokenType.L_PAREN
        source: exp.Expr
        if is_call and self._match_texts(_WINDOW_FUNCTIONS):
            source = self._parse_window_function(self._prev.text.upper())
        elif is_call and self.accept("ML_PREDICT"):
            source = self._parse_prediction()
        elif wrapped or (self._curr.token_type is TokenType.VAR and (lateral or is_call)):
            source = exp.Lateral(this=self._parse_row_function())
        else:
            self._retreat(start)
            return None
        if wrapped:
            self._match_r_paren()
        return source

    def _parse_row_function(self) -> exp.Anonymous:
        name = self.name_parts("a function")[-1]

        def argument() -> exp.Expr | None:
            self._skip_argument_name()
            if self._curr.token_type is TokenType.TABLE:
                self.raise_error(f"The columns that {name} makes of a table are not known")
            return self._parse_disjunction()

        return exp.Anonymous(this=name, expressions=self._parse_wrapped_csv(argument))

    def _parse_window_function(self, kind: str) -> exp.Subquery:
        """The table's own columns, and three that are computed from its time column."""
        rows, keys, times = self._parse_table_arguments(kind)

        def bound(edge: str) -> exp.Expr:
            call = exp.Anonymous(this=f"{kind}_{edge}", expressions=[time.copy() for time in times])
            return exp.Window(this=exp.paren(call), partition_by=[key.copy() for key in keys]) if keys else call

        added = [exp.alias_(bound(edge), name) for name, edge in _WINDOW_COLUMNS.items()]
        return exp.Subquery(this=exp.Select(expressions=[exp.Star(), *added], from_=exp.From(this=rows)))

    def _parse_prediction(self) -> exp.Subquery:
        """The table's own columns, and whichever a model makes of its features."""
        rows, _, features = self._parse_table_arguments("ML_PREDICT")
        model = exp.Join(this=exp.Lateral(this=exp.Anonymous(this="ML_PREDICT", expressions=features)))
        return exp.Subquery(this=exp.Select(expressions=[exp.Star()], from_=exp.From(this=rows), joins=[model]))

    def _parse_table_arguments(self, function: str) -> tuple[exp.Expr, list[exp.Expr], list[exp.Column]]:
        """The TABLE, the keys that partition it, and the columns of the DESCRIPTOR."""
        rows: exp.Expr | None = None
        keys: list[exp.Expr] = []
        described: list[exp.Column] = []
        self._match_l_paren()
        while True:
            self._skip_argument_name()
            if self.accept("DESCRIPTOR"):
                described = self._parse_wrapped_csv(lambda: exp.column(self.name("a column")))
            elif self.accept("MODEL"):
                self.name_parts("a model")
            elif rows is None and (rows := self._parse_given_rows()):
                keys = self._parse_session_keys()
            elif not self._parse_disjunction():
                self.fail("Expected an argument")
            if not self.accept(","):
                break
        if rows is None or not described:
            self.fail(f"{function} needs a TABLE and a DESCRIPTOR")
        self._match_r_paren()
        return rows, keys, described

    def _parse_given_rows(self) -> exp.Expr | None:
        if self._match(TokenType.TABLE) and self._curr.token_type is not TokenType.L_PAREN:
            return self.table_name()
        if self._curr.token_type is not TokenType.L_PAREN:
            return None
        return exp.Subquery(this=self._parse_wrapped(self._parse_select))

    def _parse_session_keys(self) -> list[exp.Expr]:
        if not self._match(TokenType.PARTITION_BY):
            return []

        def key() -> exp.Expr | None:
            is_next_argument = self._next.token_type in (TokenType.L_PAREN, TokenType.FARROW)
            return None if is_next_argument else exp.column(self.name_parts("a column")[-1])

        keys = self._parse_wrapped_csv(key, optional=True)
        if self._prev.token_type is TokenType.COMMA:
            self._retreat(self._index - 1)
        return keys

    def _skip_argument_name(self) -> None:
        if self._next.token_type is TokenType.FARROW:
            self._advance(2)

    def _parse_join(self, *options: Any, **named_options: Any) -> exp.Join | None:
        if self._match(TokenType.COMMA):
            # sqlglot would pass over a mistake in the table after a comma.
            return exp.Join(this=self._parse_table())
        join = super()._parse_join(*options, **named_options)
        if join and (version := join.this.args.get("version")) and version.expression:
            # The time of a temporal join chooses the row to join, as its condition does.
            join.set("on", exp.and_(join.args.get("on"), version.pop().expression, copy=False))
        return join

    def _parse_projections(self) -> tuple[list[exp.Expr], list[exp.Expr] | None]:
        projections = super()._parse_projections()
        if not projections[0] or self._prev.token_type is TokenType.COMMA:
            self.fail("Expected a column")
        return projections

    def _parse_subquery(self, this: exp.Expr | None, parse_alias: bool = True) -> exp.Subquery | None:
        version = self._parse_version() if this and parse_alias else None
        subquery = super()._parse_subquery(this, parse_alias)
        if subquery and version:
            subquery.set("version", version)
        return subquery

    def _parse_match_recognize(self, this: exp.Expr) -> exp.Expr:
        if self._curr.token_type is TokenType.MATCH_RECOGNIZE:
            self._drop_time_constraint()
        return super()._parse_match_recognize(this)

    def _drop_time_constraint(self) -> None:
        """`PATTERN (…) WITHIN INTERVAL …` names no column, and sqlglot has no place for it."""
        words = [token.text.upper() for token in self._tokens]
        for start in range(self._index, len(words)):
            if words[start : start + 3] == [")", "WITHIN", "INTERVAL"] and "DEFINE" in words[start:]:
                del self._tokens[start + 1 : words.index("DEFINE", start)]
                self._tokens_size = len(self._tokens)
                return

    def _parse_type(self, parse_interval: bool = True, fallback_to_identifier: bool = False) -> exp.Expr | None:
        if self._next.token_type is TokenType.L_BRACKET and self._match_texts(("MAP", "MULTISET")):
            name = self._prev.text.upper()
            self._advance()
            items = self._parse_csv(self._parse_disjunction)
            self.expect("]")
            return self._parse_column_ops(exp.Anonymous(this=name, expressions=items))
        # Before these, it is a table, a call, or the column that an UPDATE sets.
        is_value = self._next.token_type not in (TokenType.DOT, TokenType.L_PAREN, TokenType.EQ)
        if is_value and self._match_texts(_CONSTANTS):
            return exp.Anonymous(this=self._prev.text.upper())
        return super()._parse_type(parse_interval, fallback_to_identifier)

    def _parse_paren(self) -> exp.Expr | None:
        """The units in `(a - b) DAY TO SECOND` are no alias."""
        is_amount = self._prev.token_type is TokenType.INTERVAL
        paren = super()._parse_paren()
        if isinstance(paren, exp.Paren) and isinstance(paren.this, exp.Sub) and not is_amount:
            self.interval_units()
        return paren

    def _parse_case(self) -> exp.Expr:
        """One WHEN may list several values."""
        case = exp.Case(this=self._parse_disjunction(), ifs=[])
        while self.accept("WHEN"):
            values = exp.Tuple(expressions=self._parse_csv(self._parse_disjunction))
            self.expect("THEN")
            case.append("ifs", self.expression(exp.If(this=values, true=self._parse_disjunction())))
        case.set("default", self._parse_disjunction() if self.accept("ELSE") else None)
        self.expect("END")
        return case

    def _parse_cast_to(self, kind: type[exp.Cast]) -> exp.Cast:
        value = self._parse_disjunction()
        self.expect("AS")
        return self.expression(kind(this=value, to=exp.DataType(this=exp.DType.USERDEFINED, kind=self.data_type())))

    def _parse_call_with_unit(self) -> exp.Anonymous:
        name = self._tokens[self._index - 2].text.upper()
        unit = exp.var(self.name("a unit of time").upper())
        self.expect(",")
        return exp.Anonymous(this=name, expressions=[unit, *self._parse_csv(self._parse_disjunction)])

    def _parse_position_call(self) -> exp.Anonymous:
        arguments = [self._parse_bitwise()]
        while self._match_texts(("IN", "FROM", ",")):
            arguments.append(self._parse_bitwise())
        if not all(arguments):
            self.fail("Expected an argument")
        return exp.Anonymous(this="POSITION", expressions=arguments)

    def _parse_json_call(self, kind: type[exp.Func]) -> exp.Func:
        """Keeps the values, and passes over the words that say how to treat them."""
        name = self._tokens[self._index - 2].text.upper()
        values: list[exp.Expr | None] = []
        wants_value = True
        while self._curr and self._curr.token_type is not TokenType.R_PAREN:
            if wants_value:
                if "OBJECT" in name and self._prev.text.upper() != "VALUE":
                    self._match_text_seq("KEY")
                values.append(self._parse_disjunction())
                wants_value = False
            elif self._match_text_seq("RETURNING"):
                self.data_type()
            else:
                wants_value = self._curr.text.upper() in (",", ":", "VALUE", "DEFAULT")
                self._advance()
        return kind(this=name, expressions=list(filter(None, values)))


class Flink(Dialect):
    NORMALIZATION_STRATEGY = NormalizationStrategy.CASE_SENSITIVE

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar[list[str | tuple[str, str]]] = ["`"]
        # Double quotes are for scripts that switch to Hive's dialect.
        QUOTES: ClassVar[list[str | tuple[str, str]]] = ["'", '"']
        NESTED_COMMENTS = False
        COMMANDS = set()  # noqa: RUF012
        TOKENS_PRECEDING_HINT = set(TokenType)  # noqa: RUF012
        KEYWORDS: ClassVar[dict[str, TokenType]] = {
            **{word: kind for word, kind in tokens.Tokenizer.KEYWORDS.items() if word not in _FREE_WORDS.split()},
            "MATCH_RECOGNIZE": TokenType.MATCH_RECOGNIZE,
            "MINUS": TokenType.EXCEPT,
        }

    Parser = QueryParser

    class Generator(generator.Generator):
        pass
