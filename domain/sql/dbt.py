"""What is particular to the SQL that dbt writes."""

from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

from sqlglot import Dialect, exp

from domain.naming.parts import DBT_SCRATCH
from domain.sql import statements as kinds
from domain.sql.errors import NotUnderstoodError
from domain.sql.naming import Dataset
from domain.sql.spelling import spell
from domain.sql.trees import find_all

EPHEMERAL_PREFIX = "__dbt__cte__"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def without_scratch_tables(statements: Sequence[exp.Expr], *, is_model: bool) -> list[exp.Expr]:
    """dbt builds a model as `x__dbt_tmp`, and then swaps that in or merges it, perhaps in SQL that is not here.

    With `is_model` only the model's own select counts, so that both of dbt-ol's modes give the same lineage.
    """
    kept = [each for each in statements if not (kinds.moves_no_data(each) and _scratch_tables(each))]
    built = [table for each in kept if (table := kinds.created_table(each)) and is_scratch(table)]
    read = [table for each in kept for table in _scratch_tables(each) if _is_read(table)]
    if read and not built:
        raise NotUnderstoodError(f"it reads {read[0].name[:200]}, which dbt filled in other SQL")
    # A model with a contract is created empty, and filled by an INSERT.
    fillings = [
        each
        for each in kept
        if isinstance(each, exp.Create | exp.Insert) and each.expression and _scratch_tables(each.this)
    ]
    if is_model and fillings:
        models = {id(each): _as_model(each) for each in fillings}
        return [models.get(id(each), each) for each in kept if id(each) in models or not _scratch_tables(each)]
    if read:
        return [*kept, *(exp.Drop(kind="TABLE", tables=[table.copy()]) for table in built)]
    return [*kept, *(exp.Alter(this=table.copy(), actions=[exp.AlterRename(this=_model_of(table))]) for table in built)]


def _as_model(filling: exp.Expr) -> exp.Create:
    """IF NOT EXISTS leaves it to the materialization whether the table is replaced."""
    (table,) = _scratch_tables(filling.this)
    return exp.Create(this=_model_of(table), kind="TABLE", expression=filling.expression, exists=True)


def renamed_sources(unread: Collection[Dataset], unlisted: Collection[Dataset]) -> Iterator[Dataset]:
    """The inputs that are a source's logical name. The SQL reads its `identifier` instead, in the same schema."""

    def likeness(pair: tuple[Dataset, Dataset]) -> float:
        return SequenceMatcher(None, pair[0][1].lower()[-100:], pair[1][1].lower()[-100:]).ratio()

    taken: set[Dataset] = set()
    neighbours = (pair for pair in product(sorted(unread), sorted(unlisted)) if _schema(pair[0]) == _schema(pair[1]))
    for pair in sorted(neighbours, key=likeness, reverse=True):
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair[0]


def is_in_ephemeral_model(table: exp.Table) -> bool:
    cte = table.find_ancestor(exp.CTE)
    while cte and not cte.alias.lower().startswith(EPHEMERAL_PREFIX):
        cte = cte.find_ancestor(exp.CTE)
    return cte is not None


def with_snapshot_columns(selected: list[str], known: Sequence[str] | None, dialect: Dialect) -> list[str]:
    """A snapshot never loses a column, and its settings may rename dbt's own. So a known schema says which it has."""
    own = known or [*selected, *(spell(exp.to_identifier(name), dialect) for name in _SNAPSHOT_COLUMNS)]
    return list({name.lower(): name for name in [*own, *selected]}.values())


def _schema(dataset: Dataset) -> Dataset:
    return dataset[0], dataset[1].lower().rpartition(".")[0]


def is_scratch(table: exp.Table) -> bool:
    return DBT_SCRATCH.search(table.name) is not None


def _is_read(table: exp.Table) -> bool:
    return table.parent_select is not None or table.arg_key == "using"


def _scratch_tables(statement: exp.Expr) -> list[exp.Table]:
    return list(filter(is_scratch, find_all(statement, exp.Table)))


def _model_of(table: exp.Table) -> exp.Table:
    model = table.copy()
    model.this.set("this", DBT_SCRATCH.sub("", table.name))
    return model
