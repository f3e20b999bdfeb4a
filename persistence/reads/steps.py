"""Finds a job's latest step, and reads steps in full."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, ScalarSelect, select

from domain.history.steps import Step
from domain.instants import FOREVER, Instant
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.reads.records import step_of
from persistence.tables import jobs, steps

other_steps = steps.alias()


def latest_step(column: Column[Any], job_id: ColumnElement[int], *where: ColumnElement[bool]) -> ScalarSelect[Any]:
    """A column of the job's latest step that meets the conditions, which are given on `other_steps`."""
    own = select(other_steps.c[column.name]).where(other_steps.c.job_id == job_id, *where)
    latest = own.order_by(other_steps.c.at.desc(), other_steps.c.tiebreak.desc()).limit(1)
    return latest.correlate_except(other_steps).scalar_subquery()


async def latest_steps(db: Transaction, job_ids: Collection[int], before: Instant = FOREVER) -> dict[int, Step]:
    last = latest_step(steps.c.key, jobs.c.id, other_steps.c.at < before)
    query = select(steps).join_from(jobs, steps, (steps.c.job_id == jobs.c.id) & (steps.c.key == last))
    return dict(await whole_steps(db, await db.rows(query.where(db.among(jobs.c.id, job_ids)))))


async def whole_steps(db: Transaction, rows: Sequence[Row]) -> list[tuple[int, Step]]:
    """Each step with its job's id. The first of a long go gets all its runs."""
    later = defaultdict(list)
    if long := [(number, row.job_id, row.key) for number, row in enumerate(rows) if row.long_pool]:
        for row in await db.look_up(_later_in_goes, goes=long):
            later[row.number].append(step_of(row))
    return [
        (row.job_id, step_of(row).with_runs_of(later[number]) if row.long_pool else step_of(row))
        for number, row in enumerate(rows)
    ]


def is_later_in_go(key: ColumnElement[str], first_key: ColumnElement[str]) -> ColumnElement[bool]:
    return (key > first_key) & (key < first_key + "/")


def _later_in_goes(sql: Dialect) -> AnySelect:
    go = sql.inline_table(Parameter("goes"), number=int, job_id=int, key=str)
    is_own = (steps.c.job_id == go.c.job_id) & is_later_in_go(steps.c.key, go.c.key)
    return select(go.c.number, steps).join_from(go, steps, is_own).order_by(steps.c.at, steps.c.tiebreak)
