"""The definitions of routines, and which analyses of SQL have asked for them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from domain.events.event import Event
from domain.history.analyses import Analysis
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.tables import analysed_calls, routines


async def save_routines(db: Transaction, events: Sequence[Event]) -> set[Key]:
    """Returns the analyses that may be outdated. A definition that repeats the latest one outdates none."""
    news = {
        (*event.report.routine, event.at, sql)
        for event in events
        if event.step and event.report.routine and (sql := event.report.sql)
    }
    if not news:
        return set()
    latest = {
        (row.label_key, row.name_key): row for row in await db.look_up(_latest, wanted={each[:2] for each in news})
    }
    await db.insert_new(
        routines, [dict(zip(("label_key", "name_key", "at", "sql_key"), each, strict=True)) for each in news]
    )
    changed = {
        label for label, name, at, sql in news if latest[label, name].sql_key != sql or latest[label, name].at > at
    }
    return {
        row.analysis_key for row in await db.where(analysed_calls.c.label_key, changed, analysed_calls.c.analysis_key)
    }


async def save_calls(db: Transaction, analyses: Mapping[Key, Analysis]) -> None:
    """Rows are only added. One that no longer holds costs an analysis that changes nothing."""
    calls = {(label, key) for key, analysis in analyses.items() for era in analysis.eras for label in era.called}
    await db.insert_new(analysed_calls, [{"label_key": label, "analysis_key": key} for label, key in calls])


def _latest(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("wanted"), label_key=str, name_key=str)
    own = (routines.c.label_key == wanted.c.label_key, routines.c.name_key == wanted.c.name_key)
    order = (routines.c.at.desc(), routines.c.sql_key.desc())
    last = (select(each).where(*own).order_by(*order).limit(1).label(each.name) for each in routines.c["at", "sql_key"])
    return select(wanted.c.label_key, wanted.c.name_key, *last)
