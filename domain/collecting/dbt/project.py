"""A dbt project as it is built for one target: its tables and jobs, their names, and what depends on what."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from domain.collecting.dbt.artifacts import Catalog, CatalogTable, Dependencies, Exposure, Manifest, Node, Semantic
from domain.collecting.events import Job
from domain.errors import InvalidInputError
from domain.sql.findings import DatasetName


class Project:
    def __init__(self, manifest: Manifest, catalog: Catalog | None, namespace: str, job_namespace: str) -> None:
        self.manifest, self.namespace, self.job_namespace = manifest, namespace, job_namespace
        self.name = manifest.metadata.project_name or "dbt"
        self.nodes = manifest.nodes | (manifest.sources or {})
        self.sources = list((manifest.sources or {}).values())
        self._tableless: Mapping[str, Node | Semantic] = {
            **{key: node for key, node in self.nodes.items() if node.is_ephemeral},
            **(manifest.semantic_models or {}) | (manifest.metrics or {}) | (manifest.saved_queries or {}),
        }
        self._catalog = catalog.nodes | catalog.sources if catalog else {}
        # The columns of each seed whose file is at hand.
        self.seed_columns: Mapping[str, Sequence[str]] = {}

    @cached_property
    def built(self) -> list[Node]:
        """Each comes after those that it reads, so that their columns are known by then."""
        graph = {key: _needs(node.depends_on) for key, node in self.nodes.items() if node.resource_type != "test"}
        try:
            ordered = [self.nodes[key] for key in TopologicalSorter(graph).static_order() if key in self.nodes]
        except CycleError as error:
            raise InvalidInputError(f"The manifest's models read each other in a circle: {error.args[1][0]}") from None
        # A seed may be read as a source, which the manifest does not count as depending on it.
        return sorted((node for node in ordered if node.is_built), key=lambda node: node.resource_type != "seed")

    @cached_property
    def exposures(self) -> dict[str, tuple[Exposure, list[DatasetName]]]:
        """Its exposures by the names of their jobs, each with the tables which that job reads."""
        by_job: dict[str, tuple[Exposure, list[DatasetName]]] = {}
        for exposure in (self.manifest.exposures or {}).values():
            for table in self.tables_behind(exposure.depends_on):
                by_job.setdefault(exposure.identity.job_name(table.name), (exposure, []))[1].append(table)
        return by_job

    @property
    def target(self) -> str:
        """A manifest does not name its target. Its database and schema are what is left without the custom ones."""
        nodes = [node for node in self.manifest.nodes.values() if node.original_file_path != ""]
        nodes = [node for node in nodes if not node.settings.target_schema] or nodes
        databases = {_without(node.database, node.settings.database) for node in nodes}
        schemas = {_without(node.schema, node.settings.schema) for node in nodes}
        return _dotted(*(",".join(sorted(each - {""})) for each in (databases, schemas)))

    def table(self, node: Node) -> DatasetName:
        return DatasetName(self.namespace, _dotted(node.database, node.schema, node.table))

    def job(self, node: Node) -> Job:
        if node.resource_type in ("seed", "test"):
            return Job(self.job_namespace, node.unique_id)
        suffix = "snapshot" if node.resource_type == "snapshot" else ""
        name = _dotted(node.database, node.schema, node.unique_id.partition(".")[2], suffix)
        return Job(self.job_namespace, name)

    def job_of_tests(self, node: Node) -> Job:
        name = _dotted(node.database, node.schema, node.unique_id.removeprefix("model."), "test")
        return Job(self.job_namespace, name)

    @property
    def job_prefixes(self) -> list[str]:
        """How the names of its models' jobs begin, and those of no other target."""
        return sorted({f"{_dotted(node.database, node.schema, node.package_name)}." for node in self.built})

    @property
    def parent_job(self) -> Job:
        return Job(self.job_namespace, f"dbt-run-{self.name}")

    def tables_behind(self, dependencies: Dependencies | None) -> list[DatasetName]:
        """An ephemeral model or a metric is no table, and stands for those that it reads."""
        tables, seen, pending = set(), set[str](), list(_needs(dependencies))
        while pending:
            if (key := pending.pop()) in seen:
                continue
            seen.add(key)
            if key in self._tableless:
                pending += _needs(self._tableless[key].depends_on)
            elif key in self.nodes:
                tables.add(self.table(self.nodes[key]))
        return sorted(tables)

    def asks_for_columns(self, node: Node) -> bool:
        """Whether compiling it asks the warehouse which columns a table has, as `dbt_utils.star` does."""
        macros, seen = self.manifest.macros or {}, set[str]()
        pending: list[tuple[str, Dependencies | None]] = [(node.raw_code or "", node.depends_on)]
        while pending:
            code, needs = pending.pop()
            if "get_columns_in_relation" in code:
                return True
            new = {key for key in (needs and needs.macros) or () if key in macros} - seen
            pending += [(macros[key].macro_sql, macros[key].depends_on) for key in new]
            seen |= new
        return False

    def catalogued(self, node: Node) -> CatalogTable | None:
        """The catalog in a target folder may be left over from another target."""
        found = self._catalog.get(node.unique_id)
        stated = found and (found.metadata.schema or node.schema, found.metadata.name or node.table)
        return found if stated and _folded(stated) == _folded((node.schema, node.table)) else None


def _needs(dependencies: Dependencies | None) -> Sequence[str]:
    return (dependencies.nodes or ()) if dependencies else ()


def _dotted(*parts: str | None) -> str:
    return ".".join(filter(None, parts))


def _folded(parts: Iterable[str | None]) -> list[str]:
    return [(part or "").strip('"`[]').lower() for part in parts]


def _without(name: str | None, custom: str | None) -> str:
    name, custom = (name or "").lower(), (custom or "").strip().lower()
    return "".join(name.rsplit(custom, 1)).strip("_-") if custom else name
