"""The facets that say what a table or a model is: its kind, columns, description, owners and tags."""

from collections.abc import Iterable

import msgspec

from domain.collecting.dbt.artifacts import CatalogTable, Documented, Exposure, Node
from domain.collecting.dbt.project import Project
from domain.collecting.events import DELETED, Json, facets, job_facets
from domain.known_facets import MORE_TAGS

_VIEWS: dict[str, Json] = {"view": {}, "materialized_view": {"subType": "MATERIALIZED"}}
_TABLES = ("table", "incremental", "seed", "snapshot", "dynamic_table")


def schema_facet(project: Project, node: Node, *, described: bool) -> Json:
    catalogued = project.catalogued(node)
    documented = {_folded(each.name): each for each in (node.columns or {}).values()}
    stored = sorted(catalogued.columns.values(), key=lambda each: each.index) if catalogued else []
    known = {_folded(each.name): each for each in stored}
    set_types = {_folded(name): str(kind) for name, kind in (node.settings.column_types or {}).items()}
    has_contract = bool(documented and node.settings.contract and node.settings.contract.enforced)
    # The YAML need not list every column, and the catalog may be older than the code.
    certain = list(documented) if has_contract else project.seed_columns.get(node.unique_id)

    def field(name: str) -> Json:
        written, found = documented.get(_folded(name)), known.get(_folded(name))
        types = [found and found.type, written and written.data_type]
        return _filled(
            name=found.name if found else written.name.strip('"`') if written and name in documented else name,
            type=set_types.get(_folded(name)) or next(filter(None, reversed(types) if has_contract else types), None),
            description=described and ((written and written.description) or (found and found.comment)),
        )

    fields = _nested(map(field, certain or known or documented))
    completeness = {"catchment_complete": bool(certain)} if certain or not known else {}
    return facets(schema={"fields": fields, **completeness} if fields else None)


def table_facets(project: Project, node: Node) -> Json:
    """Another producer may have described the table, so only the project's own facet is ever deleted."""
    catalogued = project.catalogued(node)
    description = node.description or (catalogued and catalogued.metadata.comment)
    tags = _tags(node) + [tag | {"field": each.name} for each in (node.columns or {}).values() for tag in _tags(each)]
    return facets(
        datasetType=_dataset_type(node, catalogued),
        documentation=_filled(description=description),
        ownership=_filled(owners=_owners(project, node)),
        **{f"{MORE_TAGS}dbt_{project.name}": _filled(tags=tags) or DELETED},
    )


def exposure_facets(exposure: Exposure) -> Json:
    return facets(
        datasetType={"datasetType": exposure.identity.dataset_type, **_filled(subType=exposure.type)},
        documentation=_filled(description=exposure.description) or DELETED,
        ownership=_filled(owners=[{"name": name} for name in _names(exposure.owner)]) or DELETED,
        tags=_filled(tags=_tags(exposure)) or DELETED,
        dbt_exposure=_filled(unique_id=exposure.unique_id, label=exposure.label, url=exposure.url),
    )


def model_facet(node: Node) -> Json:
    config = node.settings
    incremental = _filled(
        strategy=config.incremental_strategy,
        unique_key=[config.unique_key] if isinstance(config.unique_key, str) else config.unique_key,
        on_schema_change=config.on_schema_change,
    ) | ({"full_refresh": config.full_refresh} if isinstance(config.full_refresh, bool) else {})
    stated = _filled(materialized=config.materialized, access=config.access, group=config.group)
    stated |= {"incremental": incremental} if config.materialized == "incremental" else {}
    return facets(dbt_model=_filled(config=stated))


def job_details(project: Project, node: Node) -> Json:
    return job_facets(
        documentation=_filled(description=node.description) or DELETED,
        ownership=_filled(owners=_owners(project, node)) or DELETED,
        tags=_filled(tags=_tags(node)) or DELETED,
    )


def job_identity(project: Project, node: Node, job_type: str) -> Json:
    """What kind of job it is, of which node, and in which project."""
    place = _filled(database=node.database, schema=node.schema, alias=node.alias)
    return job_facets(
        jobType={"processingType": "BATCH", "integration": "DBT", "jobType": job_type},
        dbt_node=_filled(unique_id=node.unique_id, original_file_path=node.original_file_path) | place,
        parent={"job": {"namespace": project.parent_job.namespace, "name": project.parent_job.name}},
    )


def _dataset_type(node: Node, catalogued: CatalogTable | None) -> Json | None:
    """The catalog tells the kind of a source, and of a materialization of the project's own."""
    kind = node.settings.materialized or ""
    if kind not in (*_VIEWS, *_TABLES):
        found = (catalogued.metadata.type or "").lower().replace(" ", "_") if catalogued else ""
        kind = found if found in _VIEWS else "table" if "table" in found else ""
    return {"datasetType": "VIEW", **_VIEWS[kind]} if kind in _VIEWS else {"datasetType": "TABLE"} if kind else None


def _owners(project: Project, node: Node) -> list[Json]:
    groups = (each for each in (project.manifest.groups or {}).values() if each.name == node.settings.group)
    names = _names(node.all_meta.get("owner")) or [name for each in groups for name in _names(each.owner)]
    return [{"name": name} for name in dict.fromkeys(names)]


def _names(owner: object) -> list[str]:
    if isinstance(owner, dict):
        return _names(owner.get("name") or owner.get("email"))
    if isinstance(owner, list):
        return [name for each in owner for name in _names(each)]
    return [str(owner)] if owner else []


def _tags(described: Documented) -> list[Json]:
    def text(value: object) -> str:
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    plain = [{"key": tag, "value": "true", "source": "DBT"} for tag in described.all_tags]
    return plain + [{"key": key, "value": text(each), "source": "DBT_META"} for key, each in described.all_meta.items()]


def _nested(fields: Iterable[Json]) -> list[Json]:
    """BigQuery's catalog lists the fields of a record beside the columns, as `address.city`."""
    by_name, columns = {each["name"]: each for each in fields}, []
    for name, field in by_name.items():
        outer, _, inner = name.rpartition(".")
        if outer in by_name:
            field["name"] = inner
            by_name[outer].setdefault("fields", []).append(field)
        else:
            columns.append(field)
    return columns


def _folded(name: str) -> str:
    return name.strip('"`').lower()


def _filled(**members: object) -> Json:
    return {name: value for name, value in members.items() if value}
