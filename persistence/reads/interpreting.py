from collections.abc import Collection

from domain.history.reports import Report, names_in
from domain.identity.columns import spelling_of
from domain.lineage.interpreter import Interpreter
from domain.lineage.resolving import ResolvedName, ResolvedNames
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.reads.analyses import RunReports, analyses_by_run, names_with_schemas


async def interpreter_of(db: Transaction, runs: Collection[RunReports]) -> Interpreter:
    """With all that it takes to say what these runs did to which assets."""
    reports = await load_blobs(db, {key for run in runs for key in run}, Report)
    analyses, _ = await analyses_by_run(db, runs, reports)
    named = names_in(reports.values()).union(*(analysis.names() for analysis in analyses.values()))
    resolved = {
        row.key: ResolvedName(row.asset_id, row.normal_key, row.namespace_key, spelling_of(row.schema_columns))
        for row in await db.look_up(names_with_schemas, keys=named)
    }
    return Interpreter(reports, analyses, ResolvedNames(resolved))
