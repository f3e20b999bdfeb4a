"""Restates INSERT, UPDATE, DELETE and MERGE as plain queries, each with the columns that it fills."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from sqlglot import exp

from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import UNSET
from domain.sql.rewriting import select_of, values_as_select

# Keys in a table's `meta`.
WRITTEN = "written"
OWN_ROWS = "own_rows"  # It is read only because it is the target.
PROPOSED_ROWS = "proposed_rows"  # It stands for the rows that an upsert would insert.


class Match(Enum):
    """How the query's columns find the target's."""

    POSITION = auto()
    NAME = auto()
    NONE = auto()


@dataclass
class DmlChange:
    target: exp.Table
    query: exp.Expr
    match: Match = Match.POSITION
    # The statement's column list. Without one, positions are those of the target's schema.
    columns: Sequence[exp.Expr] = ()
    # The columns of a PARTITION clause, and whether the query fills each.
    partitions: Sequence[tuple[exp.Expr, bool]] = ()
    # Those of `columns` that keep nothing of their old values, in any row.
    overwritten: Sequence[exp.Expr] = ()


def changes_of(statement: exp.Expr) -> Iterator[DmlChange]:
    if isinstance(statement, exp.MultitableInserts):
        changes = _multitable_insert(statement)
    elif isinstance(statement, exp.Insert):
        changes = _insert(statement)
    elif isinstance(statement, exp.Merge):
        changes = _merge(statement)
    else:
        changes = _update_or_delete(statement)
    for change in changes:
        change.query = with_ctes(change.query, statement.args.get("with_"))
        yield change


def through_cte(change: DmlChange) -> DmlChange:
    """T-SQL may change a CTE, which changes the table that the CTE selects from."""
    with_ = change.query.args.get("with_")
    ctes = {cte.alias.lower(): cte for cte in with_.expressions} if with_ else {}
    while not change.target.db and (cte := ctes.pop(change.target.name.lower(), None)):
        selected = {each.alias_or_name.lower(): each.unalias() for each in cte.this.selects}
        columns = [selected.get(name.name.lower()) or exp.Column(this=name) for name in change.columns]
        owners = {column.text("table").lower() for column in columns} - {""}
        sources = [cte.this.args.get("from_"), *cte.this.args.get("joins", ())]
        tables = [each.this for each in sources if each and (not owners or each.this.alias_or_name.lower() in owners)]
        is_plain = all(isinstance(each, exp.Column) for each in columns) and not cte.alias_column_names
        if len(tables) != 1 or not isinstance(tables[0], exp.Table) or not is_plain:
            raise NotUnderstoodError("it changes a table through a CTE, and does not say which")
        tables[0].meta[OWN_ROWS] = True
        change = replace(change, target=target_of(tables[0].copy())[0], columns=[each.this for each in columns])
        # The CTE may have only some of the rows.
        change.overwritten = ()
    return change


def returned_rows(statement: exp.Expr) -> exp.Select:
    """What a statement's RETURNING gives to the query around it."""
    if isinstance(statement, exp.Update | exp.Delete):
        _, rows = _affected_rows(statement)
        for table in rows.find_all(exp.Table):
            table.meta.pop(OWN_ROWS, None)
    else:
        rows = select_of([], target_of(statement.this)[0].copy())
    returning = statement.args.get("returning")
    rows.set("expressions", [each.copy() for each in returning.expressions] if returning else [exp.Null()])
    return rows


def target_of(node: exp.Expr) -> tuple[exp.Table, list[exp.Expr]]:
    """A table, and the names in its column list."""
    table, listed = (node.this, node.expressions) if isinstance(node, exp.Schema) else (node, [])
    if not isinstance(table, exp.Table):
        raise NotUnderstoodError("a statement writes to something that is not a table")
    table.meta[WRITTEN] = True
    if not listed and (alias := table.args.get("alias")):
        listed = alias.columns
    names = (each.this if isinstance(each, exp.ColumnDef | exp.Column) else each for each in listed)
    return table, [name for name in names if isinstance(name, exp.Identifier)]


