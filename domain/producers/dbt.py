"""dbt, through dbt-ol. `domain/sql/dbt.py` reads what is particular to its SQL."""

import re

from msgspec.structs import replace

from domain.history.reports import Report, SqlRole
from domain.json_values import text_at, value_at
from domain.openlineage import Assertion
from domain.producers.base import Described, Producer, RawFacets

_REBUILT = ("table", "view", "materialized_view", "dynamic_table", "seed")
# What `dbt build` puts into a job's name, and the other commands do not.
_BUILD = re.compile(r"\.build(?:\.run|(\.test|\.snapshot))\Z")
# Such a name in full: a database, a schema, a package and a model, of which the first may be missing.
BUILT_MODEL = re.compile(r"(?:[^.]+\.){3,}build\.(?:run|test|snapshot)")
# The suffix of a temporary table may end in the time of day.
_TEMPORARY = re.compile(r"(?i)(__dbt_tmp)\w+")
# The other statements of structured logs look up columns, write comments and swap tables.
_MOVES_DATA = re.compile(
    r"(?i)(?:\A|;)[\s(]*+(?:create|insert|merge|update|delete|truncate|with|declare|use|drop(?![^;]{0,999}__dbt_))\b"
)
_NO_LINEAGE = re.compile(
    r"(?i)\s*(?:create\s+(?:unique\s+)?(?:index|schema)\b|insert[^;()]+\([^()]*\)\s*values\s*\(%s)"
)
_WORD_GOES_ON = re.compile(r"\w")
_VERSION = re.compile(r"/tree/(\d{1,9})\.(\d{1,9})[^/]*/integration/dbt")
_COUNTS_FAILURES_SINCE = (1, 47)
# A test's `error_if`.
_THRESHOLD = re.compile(r"\s*(>=?)\s*(\d{1,18})\s*")


class Dbt(Producer):
    runs_workflows = True
    has_stale_schemas = True

    def job_identity(self, name: str, job_facets: RawFacets) -> str:
        """The name that `dbt run` gives, which keeps a developer's build of a model apart from production's."""
        kind, _, model = text_at(job_facets, "dbt_node", "unique_id").partition(".")
        if kind not in ("model", "snapshot") or text_at(job_facets, "jobType", "jobType").upper() == "TEST":
            return _BUILD.sub(r"\1", name)
        place = (text_at(job_facets, "dbt_node", level) for level in ("database", "schema"))
        return ".".join(filter(None, [*place, model, kind if kind == "snapshot" else ""]))

    def is_stored(self, dataset_facets: RawFacets) -> bool:
        return _materialization(dataset_facets) != "ephemeral"

    def replaces(self, job_name: str, change: str, dataset_facets: RawFacets) -> bool:
        return _materialization(dataset_facets) in _REBUILT or super().replaces(job_name, change, dataset_facets)

    def rebuilds_all(self, run_facets: RawFacets) -> bool:
        return value_at(run_facets, "dbt_run", "full_refresh") is True

    def check_as_meant(self, stated: Assertion, producer_url: str) -> Assertion | None:
        """dbt-ol calls each test failed that has not passed: one that was skipped, and one that only warned."""
        if stated.success:
            return stated
        version = _VERSION.search(producer_url)
        if stated.actual is None and version and tuple(map(int, version.groups())) >= _COUNTS_FAILURES_SINCE:
            return None
        threshold, actual = _THRESHOLD.fullmatch(str(stated.expected)), str(stated.actual)
        is_tolerated = threshold and actual.isdecimal() and float(actual) < int(threshold[2]) + (threshold[1] == ">")
        return replace(stated, severity="warn") if is_tolerated else stated

    def reports_checks_elsewhere(self, run_facets: RawFacets) -> bool:
        """A singular test is a job of its own, and also one of its table's checks."""
        return "test" in run_facets

    def project_of(self, run_facets: RawFacets) -> str:
        return text_at(run_facets, "dbt_run", "project_name")

    def sql_to_read(self, query: str, job_type: str) -> str:
        if job_type != "SQL":
            return query
        return _TEMPORARY.sub(r"\1", query) if _MOVES_DATA.search(query) and not _NO_LINEAGE.match(query) else ""

    def amend(self, report: Report, event: Described) -> None:
        job_type = text_at(event.job_facets, "jobType", "jobType").upper()
        kinds = {_materialization(event.dataset_facets.get(name, {})) for name in report.outputs}
        report.sql_role = SqlRole.SNAPSHOT if job_type == "SNAPSHOT" or "snapshot" in kinds else SqlRole.MODEL
        # With structured logs a job is named by its node's id, and its SQL comes in child runs.
        is_structured = event.job_name == text_at(event.job_facets, "dbt_node", "unique_id")
        report.awaits_sql = is_structured and job_type != "TEST" and report.sql is None
        report.may_refresh = any(_may_refresh(event.dataset_facets.get(name, {})) for name in report.outputs)
        if report.awaits_sql and not report.outputs:
            # An ephemeral model reads nothing. The models that it is inlined into do.
            report.inputs = set()
        # A source goes by its logical name, unless the SQL has that name too, if only in a `depends_on` comment.
        text = re.sub(r'["`\[\]]', "", text_at(event.job_facets, "sql", "query").lower()) if report.inputs else ""
        report.certain_inputs = {
            key
            for key in report.inputs & event.names.keys()
            if _materialization(event.dataset_facets[key]) or _has_name(text, event.names[key].lower())
        }


def _has_name(text: str, name: str) -> bool:
    """A pattern made of the name would take far longer to compile than to match."""
    at = text.find(name)
    while at >= 0 and _WORD_GOES_ON.match(text, at + len(name)):
        at = text.find(name, at + 1)
    return at >= 0


def _may_refresh(dataset_facets: RawFacets) -> bool:
    """An incremental model may opt out of `--full-refresh`."""
    is_incremental = _materialization(dataset_facets) == "incremental"
    return (
        is_incremental and value_at(dataset_facets, "dbt_model", "config", "incremental", "full_refresh") is not False
    )


def _materialization(dataset_facets: RawFacets) -> str:
    return text_at(dataset_facets, "dbt_model", "config", "materialized").lower()
