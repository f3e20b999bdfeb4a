"""What kind of statement something is, and what becomes of the tables that a script creates."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from domain.sql.changes import WRITTEN
from domain.sql.variables import is_assignment

Name = tuple[str, ...]

_WITHOUT_DATA = frozenset(
    """
    alter altersession analyze attach cache comment commit declare describe detach drop endstatement grant kill pragma
    refresh revoke rollback semicolon set show transaction truncatetable uncache use copy loaddata put get
    """.split()  # noqa: SIM905
)
_COMMAND_WITHOUT_DATA = re.compile(
    r"""(?isx)
    (?: abort | add | analy[sz]e | checkpoint | close | cluster | comment | commit | compute | deallocate | desc
      | describe | discard | drop | end | explain | flush | go | grant | invalidate | listen | lock | msck | notify
      | optimize | print | raiserror | refresh | reindex | release | reset | revoke | rollback | savepoint | show
      | start | truncate | uncache | unlock | unset | use | vacuum | copy | load | unload | assert
      | update \s+ statistics | alter \s+ default | create \s+ policy )\b
    | (?: alter | begin | create | declare | set )\b
      (?! .* \b (?: select | insert | merge | call | execute | clone | append | exchange | switch
                  | (?: temp | temporary | volatile ) \s+ table )\b )
    """
)


def moves_no_data(statement: exp.Expr) -> bool:
    """Between tables, that is. Files that COPY and LOAD DATA read are the producer's to report."""
    if isinstance(statement, exp.Command):
        return _COMMAND_WITHOUT_DATA.match(f"{statement.name} {statement.text('expression')}") is not None
    if isinstance(statement, exp.Create):
        return not creates_table(statement)
    return statement.key in _WITHOUT_DATA or is_assignment(statement)


def _has_rows(kind: str) -> bool:
    return kind.split(" ")[-1] in ("TABLE", "VIEW")


def creates_table(statement: exp.Expr) -> bool:
    return isinstance(statement, exp.Create) and _has_rows(statement.kind or "")


def created_table(statement: exp.Expr) -> exp.Table | None:
    if creates_table(statement):
        return statement.this.find(exp.Table)  # type: ignore[no-any-return]
    into = into_of(statement)
    return into.find(exp.Table) if into else None


def into_of(statement: exp.Expr) -> exp.Expr | None:
    while isinstance(statement, exp.SetOperation):
        statement = statement.this
    return statement.args.get("into") if isinstance(statement, exp.Select) else None


def exported_query(statement: exp.Expr) -> exp.Expr | None:
    """The query of a statement that gives its rows to the client or to files."""
    if isinstance(statement, exp.Query):
        return None if into_of(statement) or is_assignment(statement) else statement
    if isinstance(statement, exp.Insert) and isinstance(statement.this, exp.Directory):
        return statement.expression  # type: ignore[no-any-return]
    return statement.this if isinstance(statement, exp.Export) else None


def name_of(table: exp.Table) -> Name:
    """In lower case, with T-SQL's marks of a temporary table or a table variable."""
    is_marked = table.this and (table.this.args.get("temporary") or table.this.args.get("global_"))
    if is_marked or isinstance(table.this, exp.Parameter):
        return (f"{'#' if is_marked else '@'}{table.this.name.lower()}",)
    return tuple(part.name.lower() for part in table.parts)


def is_same_table(one: Name, other: Name) -> bool:
    """One of them may leave out the database. Without its schema, a name could be any table."""
    shared = max(2, min(len(one), len(other)))
    return one[-shared:] == other[-shared:]


def renamings(statement: exp.Expr) -> Iterator[tuple[exp.Table, exp.Table]]:
    """Old and new names. A swap is a renaming each way."""
    is_table = isinstance(statement, exp.Alter) and _has_rows(statement.kind or "TABLE")
    for action in statement.args.get("actions") or () if is_table else ():
        if isinstance(action, exp.AlterRename | exp.SwapTable):
            old, new = statement.this, action.this.copy()
            for qualifier in ("db", "catalog") if not new.db else ():
                new.set(qualifier, old.args[qualifier].copy() if old.args.get(qualifier) else None)
            new.meta[WRITTEN] = True
            yield old, new
            if isinstance(action, exp.SwapTable):
                old.meta[WRITTEN] = True
                yield new, old


def dropped_tables(statement: exp.Expr) -> list[exp.Table]:
    is_table = isinstance(statement, exp.Drop) and _has_rows(statement.kind or "")
    return list(statement.find_all(exp.Table)) if is_table else []


def staging_statements(statements: Sequence[exp.Expr]) -> set[int]:
    """The positions of those that create or rename a table which a later one drops or renames."""
    staging = set()
    # By the table's own name: each later drop or renaming, the nearest last, and whether it is a drop.
    endings: dict[Name, list[tuple[Name, bool]]] = {}
    for position, statement in reversed(list(enumerate(statements))):
        renamed = [new for _, new in renamings(statement)]
        if table := created_table(statement) or (renamed[0] if len(renamed) == 1 else None):
            name = name_of(table)
            drops = [is_drop for other, is_drop in endings.get(name[-1:], ()) if is_same_table(name, other)]
            # With IF NOT EXISTS, what is renamed may be an older table.
            if drops and (drops[-1] or renamed or not statement.args.get("exists")):
                staging.add(position)
        for table in (*dropped_tables(statement), *(old for old, _ in renamings(statement))):
            name = name_of(table)
            endings.setdefault(name[-1:], []).append((name, isinstance(statement, exp.Drop)))
    return staging
