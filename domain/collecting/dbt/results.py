"""The results of dbt's tests, as runs: one for the tests of each table, and one for each singular test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_URL, uuid5

from domain.collecting import events
from domain.collecting.dbt.artifacts import Node, Result, RunResults
from domain.collecting.dbt.declaring import BY_DBT
from domain.collecting.dbt.describing import job_identity
from domain.collecting.dbt.project import Project
from domain.collecting.events import Job, Json, facets

# `dbt compile` and `dbt docs generate` write results too, for tests that they did not run.
_NOT_TESTING = ("compile", "generate")
_OUTCOMES = ("pass", "warn", "fail", "error")

Tested = tuple[Node, Result]


def runs_of_tests(project: Project, results: RunResults) -> Iterator[Json]:
    tests = [
        (test, result)
        for result in (results.results if results.args.which not in _NOT_TESTING else ())
        if (test := project.nodes.get(result.unique_id)) and test.resource_type == "test"
        if result.status in _OUTCOMES and _is_of_this_target(project, test, result)
    ]
    by_table = defaultdict(list)
    for test, result in tests:
        if node := _subject(project, test):
            by_table[node.unique_id].append((test, result))
    for key, own in by_table.items():
        node, stated = project.nodes[key], facets(dataQualityAssertions={"assertions": list(map(_assertion, own))})
        inputs = [{**project.table(node)._asdict(), "facets": stated, "inputFacets": stated}]
        yield from _run(project, results, project.job_of_tests(node), node, own, inputs, {})
    for test, result in (each for each in tests if not each[0].test_metadata):
        outcome = {"name": test.unique_id, "status": "pass" if result.status == "pass" else "fail"}
        stated = facets(test={"tests": [outcome | _measures(test, result)]})
        inputs = [table._asdict() for table in project.tables_behind(test.depends_on)]
        yield from _run(project, results, project.job(test), test, [(test, result)], inputs, stated)


def _subject(project: Project, test: Node) -> Node | None:
    """The table that it tests. A test of a source is attached to nothing, and depends on it last."""
    needs = (test.depends_on and test.depends_on.nodes) or [""]
    node = project.nodes.get(test.attached_node or needs[-1])
    return None if node is None or node.is_ephemeral else node


def _is_of_this_target(project: Project, test: Node, result: Result) -> bool:
    """The results in a target folder may be left over from another target, whose tests have the same ids."""
    node = _subject(project, test)
    if not (node and node.relation_name and result.compiled_code) or test.compiled_code == result.compiled_code:
        return True
    return node.relation_name in result.compiled_code


def _assertion(tested: Tested) -> Json:
    test, result = tested
    kind = test.test_metadata.name if test.test_metadata else test.name
    column = {"column": test.column_name} if test.column_name else {}
    return {"assertion": kind, "name": test.name, "success": result.status == "pass", **column, **_measures(*tested)}


def _measures(test: Node, result: Result) -> Json:
    severity = "warn" if result.status == "warn" else (test.settings.severity or "error").lower()
    threshold = str(test.settings.warn_if if severity == "warn" else test.settings.error_if)
    expected = "0" if threshold.replace(" ", "") in ("!=0", "None") else threshold
    counts = {} if result.failures is None else {"actual": str(result.failures), "expected": expected}
    return {"severity": severity, **counts}


def _run(
    project: Project, results: RunResults, job: Job, node: Node, own: Sequence[Tested], inputs: list[Json], more: Json
) -> Iterator[Json]:
    """Its id follows from dbt's own, so sending the same results again adds no run."""
    metadata = results.metadata
    times = [at for _, result in own for each in result.timing for at in (each.started_at, each.completed_at) if at]
    times = [
        at if at.tzinfo else at.replace(tzinfo=UTC) for at in times or [metadata.generated_at or datetime.now(UTC)]
    ]
    run_id = uuid5(
        NAMESPACE_URL, f"{metadata.invocation_id} {min(times)} {project.namespace} {job.namespace} {job.name}"
    )
    stated = more | facets(dbt_run={"invocation_id": metadata.invocation_id, "project_name": project.name})
    ending = "COMPLETE" if all(result.status in ("pass", "warn") for _, result in own) else "FAIL"
    for kind, at in (("START", min(times)), (ending, max(*times, min(times) + timedelta(microseconds=1)))):
        event = events.job_event(job, job_identity(project, node, "TEST"), at) | BY_DBT | {"inputs": inputs}
        yield event | events.run(kind, run_id, stated)
