"""Prepares a Flink query for the analysis, which knows neither Flink's catalogs nor its computed columns."""

from collections.abc import Sequence

from sqlglot import exp

from domain.flink.definitions import Definitions, Table
from domain.flink.statements import Column


def table_references(statement: exp.Expr) -> list[exp.Table]:
    return [table for table in statement.find_all(exp.Table) if not _is_cte(table)]


def _is_cte(table: exp.Table) -> bool:
    node: exp.Expr = table
    while node.parent and not table.db:
        parent = node.parent
        if isinstance(parent, exp.With):
            in_sight = parent.expressions[: None if parent.recursive else node.index]
        else:
            in_sight = [] if isinstance(node, exp.With) else (parent.args.get("with_") or exp.With()).expressions
        if any(cte.alias == table.name for cte in in_sight):
            return True
        node = parent
    return False


def shorten_columns(statement: exp.Expr, references: Sequence[exp.Table]) -> None:
    """`db.orders.id` becomes `orders.id`, since the table is about to lose its database."""
    qualified = {(table.db, table.name) for table in references if table.db and not table.alias}
    for column in statement.find_all(exp.Column):
        if (column.db, column.table) in qualified:
            column.set("db", None)
            column.set("catalog", None)


def expand_rows(references: Sequence[exp.Table], defined: Definitions) -> None:
    """`payload.*` becomes the fields of that ROW column."""
    for reference in references:
        table, select = defined.find(reference), reference.parent_select
        if not isinstance(table, Table) or not select:
            continue
        rows = {column.name: column.fields for column in table.columns if column.name != reference.alias_or_name}
        for star in [each for each in select.expressions if isinstance(each, exp.Column) and each.is_star]:
            if star.db in ("", reference.alias_or_name) and rows.get(star.table):
                row = exp.column(star.table, reference.alias_or_name)
                star.replace(
                    [exp.Dot(this=row.copy(), expression=exp.to_identifier(each)) for each in rows[star.table]]
                )


def rename(reference: exp.Table, handle: str) -> None:
    """The query goes on calling the table by its own name."""
    reference.set("alias", reference.args.get("alias") or exp.TableAlias(this=reference.this.copy()))
    reference.set("this", exp.to_identifier(handle))
    for part in ("db", "catalog", "version"):
        reference.set(part, None)


def add_computed_columns(reference: exp.Table, table: Table) -> None:
    """Puts the projection that Flink makes after the source in the source's place."""
    computed = [column for column in table.columns if column.expression]
    if not computed:
        return
    projections = [_projection(column) for column in (table.columns if table.has_all_columns else computed)]
    rest = [] if table.has_all_columns else [exp.Star()]
    select = exp.Select(expressions=[*rest, *projections], from_=exp.From(this=exp.table_(reference.this)))
    reference.replace(exp.Subquery(this=select, alias=reference.args["alias"], joins=reference.args.get("joins")))


def _projection(column: Column) -> exp.Expr:
    return exp.alias_(column.expression, column.name) if column.expression else exp.column(column.name)


def name_expressions(query: exp.Expr) -> None:
    """As Flink names the columns that the author did not."""
    for select in query.find_all(exp.Select):
        for position, projection in enumerate(select.expressions):
            if not isinstance(projection, exp.Alias | exp.Column | exp.Dot | exp.Star):
                alias = projection.replace(exp.Alias(alias=exp.to_identifier(f"EXPR${position}")))
                alias.set("this", projection)


def mark_user_aggregates(statement: exp.Expr) -> None:
    """Only an aggregate can take a column that is not grouped, or stand before OVER."""
    for call in list(statement.find_all(exp.Anonymous)):
        if (isinstance(call.parent, exp.Window) and call.arg_key == "this") or _takes_ungrouped_column(call):
            call.replace(exp.AnonymousAggFunc(this=call.name, expressions=call.expressions))


def _takes_ungrouped_column(call: exp.Anonymous) -> bool:
    select = call.parent_select
    if not select or not select.args.get("group") or call.find(exp.AggFunc, exp.Query):
        return False
    is_selected = call.find_ancestor(exp.AggFunc, exp.Where, exp.Join, exp.From, exp.Group, exp.Select) is select
    grouped = {part.name for part in select.args["group"].find_all(exp.Identifier)}
    return is_selected and any(column.name not in grouped for column in call.find_all(exp.Column))
