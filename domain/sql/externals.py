"""An external table is filled from its files, unless the script fills it. Then it is the files that are filled."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from domain.sql import statements as kinds
from domain.sql.marks import LOCATIONS
from domain.sql.phrases import Phrase
from domain.sql.rewriting import select_of
from domain.sql.transfers import option, within_data_source

_OPTIONS = ("LOCATION", "EXTERNAL_LOCATION", "PATH", "FILENAME", "URIS", "S3", "HDFS")
# These keep a table of their own at the location, which is no source of it.
_TABLE_FORMATS = {"delta", "iceberg", "hudi", "paimon"}


def locations_of(create: Phrase) -> list[str]:
    # A query has no options, also if it is in parentheses.
    head = create[: create.words.index("SELECT")] if "SELECT" in create.words else create
    head = head[: head.before("FROM")]
    is_lasting = {"TEMP", "TEMPORARY"}.isdisjoint(head.words[:5])
    stated = (head.tokens[at + 1].text for at in head.positions("USING", "=") if at + 1 < len(head))
    if is_lasting and ("ICEBERG" in head.words or not _TABLE_FORMATS.isdisjoint(map(str.lower, stated))):
        return []
    return within_data_source(head, option(head, *_OPTIONS))


def with_locations(
    statements: Sequence[exp.Expr], stands_for_files: Callable[[exp.Table, list[exp.Table]], bool] = lambda *_: False
) -> list[exp.Expr]:
    """Adds the statements that link each external table to its files, unless the table is to stand for them."""
    kept = list(statements)
    for create in (each for each in statements if each.meta_get(LOCATIONS)):
        table, places = kinds.created_table(create), create.meta[LOCATIONS]
        assert table is not None
        later = kept[next(at for at, each in enumerate(kept) if each is create) :]
        if stands_for_files(table, places):
            # Dropping it leaves its files, so it must not be taken for a staging table.
            drops = {id(each) for each in later if _has(kinds.dropped_tables(each), table)}
            kept = [each for each in kept if id(each) not in drops]
            continue
        fillings = [each for each in later if isinstance(each, exp.Insert) and _has([each.this.find(exp.Table)], table)]
        if fillings or create.expression:
            last, moves = [create, *fillings][-1], [_insert(places[0], table, [])]
        else:
            names = [each.this for each in create.this.expressions if isinstance(each, exp.ColumnDef)]
            last, moves = create, [_insert(table, each, names) for each in places]
        for move in moves:
            move.meta.update(create.meta | {LOCATIONS: None})
        position = next(at for at, each in enumerate(kept) if each is last) + 1
        kept[position:position] = moves
    return kept


def _has(tables: Sequence[exp.Table | None], table: exp.Table) -> bool:
    return any(each and kinds.is_same_table(kinds.name_of(each), kinds.name_of(table)) for each in tables)


def _insert(target: exp.Table, source: exp.Table, names: Sequence[exp.Expr]) -> exp.Insert:
    columns: list[exp.Expr] = [exp.Column(this=name.copy()) for name in names] or [exp.Star()]
    return exp.Insert(this=target.copy(), expression=select_of(columns, source.copy()), by_name=True)
