"""Which of an event's datasets its SQL accounts for. An input that it does not may feed any target."""

from collections.abc import Collection, Sequence

from sqlglot import exp

from domain.sql import dbt
from domain.sql.analysis import Write
from domain.sql.marks import Unread
from domain.sql.naming import Dataset, EventCatalog


def read_in_vain(statements: Sequence[exp.Expr], writes: list[Write[Dataset]], catalog: EventCatalog) -> set[Dataset]:
    """What a query reads and no link accounts for: an unused CTE, a check, or a value kept in a variable."""
    used = {dataset for write in writes for dataset in (write.target, *write.sources)}
    tables = (table for statement in statements for table in statement.find_all(exp.Table) if table.parent_select)
    read = {dataset for table in tables for dataset in catalog.candidates(table)}
    return {each for each in read if catalog.respelled.get(each, each) not in used}


def no_tables(
    statements: Sequence[exp.Expr],
    unread: Collection[Dataset],
    may_be_logical: Collection[Dataset],
    catalog: EventCatalog,
) -> set[Dataset]:
    """The unread inputs of which the SQL shows that they do not exist under that name."""
    if not unread:
        return set()
    ctes = {cte.alias.lower() for statement in statements for cte in statement.find_all(exp.CTE)}
    inlined = {each for each in unread if dbt.EPHEMERAL_PREFIX + each[1].lower().rpartition(".")[2] in ctes}
    if not (logical := set(unread).intersection(may_be_logical) - inlined):
        return inlined
    tables = (table for statement in statements for table in statement.find_all(exp.Table))
    own = (table for table in tables if table.db and not dbt.is_in_ephemeral_model(table))
    unlisted = {catalog.table(table) for table in own if not catalog.candidates(table)}
    return inlined.union(dbt.renamed_sources(logical, unlisted))


def named_datasets(statements: Sequence[exp.Expr], catalog: EventCatalog) -> set[Dataset]:
    tables = (table for each in statements if not isinstance(each, Unread) for table in each.find_all(exp.Table))
    return {dataset for table in tables for dataset in catalog.candidates(table)}
