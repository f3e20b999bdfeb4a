"""Finds a job's latest step from within a query."""

from typing import Any

from sqlalchemy import Column, ColumnElement, ScalarSelect, select

from persistence.tables import steps

other_steps = steps.alias()


def latest_step(column: Column[Any], job_id: ColumnElement[int], *where: ColumnElement[bool]) -> ScalarSelect[Any]:
    """A column of the job's latest step that meets the conditions, which are given on `other_steps`."""
    own = select(other_steps.c[column.name]).where(other_steps.c.job_id == job_id, *where)
    latest = own.order_by(other_steps.c.at.desc(), other_steps.c.tiebreak.desc()).limit(1)
    return latest.correlate_except(other_steps).scalar_subquery()
