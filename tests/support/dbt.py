"""A dbt project's target folder, written without dbt. In SQL, `{orders}` stands for `{{ ref('orders') }}`."""

import json
import re
from datetime import UTC, datetime

from api.collectors.dbt_files import load_project
from domain.collecting.dbt.declaring import declarations
from tests.support.events import DATABASE, dataset, run

SCHEMAS = "https://schemas.getdbt.com/dbt"


class Project:
    def __init__(self, folder, schema="public", name="shop", namespace=DATABASE, **models):
        self.folder, self.schema, self.name, self.namespace = folder, schema, name, namespace
        self.models, self.settings, self.more = models, {}, {}
        self.sources = {"raw": {"id": "integer", "email": "text", "amount": "numeric"}}
        # The columns and types that the catalog gives models.
        self.built = {}

    def key(self, name):
        if name in self.sources:
            return f"source.{self.name}.app.{name}"
        return f"{self.settings.get(name, {}).get('resource_type', 'model')}.{self.name}.{name}"

    def node(self, name):
        settings = self.settings.get(name, {})
        custom = settings.get("config", {}).get("schema")
        node = {
            "unique_id": self.key(name),
            "resource_type": self.key(name).partition(".")[0],
            "package_name": self.name,
            "original_file_path": f"models/{name}.sql",
            "database": "shop",
            "schema": "app" if name in self.sources else f"{self.schema}_{custom}" if custom else self.schema,
            "name": name,
        }
        if name in self.sources:
            return node | {"identifier": name} | settings
        needs = [self.key(each) for each in re.findall(r"{(\w+)}", self.models[name] or "")]
        config = {"materialized": "table"} | settings.get("config", {})
        return node | {"alias": name, "depends_on": {"nodes": needs}} | settings | {"config": config}

    def compiled(self, name):
        def relation(found):
            node = self.node(found[1])
            if node.get("config", {}).get("materialized") == "ephemeral":
                return f"({self.compiled(found[1])}) as {found[1]}"
            return f'"shop"."{node["schema"]}"."{node.get("alias") or node["identifier"]}"'

        return self.models[name] and re.sub(r"{(\w+)}", relation, self.models[name])

    def write(self, compiled=True):
        def catalogued(tables):
            return {
                self.key(name): {
                    "metadata": {"type": "BASE TABLE"},
                    "columns": {each: {"name": each, "type": kind} for each, kind in columns.items()},
                }
                for name, columns in tables.items()
                if columns
            }

        nodes = {
            self.key(name): {"compiled_code": self.compiled(name) if compiled else None} | self.node(name)
            for name in self.models
        }
        sources = {self.key(name): self.node(name) for name in self.sources}
        more = self.more | {"nodes": nodes | self.more.get("nodes", {})}
        self.save("manifest", "manifest/v12", sources=sources, **more)
        self.save("catalog", "catalog/v1", nodes=catalogued(self.built), sources=catalogued(self.sources))
        return self.folder

    def save(self, file, version, **members):
        metadata = {"dbt_schema_version": f"{SCHEMAS}/{version}.json", "project_name": self.name}
        metadata |= {"adapter_type": "postgres", "invocation_id": "first", "dbt_version": "1.11.0"}
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{file}.json").write_text(json.dumps({"metadata": metadata, **members}))

    def events(self, at=None, compiled=True):
        project = load_project(self.write(compiled), self.namespace, "jobs")
        return list(declarations(project, None, datetime.fromisoformat(at) if at else datetime.now(UTC)))

    def send(self, api, **options):
        api.send_batch(self.events(**options))
        api.settle()

    def table(self, name, **facets):
        node = self.node(name)
        return dataset(self.namespace, f"shop.{node['schema']}.{node.get('alias', name)}", **facets)

    def runs(self, minute):
        """As dbt-ol reports them."""
        for name in self.models:
            node = self.node(name)
            yield run(
                minute,
                [self.table(key.rpartition(".")[2]) for key in node["depends_on"]["nodes"]],
                [self.table(name, dbt_model={"config": node["config"]})],
                job=f"shop.{node['schema']}.{self.name}.{name}",
                jobType={"processingType": "BATCH", "integration": "DBT", "jobType": "MODEL"},
                dbt_node={key: node[key] for key in ("unique_id", "database", "schema")},
                sql={"query": self.compiled(name), "dialect": "postgres"},
            )
            minute += 1
