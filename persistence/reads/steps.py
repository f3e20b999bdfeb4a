"""Finds a job's latest step."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, ColumnElement, ScalarSelect, select

from domain.history.steps import Step
from domain.instants import FOREVER, Instant
from persistence.database import Transaction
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
    return {row.job_id: step_of(row) for row in await db.rows(query.where(db.among(jobs.c.id, job_ids)))}
