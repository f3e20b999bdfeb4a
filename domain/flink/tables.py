"""The grammar of a table's definition."""

from dataclasses import replace

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from domain.flink.dialect import QueryParser
from domain.flink.statements import AlterTable, Column, ColumnChange, ColumnKind, CreateTable, Like, Options

_INHERITED = ("GENERATED", "METADATA", "OPTIONS")
_LIKE_FEATURES = (*_INHERITED, "ALL", "CONSTRAINTS", "DISTRIBUTION", "PARTITIONS", "WATERMARKS")
_CLAUSES = ("AS", "COMMENT", "LIKE", "LOCATION", "PARTITIONED BY", "TBLPROPERTIES", "WITH")
# How a table is laid out or refreshed, in Flink's dialect or in Hive's.
_OTHER_CLAUSES = ("DISTRIBUTED", "FRESHNESS", "REFRESH_MODE", "ROW FORMAT", "STORED AS")


class TableParser(QueryParser):
    def create_table(self, temporary: bool) -> CreateTable:
        if_not_exists = self.accept("IF NOT EXISTS")
        table = CreateTable(self.table_name(), temporary, if_not_exists)
        if self.accept("("):
            table.columns = self._elements()
        while self._curr:
            self._table_clause(table)
        return table

    def alter_table(self) -> AlterTable:
        self.accept("IF EXISTS")
        change = AlterTable(self.table_name())
        if self.accept("RENAME TO"):
            change.new_name = self.table_name()
        elif self.accept("RENAME"):
            old = self.name("a column")
            self.expect("TO")
            change.renamed_columns[old] = self.name("a column")
        elif self.accept("SET TBLPROPERTIES") or self.accept("SET"):
            change.options = self.options()
        elif self.accept("RESET"):
            change.reset = self._parse_wrapped_csv(lambda: self.string("an option's name"))
        elif self._is_about_partitions_or_constraints():
            self.skip_rest()
        elif self.accept("DROP"):
            change.changes = [ColumnChange(name, None) for name in self.names(parentheses_optional=True)]
        elif self._match_texts(("ADD", "MODIFY")):
            change.changes = self._parse_wrapped_csv(self._column_change, optional=True)
        else:
            self.fail("Expected ADD, MODIFY, DROP, RENAME, SET or RESET")
        return change

    def options(self) -> Options:
        options: Options = {}
        self.expect("(")
        while not self.accept(")"):
            # Hints may leave a name unquoted.
            is_quoted = self._curr.token_type is TokenType.STRING
            key = self.string("a name") if is_quoted else ".".join(self.name_parts("an option's name"))
            self.expect("=")
            options[key.lower()] = self.string("an option's value")
            self._end_of_item()
        return options

    def names(self, parentheses_optional: bool = False) -> list[str]:
        return self._parse_wrapped_csv(lambda: self.name("a column"), optional=parentheses_optional)

    def query(self) -> exp.Expr:
        query = self._parse_ddl_select()
        if query is None:
            self.fail("Expected a query")
        return query

    def skip_rest(self) -> None:
        self._retreat(self._tokens_size)

    def _end_of_item(self) -> None:
        if not self.accept(",") and self._curr.token_type is not TokenType.R_PAREN:
            self.fail("Expected , or )")

    def _table_clause(self, table: CreateTable) -> None:
        match next(filter(self.accept, _CLAUSES + _OTHER_CLAUSES), None):
            case "AS":
                table.query = self.query()
            case "COMMENT":
                table.comment = self.string("a comment")
            case "LIKE":
                table.like = self._like()
            case "LOCATION":
                self.string("a path")
            case "PARTITIONED BY":
                # Hive declares its partition columns here.
                self.expect("(")
                table.columns += [column for column in self._elements() if column.type]
            case "WITH" | "TBLPROPERTIES":
                table.options |= self.options()
            case None:
                self.fail("Expected WITH, LIKE, AS, another clause of CREATE TABLE, or a semicolon")
            case _:
                self._skip_clause()

    def _skip_clause(self) -> None:
        while self._curr:
            if self.accept("WITH SERDEPROPERTIES") or self.accept("DEFINED AS"):
                continue
            if self._match_texts(_CLAUSES, advance=False) or self._match_text_seq("STORED", "AS", advance=False):
                return
            self._advance()

    def _like(self) -> Like:
        table = self.table_name()
        included: dict[str, bool] = {}
        if self.accept("("):
            while not self.accept(")"):
                if not self._match_texts(("INCLUDING", "EXCLUDING", "OVERWRITING")):
                    self.fail("Expected INCLUDING, EXCLUDING or OVERWRITING")
                includes = self._prev.text.upper() != "EXCLUDING"
                if not self._match_texts(_LIKE_FEATURES):
                    self.fail(f"Expected one of {', '.join(sorted(_LIKE_FEATURES))}")
                included[self._prev.text.upper()] = includes
                self.accept(",")
        return Like(table, {each for each in _INHERITED if not included.get(each, included.get("ALL", True))})

    def _elements(self) -> list[Column]:
        columns = []
        while not self.accept(")"):
            if column := self._element():
                columns.append(column)
            self._end_of_item()
        return columns

    def _element(self) -> Column | None:
        if self.accept("WATERMARK FOR"):
            self.name_parts("a time column")
            self.expect("AS")
            self._expression()
        elif self.accept("PERIOD FOR SYSTEM_TIME") or self._constraint():
            pass
        else:
            return self._column()
        return None

    def _column(self) -> Column:
        name = self.name("a column")
        if self.accept("AS"):
            column = Column(name, ColumnKind.COMPUTED, expression=self._expression())
        elif self._curr.token_type in (TokenType.COMMA, TokenType.R_PAREN):
            column = Column(name)
        else:
            fields: list[str] = []
            column = Column(name, type=self.data_type(fields), fields=tuple(fields))
        while True:
            if self.accept("METADATA"):
                if self.accept("FROM"):
                    self.string("a metadata key")
                is_virtual = self.accept("VIRTUAL")
                column = replace(column, kind=ColumnKind.VIRTUAL_METADATA if is_virtual else ColumnKind.METADATA)
            elif self.accept("COMMENT"):
                column = replace(column, comment=self.string("a comment"))
            elif not self._constraint() and not self.accept("NOT NULL"):
                return column

    def _constraint(self) -> bool:
        if self.accept("CONSTRAINT"):
            self.name("the constraint's name")
        if not self.accept("PRIMARY KEY") and not self.accept("UNIQUE"):
            return False
        if self._curr.token_type is TokenType.L_PAREN:
            self.names()
        while self.accept("NOT ENFORCED") or self._match_texts(("ENFORCED", "DISABLE", "NOVALIDATE", "RELY")):
            pass
        return True

    def _expression(self) -> exp.Expr:
        return self._parse_disjunction() or self.fail("Expected an expression")

    def _column_change(self) -> ColumnChange | None:
        column = self._element()
        if column is None:
            return None
        first = self.accept("FIRST")
        return ColumnChange(column.name, column, first, self.name("a column") if self.accept("AFTER") else None)

    def _is_about_partitions_or_constraints(self) -> bool:
        subjects = ("CONSTRAINT", "DISTRIBUTION", "IF", "PARTITION", "PRIMARY KEY", "WATERMARK")
        words = (token for token in (self._curr, self._next) if token.token_type is not TokenType.IDENTIFIER)
        return any(word.text.upper() in subjects for word in words)
