"""From the text of a script to its statements."""

import re
from collections.abc import Iterator
from itertools import groupby

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from domain.flink.dialect import Flink
from domain.flink.literals import tokens_of
from domain.flink.statements import CreateCatalog, CreateView, DropTable, Insert, Options, Setting, Statement, Use
from domain.flink.tables import TableParser
from domain.sql.findings import ScriptError

# The key, in a table reference's `meta`, of the options that a hint gives it.
HINTED_OPTIONS = "options"

_MOVE_NO_DATA = (
    "ADD ALTER ANALYZE CALL CLEAR COMPILE DESC DESCRIBE DROP EXIT EXPLAIN HELP LIST LOAD QUIT REMOVE SHOW STOP "
    "TRUNCATE UNLOAD"
)
_OPTIONS_HINT = re.compile(r"(?i)\bOPTIONS\s*(?=\()")
_PLAIN_CAUSES = {
    "Required keyword": "An expression is missing or incomplete",
    "Invalid expression": "Expected a semicolon, or the rest of the statement",
    "Maximum recursion": "The statement is nested too deeply",
    "The number of provided arguments": "A function has too many arguments",
}


def parse(script: str) -> Iterator[tuple[int, Statement]]:
    """Each statement that bears on lineage, with the line on which it begins."""
    parser = _ScriptParser(dialect=Flink())
    for tokens in _split_statements(tokens_of(script)):
        try:
            statement = parser.read(tokens, script)
        except ParseError as error:
            raise ScriptError(error.errors[0]["line"], _syntax_fault(error)) from None
        except RecursionError:
            raise ScriptError(tokens[0].line, "The statement is nested too deeply") from None
        if statement is not None:
            yield tokens[0].line, statement
    if parser.set_line:
        raise ScriptError(parser.set_line, "This statement set has no END")


def _split_statements(tokens: list[Token]) -> list[list[Token]]:
    runs = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    return [list(run) for is_semicolon, run in runs if not is_semicolon]


def _syntax_fault(error: ParseError) -> str:
    said = error.errors[0]["description"] if error.errors else "This is not valid SQL"
    plain = next((cause for start, cause in _PLAIN_CAUSES.items() if said.startswith(start)), None)
    return plain or re.split(r",? (?:but )?got\b|:? ?<Token|: | ['\"]", said)[0].replace("Expecting", "Expected")


