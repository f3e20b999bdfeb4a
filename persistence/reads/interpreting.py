from collections.abc import Collection

from sqlalchemy import select

from domain.history.reports import Report, names_in
from domain.identity.columns import spelling_of
from domain.lineage.endpoints import Endpoint, Endpoints
from domain.lineage.interpreter import Interpreter
from persistence.blobs import load_blobs
from persistence.dialects.base import Dialect, Given
from persistence.reads.analyses import RunReports, answers_by_run
from persistence.tables import names, schemas
from persistence.transaction import AnySelect, Transaction


async def interpreter_of(db: Transaction, runs: Collection[RunReports]) -> Interpreter:
    """With all that it takes to say what these runs did to which assets."""
    reports = await load_blobs(db, {key for run in runs for key in run}, Report)
    answers = await answers_by_run(db, runs, reports)
    named = names_in(reports.values()).union(*(answer.names() for answer in answers.values()))
    endpoints = {
        key: Endpoint(asset_id, normal_key, namespace_key, spelling_of(columns))
        for key, asset_id, normal_key, namespace_key, columns in await db.look_up(_endpoints, keys=named)
    }
    return Interpreter(reports, answers, Endpoints(endpoints))


def _endpoints(sql: Dialect) -> AnySelect:
    query = select(*names.c["key", "asset_id", "normal_key", "namespace_key"], schemas.c.schema_columns)
    return query.where(schemas.c.id == names.c.asset_id, sql.among(names.c.key, Given("keys")))
