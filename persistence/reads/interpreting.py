from collections.abc import Collection

from sqlalchemy import select

from domain.history.reports import Report, names_in
from domain.identity.columns import spelling_of
from domain.lineage.interpreter import Interpreter
from domain.lineage.resolving import ResolvedName, ResolvedNames
from persistence.database.blobs import load_blobs
from persistence.database.transaction import AnySelect, Transaction
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.reads.analyses import RunReports, analyses_by_run
from persistence.tables import names, schemas


async def interpreter_of(db: Transaction, runs: Collection[RunReports]) -> Interpreter:
    """With all that it takes to say what these runs did to which assets."""
    reports = await load_blobs(db, {key for run in runs for key in run}, Report)
    answers = await analyses_by_run(db, runs, reports)
    named = names_in(reports.values()).union(*(answer.names() for answer in answers.values()))
    endpoints = {
        key: ResolvedName(asset_id, normal_key, namespace_key, spelling_of(columns))
        for key, asset_id, normal_key, namespace_key, columns in await db.look_up(_endpoints, keys=named)
    }
    return Interpreter(reports, answers, ResolvedNames(endpoints))


def _endpoints(sql: Dialect) -> AnySelect:
    query = select(*names.c["key", "asset_id", "normal_key", "namespace_key"], schemas.c.schema_columns)
    return query.where(schemas.c.id == names.c.asset_id, sql.among(names.c.key, Parameter("keys")))