class _ScriptParser(TableParser):
    # Where the open statement set began, and whether it is run or only explained.
    set_line = 0
    _set_runs = True

    def read(self, tokens: list[Token], script: str) -> Statement | None:
        self._load([token for token in tokens if token.token_type is not TokenType.HINT], script)
        if variable := next((token for token in self._tokens if script.startswith("${", token.end)), None):
            self.raise_error("A variable has not been replaced by its value", variable)
        statement = self._statement() if self._curr else None
        if self._curr:
            self.fail("Expected a semicolon, or the rest of the statement")
        for hint in tokens:
            if hint.token_type is TokenType.HINT:
                self._apply_hint(hint, script, statement)
        return statement

    def _load(self, tokens: list[Token], script: str) -> None:
        self.reset()
        self.sql, self._chunks = script, [tokens]
        self._advance_chunk()

    def _statement(self) -> Statement | None:
        if self.set_line and self.accept("END"):
            self.set_line, self._set_runs = 0, True
            return None
        if self.accept("COMPILE AND EXECUTE PLAN"):
            self.accept("IF NOT EXISTS")
            self.string("a file")
            self.expect("FOR")
        self.accept("EXECUTE")
        if self.accept("BEGIN STATEMENT SET") or self.accept("STATEMENT SET BEGIN"):
            self.set_line = self._prev.line
        if not self._curr or not self._set_runs:
            return self._pass_over(explained=True)
        if self.accept("INSERT"):
            return self._insert()
        if any(map(self.accept, ("CREATE OR REPLACE", "CREATE OR ALTER", "CREATE", "REPLACE"))):
            return self._create()
        if self.accept("ALTER TABLE"):
            return self.alter_table()
        if self.accept("ALTER VIEW"):
            return self._alter_view()
        if self.accept("ALTER MATERIALIZED TABLE"):
            name = self.table_name()
            return Insert(name, self.query()) if self.accept("AS") else self._pass_over()
        if self.accept("USE"):
            return self._use()
        if self._match_texts(("SET", "RESET")):
            return self._setting()
        return self._drop() or self._other()

    def _other(self) -> exp.Expr | None:
        if self._match_texts(("UPDATE", "DELETE"), advance=False):
            return self._parse_statement()
        if self._match_texts(("SELECT", "WITH", "VALUES", "TABLE", "("), advance=False):
            return self.query()
        if not self._match_texts(_MOVE_NO_DATA.split()):
            self.fail("No statement of Flink SQL begins like this")
        explained = self._prev.text.upper() in ("EXPLAIN", "COMPILE")
        if explained and any(token.token_type is TokenType.BEGIN for token in self._tokens):
            self.set_line, self._set_runs = self._prev.line, False
        return self._pass_over(explained)

    def _pass_over(self, explained: bool = False) -> exp.Expr | None:
        """A statement without its semicolon must not swallow the next."""
        while self._curr:
            begins_line = self._curr.line > self._prev.line
            if begins_line and not explained and self._match_texts(("CREATE", "INSERT", "USE"), advance=False):
                self.fail("Expected a semicolon before this statement")
            self._advance()
        return None

    def _insert(self) -> Insert:
        if not self._match_texts(("INTO", "OVERWRITE")):
            self.fail("Expected INTO or OVERWRITE")
        self.accept("TABLE")
        table = self.table_name()
        columns = self._column_list()
        partitions = self._parse_wrapped_csv(self._static_partition) if self.accept("PARTITION") else []
        insert = Insert(table, columns=columns or self._column_list(), static_partitions=partitions, query=self.query())
        if self.accept("ON CONFLICT"):
            self._pass_over()
        return insert

    def _column_list(self) -> list[str] | None:
        is_query = self._next.token_type in (TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.L_PAREN)
        return self.names() if self._curr.token_type is TokenType.L_PAREN and not is_query else None

    def _static_partition(self) -> str | None:
        name = self.name("a partition column")
        return name if self.accept("=") and self._parse_disjunction() else None

    def _create(self) -> Statement | None:
        temporary = self.accept("TEMPORARY")
        self._match_texts(("EXTERNAL", "MATERIALIZED", "SYSTEM"))
        if self.accept("TABLE"):
            return self.create_table(temporary)
        if self.accept("VIEW"):
            return self._view(temporary)
        if self.accept("CATALOG"):
            self.accept("IF NOT EXISTS")
            name = self.name("the catalog's name")
            self._comment()
            return CreateCatalog(name, self.options() if self.accept("WITH") else {})
        if self.accept("DATABASE"):
            if any(token.token_type is TokenType.ALIAS for token in self._tokens):
                self.fail("The tables that CREATE DATABASE AS copies are not known: name each in a CREATE TABLE AS")
        elif not self._match_texts(("FUNCTION", "MODEL", "CONNECTION")):
            self.fail("Expected TABLE, VIEW, CATALOG, DATABASE, FUNCTION or MODEL")
        return self._pass_over()

    def _view(self, temporary: bool) -> CreateView:
        if_not_exists = self.accept("IF NOT EXISTS")
        name, columns = self.table_name(), self._column_list()
        self._comment()
        self.expect("AS")
        return CreateView(name, self.query(), temporary, if_not_exists, columns or [])

    def _alter_view(self) -> Statement:
        start = self._index
        name = self.table_name()
        if self.accept("AS"):
            return CreateView(name, self.query())
        self._retreat(start)
        return self.alter_table()

    def _comment(self) -> None:
        if self.accept("COMMENT"):
            self.string("a comment")

    def _drop(self) -> DropTable | None:
        for kind in ("TABLE", "VIEW", "TEMPORARY TABLE", "TEMPORARY VIEW", "MATERIALIZED TABLE"):
            if self.accept(f"DROP {kind}"):
                self.accept("IF EXISTS")
                return DropTable(self.table_name(), kind.startswith("TEMPORARY"))
        return None

    def _use(self) -> Statement | None:
        if self._next and self.accept("MODULES"):
            return self._pass_over()
        if self._next and self.accept("CATALOG"):
            return Use(self.name("a catalog"), None)
        *catalog, database = self.name_parts("a database")
        return Use(catalog[0] if catalog else None, database)

    def _setting(self) -> Setting | None:
        resets, rest = self._prev.text.upper() == "RESET", self._tokens[self._index :]
        self._pass_over()
        key, equals, value = "".join(token.text for token in rest).partition("=")
        return Setting(key, value) if equals or resets else None

    def _apply_hint(self, hint: Token, script: str, statement: Statement | None) -> None:
        """An OPTIONS hint belongs to the table before it."""
        text = script[hint.start : hint.end + 1].removesuffix("*/")
        found = _OPTIONS_HINT.search(text)
        before = [table for table in _tables_in(statement) if table.this.meta.get("start", hint.start) < hint.start]
        if not found or not before:
            return
        try:
            self._load(tokens_of(text[found.end() :]), text)
            options: Options = self.options()
        except (ParseError, ScriptError):
            raise ScriptError(hint.line, "Expected OPTIONS('name' = 'value', …) in the hint") from None
        max(before, key=lambda table: table.this.meta["start"]).meta.setdefault(HINTED_OPTIONS, {}).update(options)


def _tables_in(statement: Statement | None) -> list[exp.Table]:
    parts = [statement] if isinstance(statement, exp.Expr) else getattr(statement, "__dict__", {}).values()
    return [table for part in parts if isinstance(part, exp.Expr) for table in part.find_all(exp.Table)]
