"""Reads the two facets that name an output's sources: `columnLineage` and `lineage`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from domain import openlineage
from domain.history.reports import Output, Report, Sources
from domain.keys import Key
from domain.limits import Limits
from domain.relations import Directness, Relation, TransformationType

Mention = Callable[[str, str], Key]

_WHOLE_TARGET = ""


def column_sources(facet: openlineage.ColumnLineage, mention: Mention) -> Sources:
    by_name: dict[tuple[str, str], list[Relation]] = defaultdict(list)
    whole = (_WHOLE_TARGET, openlineage.OutputField(input_fields=facet.dataset))
    for target, column in (*(facet.fields or {}).items(), whole):
        for source in column.input_fields or ():
            transformations = source.transformations or [_deprecated(column)]
            by_name[source.namespace, source.name] += _relations(source.field, target, transformations)
    sources: Sources = {}
    for name, relations in by_name.items():
        sources.setdefault(mention(*name), set()).update(relations)
    return sources


def declared_sources(target: openlineage.DatasetLineage | openlineage.LineageEntry, mention: Mention) -> Sources | None:
    """None if the facet does not say what the target's sources are."""
    sources: Sources = {}
    for column, source in _inputs(target):
        if source.type != "JOB":
            relations = _relations(source.field, column, source.transformations or [openlineage.Transformation()])
            sources.setdefault(mention(source.namespace or "", source.name or ""), set()).update(relations)
    return sources if sources or target.inputs is not None else None


def add_job_lineage(
    report: Report, facet: openlineage.JobLineage, job: openlineage.Job, mention: Mention, limits: Limits
) -> None:
    def is_own_job(node: openlineage.LineageNode) -> bool:
        own_names = ((None, None), (job.namespace, job.name))
        return node.type == "JOB" and (node.namespace, node.name) in own_names

    read_by_job = {
        name for entry in facet.entries if is_own_job(entry) for name in declared_sources(entry, mention) or ()
    }
    report.inputs |= read_by_job
    links_through_job = 0
    for entry in facet.entries:
        if entry.type == "JOB":
            continue
        declared = declared_sources(entry, mention)
        if any(is_own_job(source) for _, source in _inputs(entry)):
            links_through_job += len(read_by_job)
            limits.check("max_run_links", links_through_job, "The number of links in the lineage facet")
            declared = {name: set() for name in read_by_job} | (declared or {})
        report.add_output(mention(entry.namespace or "", entry.name or ""), Output(declared=declared))


def _inputs(
    target: openlineage.DatasetLineage | openlineage.LineageEntry,
) -> Iterator[tuple[str, openlineage.LineageSource]]:
    for source in target.inputs or ():
        yield _WHOLE_TARGET, source
    for name, column in (target.fields or {}).items():
        for source in column.inputs or ():
            yield name, source


def _deprecated(column: openlineage.OutputField) -> openlineage.Transformation:
    stated = (column.transformation_type or "").upper()
    return openlineage.Transformation(
        subtype={"IDENTITY": "IDENTITY", "MASKED": "TRANSFORMATION"}.get(stated),
        masking=stated == "MASKED",
        description=column.transformation_description,
    )


def _relations(
    source: str | None, target: str, transformations: Sequence[openlineage.Transformation]
) -> list[Relation]:
    if not source:
        return []
    return [
        Relation(target, source, *_classify(each.type, each.subtype), bool(each.masking), each.description or "")
        for each in transformations
    ]


@lru_cache(maxsize=100)
def _classify(kind: str | None, subtype: str | None) -> tuple[str, Directness]:
    subtype = (subtype or "").upper()
    stated = Directness.__members__.get((kind or "").upper(), Directness.UNKNOWN)
    if subtype not in TransformationType.__members__:
        return "", stated
    return subtype, stated or TransformationType[subtype].directness