def as_query(node: exp.Expr) -> exp.Expr:
    """Takes it out of its statement, and leaves a NULL."""
    while isinstance(node, exp.Subquery | exp.Paren) and not any(node.args.get(key) for key in ("with_", "order")):
        node = node.this
    if isinstance(node, exp.Values):
        return values_as_select(node)
    if isinstance(node, exp.Table):
        return select_of([exp.Star()], node.copy())
    if not isinstance(node, exp.Query):
        raise NotUnderstoodError("a table is filled from something that is not a query")
    node.replace(exp.Null())
    return node


def with_ctes(query: exp.Expr, ctes: exp.Expr | None) -> exp.Expr:
    if ctes:
        query = select_of([exp.Star()], exp.Subquery(this=query)) if query.args.get("with_") else query
        query.set("with_", ctes.copy())
    return query


def _insert(insert: exp.Expr) -> Iterator[DmlChange]:
    target, columns = target_of(insert.this)
    rows = insert.expression or insert.args.get("source")
    conflict = insert.args.get("conflict")
    query = as_query(rows.copy() if conflict else rows) if rows else select_of([exp.Null()])
    clause = insert.args.get("partition") or target.args.get("partition")
    partitions = [
        (next(each.find_all(exp.Identifier)), not isinstance(each, exp.EQ))
        for each in (clause.expressions if clause else ())
    ]
    yield DmlChange(target, query, Match.NAME if insert.args.get("by_name") else Match.POSITION, columns, partitions)
    if rows and conflict and conflict.expressions:
        yield from _upsert(target, conflict.copy(), rows)


def _upsert(target: exp.Table, conflict: exp.Expr, rows: exp.Expr) -> Iterator[DmlChange]:
    proposed_name = rows.alias or "excluded"
    for node in list(conflict.find_all(exp.Anonymous, exp.Column)):
        if isinstance(node, exp.Column) and not node.table:
            node.set("table", exp.to_identifier(target.alias_or_name))
        elif isinstance(node, exp.Anonymous) and node.name.upper() == "VALUES":
            node.replace(exp.column(node.expressions[0].name, proposed_name))
    proposed = exp.table_("\0proposed", alias=proposed_name)
    proposed.meta[PROPOSED_ROWS] = True
    both = select_of([], _own(target), joins=[exp.Join(this=proposed)], where=conflict.args.get("where"))
    in_reach = (proposed_name.lower(), target.alias_or_name.lower())
    for assignment in conflict.expressions:
        # MySQL also lets an assignment use the tables of the SELECT.
        uses_select = any(column.table.lower() not in in_reach for column in assignment.find_all(exp.Column))
        source = rows if uses_select and isinstance(rows, exp.Select) and not rows.args.get("group") else both
        yield _assign(target, [assignment], source.copy())


def _multitable_insert(statement: exp.MultitableInserts) -> Iterator[DmlChange]:
    source = statement.args["source"]
    earlier: list[exp.Expr] = []
    for branch in statement.expressions:
        insert = (branch.this if isinstance(branch, exp.ConditionalInsert) else branch).copy()
        if isinstance(insert.expression, exp.Select):
            insert.expression.set("from_", exp.From(this=source.copy()))
            _hoist_joins(insert.expression)
        else:
            # An INTO without a condition falls under the WHEN before it.
            earlier += [branch.expression] if branch.expression else []
            is_exclusive = branch.args.get("else_") or statement.text("kind").upper() == "FIRST"
            conditions = [condition.copy() for condition in (earlier if is_exclusive else earlier[-1:])]
            values = insert.expression.expressions[0].expressions if insert.expression else [exp.Star()]
            where = exp.Where(this=exp.Tuple(expressions=conditions))
            insert.set("expression", select_of(values, exp.Subquery(this=as_query(source.copy())), where=where))
        yield from _insert(insert)


