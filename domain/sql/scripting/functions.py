"""The parts of a query that its own text does not explain: users' functions, and what a template leaves open."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import Dialect, exp

from domain.sql.marks import UNSET, hidden_table, unset
from domain.sql.phrases import Phrase
from domain.sql.rewriting import select_of, unknown_columns
from domain.sql.scripting.variables import Variables
from domain.sql.shapes import UNKNOWN
from domain.sql.trees import of_kinds

# Built-in table functions that sqlglot does not know. They make rows of their arguments alone, or read the catalog.
_BUILT_IN = re.compile(
    r"(?:sys|pg_catalog|information_schema|.*\.information_schema)\..*|(?:.*\.)?xml_nodes"
    r"|(?:json|xml|regexp|strtok|split|explode|posexplode|inline|unnest|numbers|populate_record|udtf)\w*"
    r"|(?:string|parse|variant|array|pg|st|h3|ts|pragma|duckdb)_\w+|generate_?(?:series|subscripts|random|\w*array)"
    r"|stack|range|sequence|series|zeros|values|flatten|generator|each|[sa](?:keys|vals)|aclexplode|open(?:json|xml)"
    r"|\w*to_ts(?:query|vector)|repeat|tumble|hop|cumulate|session"
)
_WHOLE_OPERANDS = (exp.Select, exp.Alias, exp.Where, exp.Connector, exp.Group, exp.Ordered, exp.Join, exp.AggFunc)


def name_of(function: exp.Anonymous) -> exp.Table:
    parent, own = (
        function.parent,
        function.this if isinstance(function.this, exp.Expr) else exp.to_identifier(function.name),
    )
    above: list[exp.Expr] = []
    if isinstance(parent, exp.Table):
        above = parent.parts[:-1]
    elif isinstance(parent, exp.Dot):
        above = list(parent.this.find_all(exp.Identifier, bfs=False))
    parts = [each.copy() for each in (own, *reversed(above))]
    return exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))


def arguments_of(function: exp.Anonymous, dialect: Dialect, query: exp.Expr | None = None) -> Iterator[Phrase]:
    """Within a query, each is that query's column. That is costly, so they are made only when they are taken."""
    select = function.parent_select

    def text(argument: exp.Expr) -> str:
        if not (select and select is query and select.args.get("from_") and argument.find(exp.Column)):
            return argument.sql(dialect)
        column = select.copy()
        column.set("expressions", [argument.copy()])
        return f"({column.sql(dialect)})"

    return (Phrase.of(text(each), dialect) for each in list(function.expressions))


def lone_function(statement: exp.Expr) -> exp.Anonymous | None:
    """The function of a SELECT that has nothing else."""
    is_lone = isinstance(statement, exp.Select) and len(statement.expressions) == 1 and not statement.args.get("from_")
    return _function(statement.expressions[0].unalias()) if is_lone else None


def value_functions(statement: exp.Expr, nodes: Sequence[exp.Expr]) -> list[exp.Anonymous]:
    """Those that sqlglot does not know and that the statement runs, the inner ones first."""
    is_run = isinstance(statement, exp.Query | exp.DML) or (statement.expression and statement.text("kind") == "TABLE")
    found = reversed(of_kinds(nodes, exp.Anonymous)) if is_run else ()
    return [
        each
        for each in found
        if not isinstance(each.find_ancestor(exp.Table, exp.Lateral, exp.Select), exp.Table | exp.Lateral)
    ]


def table_functions(nodes: Sequence[exp.Expr]) -> Iterator[exp.Anonymous]:
    """Those that may read tables."""
    for source in of_kinds(nodes, exp.Table, exp.Lateral, exp.TableFromRows):
        is_source = (
            isinstance(source.parent, exp.From | exp.Join | exp.Lateral | exp.Merge) or source.arg_key == "laterals"
        )
        function = _function(source.this) if is_source and not source.args.get("view") else None
        if function and function.name.upper() == "TABLE" and function.expressions:
            function = _function(function.expressions[0])
        if function and not function.find(exp.TableArgument):
            name = ".".join(part.name.lower() for part in name_of(function).parts)
            if not _BUILT_IN.fullmatch(name):
                yield function


def add_hidden_source(function: exp.Anonymous) -> None:
    cause = f"what {function.name[:200]} reads cannot be seen"
    function.append("expressions", exp.Subquery(this=select_of([exp.Star()], hidden_table(cause))))


def put_rows(function: exp.Anonymous, rows: exp.Query, variables: Variables) -> None:
    """Which of its columns come from an argument that is a column cannot be told, so then they all may."""
    source = function.find_ancestor(exp.Table, exp.Lateral, exp.TableFromRows)
    assert source is not None
    if any(not variables.mentioned(column) for column in function.find_all(exp.Column)):
        function.append("expressions", unknown_columns(exp.Subquery(this=rows)))
        return
    alias = source.args.get("alias") or exp.TableAlias(this=exp.to_identifier(function.name))
    source.replace(exp.Subquery(this=rows, alias=alias, joins=source.args.get("joins")))


def blank_unset(statement: exp.Expr) -> bool:
    """Leaves no column with such a name. Returns whether one stands where it could be any clause."""
    may_be_clause = False
    for name in [each for each in statement.find_all(exp.Identifier) if UNSET.search(each.name)]:
        parent = name.parent
        if isinstance(parent, exp.Table | exp.Dot) or name.arg_key in ("table", "db", "catalog"):
            continue
        if isinstance(parent, exp.TableAlias) and name.arg_key == "this":
            may_be_clause |= UNSET.fullmatch(name.name) is not None
        elif isinstance(parent, exp.Column) and not parent.table and _is_value(parent):
            parent.replace(exp.Null())
        else:
            name.replace(exp.to_identifier(UNKNOWN, quoted=True))
    return may_be_clause


def _is_value(column: exp.Column) -> bool:
    return column.name == unset() or (
        UNSET.fullmatch(column.name) is not None and not isinstance(column.parent, _WHOLE_OPERANDS)
    )


def _function(node: object) -> exp.Anonymous | None:
    node = node.expression if isinstance(node, exp.Dot) else node
    return node if isinstance(node, exp.Anonymous) else None