def _merge(merge: exp.Merge) -> Iterator[DmlChange]:
    target, _ = target_of(merge.this)
    source = merge.args["using"].copy()
    if not source.alias_or_name:
        source.set("alias", exp.TableAlias(this=exp.to_identifier("\0merged")))
    on, using = merge.args.get("on"), merge.args.get("using_cond")
    join = exp.Join(this=source.copy(), on=on.copy() if on else None, using=[key.copy() for key in using or ()])
    both = select_of([exp.Null()], _own(target), joins=[join])
    yield DmlChange(target, both.copy(), Match.NONE)
    for when in merge.args["whens"].expressions:
        action = when.args["then"]
        only_side = _own(target) if when.args.get("source") else source.copy()
        rows = both.copy() if when.args.get("matched") else select_of([exp.Null()], only_side)
        for condition in filter(None, (when.args.get("condition"), action.args.get("where"))):
            rows.where((condition.this if isinstance(condition, exp.Where) else condition).copy(), copy=False)
        yield _merge_action(target, action, rows, source.alias_or_name)


def _merge_action(target: exp.Table, action: exp.Expr, rows: exp.Select, source: str) -> DmlChange:
    if not isinstance(action, exp.Insert | exp.Update):
        return DmlChange(target, rows, Match.NONE)
    if isinstance(action, exp.Update) and action.expressions and not action.expressions[0].is_star:
        return _assign(target, action.expressions, rows)
    listed = action.this.expressions if isinstance(action.this, exp.Tuple) else []
    columns = [each.this if isinstance(each, exp.Column) else each for each in listed]
    if isinstance(action.expression, exp.Tuple):
        rows.set("expressions", [value.copy() for value in action.expression.expressions])
        return DmlChange(target, rows, columns=columns)
    rows.set("expressions", [exp.Column(this=exp.Star(), table=exp.to_identifier(source))])
    is_row = isinstance(action.this, exp.Var) or isinstance(action.expression, exp.Var)
    return DmlChange(target, rows, Match.POSITION if is_row else Match.NAME, columns)


def _own(target: exp.Table) -> exp.Table:
    table = target.copy()
    table.set("partition", None)
    if alias := table.args.get("alias"):
        alias.set("columns", None)
    table.meta[OWN_ROWS] = True
    return table


def _hoist_joins(select: exp.Select) -> None:
    """Outside a SELECT, the parser hangs joins and lateral views on the table before them."""
    joins: list[exp.Expr] = []
    for clause in (select.args["from_"], *select.args.get("joins", ())):
        joins += [clause] if isinstance(clause, exp.Join) else []
        joins += clause.this.args.pop("joins", None) or ()
        for lateral in clause.this.args.pop("laterals", None) or ():
            select.append("laterals", lateral)
    select.set("joins", joins)


def _update_or_delete(statement: exp.Expr) -> Iterator[DmlChange]:
    """MySQL's UPDATE may write several of its tables."""
    by_owner: dict[str, list[exp.Expr]] = {}
    for each in statement.expressions:
        if not isinstance(each, exp.EQ):
            raise NotUnderstoodError("an UPDATE does not say which columns it sets")
        by_owner.setdefault(each.this.text("table").lower(), []).append(each)
    tables = {table.alias_or_name.lower() for table in statement.find_all(exp.Table)}
    for assignments in by_owner.values() if len(by_owner.keys() & tables) > 1 else [statement.expressions]:
        part = statement.copy() if assignments is not statement.expressions else statement
        part.set("expressions", [each.copy() for each in assignments])
        target, rows = _affected_rows(part)
        change = _assign(target, part.expressions, rows)
        if takes_all_rows(part):
            assigned = (each for one in part.expressions for each in _assigned(one))
            # `SET address.city` and `SET tags[1]` leave the rest of the column.
            change.overwritten = [
                each.this
                for each in assigned
                if isinstance(each, exp.Column) and each.this is _assigned_column(each, target)
            ]
        yield change


def named_table(statement: exp.Expr) -> exp.Expr:
    """What follows UPDATE or DELETE FROM. In T-SQL a DELETE needs no FROM."""
    named: exp.Expr = statement.this or statement.args["tables"][0]
    return named


def takes_all_rows(statement: exp.Expr) -> bool:
    """Of an UPDATE or DELETE. A join may leave rows out."""
    has, named = statement.args.get, named_table(statement)
    if (has("where") and statement.args["where"].this != exp.true()) or has("limit") or has("using"):
        return False
    table = from_.this if (from_ := has("from_")) else named
    is_alone = table is named or _same_table(named, [table]) is not None
    # What a template or a variable adds after the table reads as its alias.
    is_open = UNSET.search(table.alias)
    return is_alone and not is_open and not table.args.get("joins") and not statement.find(exp.Partition)


def _affected_rows(statement: exp.Expr) -> tuple[exp.Table, exp.Select]:
    """The target of an UPDATE or DELETE, and a query of its rows that has no select list yet."""
    from_ = statement.args.get("from_")
    others = [from_.this] if from_ else statement.args.get("using") or []
    listed: list[exp.Expr] = statement.args.get("tables") or []
    first, *sources = (source.copy() for source in (named_table(statement), *others))
    named = listed[0] if listed else first
    rows = select_of([], first, joins=[exp.Join(this=source) for source in sources])
    _hoist_joins(rows)
    tables = [first, *(join.this for join in rows.args["joins"])]
    if twin := _same_table(first, tables[1:]):
        # T-SQL names the target again in FROM, or only there with an alias.
        rows.set("from_", exp.From(this=rows.args["joins"][0].this))
        rows.set("joins", rows.args["joins"][1:])
        tables = tables[1:]
    owners = {each.this.table.lower() for each in statement.expressions if isinstance(each.this, exp.Column)} - {""}
    assigned = [table for table in tables if table.alias_or_name.lower() in owners]
    target = next(iter(assigned), None) or twin or _same_table(named, tables) or first
    target, _ = target_of(target)
    target.meta[OWN_ROWS] = True
    if where := statement.args.get("where"):
        rows.set("where", where.copy())
    return target.copy(), rows


def _same_table(named: exp.Expr, tables: Sequence[exp.Expr]) -> exp.Expr | None:
    if named.alias:
        return None
    name, schema = named.name.lower(), named.text("db").lower()
    by_alias = [table for table in tables if not schema and table.alias.lower() == name]
    by_name = [table for table in tables if (table.name.lower(), table.text("db").lower()) == (name, schema)]
    # T-SQL's #orders and @orders are not the table orders.
    by_name = [table for table in by_name if sign_of(table) == sign_of(named)]
    return next(iter(by_alias + by_name), None)


def sign_of(table: exp.Expr) -> str:
    """T-SQL's mark of a temporary table or a table variable."""
    name = table.this
    if isinstance(name, exp.Parameter):
        return "@"
    return "#" if isinstance(name, exp.Expr) and (name.args.get("temporary") or name.args.get("global_")) else ""


def _assign(target: exp.Table, assignments: Sequence[exp.Expr], rows: exp.Select) -> DmlChange:
    columns: list[exp.Expr] = []
    values: list[exp.Expr] = []
    for assignment in assignments:
        assigned = _assigned(assignment)
        columns += [_assigned_column(each, target) for each in assigned]
        values += _values(assignment.expression, len(assigned))
    rows.set("expressions", [exp.Paren(this=value) for value in values] or [exp.Null()])
    return DmlChange(target, rows, Match.POSITION if columns else Match.NONE, columns)


def _assigned(assignment: exp.Expr) -> list[exp.Expr]:
    left: exp.Expr = assignment.this
    return left.expressions if isinstance(left, exp.Tuple) else [left]


def _assigned_column(node: exp.Expr, target: exp.Table) -> exp.Expr:
    """Of `t.address.city`, `address`."""
    column = node.find(exp.Column)
    if not column:
        raise NotUnderstoodError("an UPDATE assigns to something that is not a column")
    names = [part.name.lower() for part in column.parts[:-1]]
    qualifiers = [index for index, name in enumerate(names) if name in (target.alias.lower(), target.name.lower())]
    return column.parts[qualifiers[0] + 1 if qualifiers else 0]


def _values(value: exp.Expr, count: int) -> list[exp.Expr]:
    """`SET (a, b) = …` takes a list of values, or a query with a column for each."""
    if count == 1:
        return [value.copy()]
    if not isinstance(value, exp.Subquery):
        return [each.copy() for each in value.expressions]
    names = [f"\0value{position}" for position in range(count)]
    alias = exp.TableAlias(this=exp.to_identifier("\0values"), columns=[exp.to_identifier(name) for name in names])
    row = exp.Subquery(this=value.this.copy(), alias=alias)
    return [exp.Subquery(this=select_of([exp.column(name)], row.copy())) for name in names]
