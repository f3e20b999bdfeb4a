from dataclasses import dataclass

import pytest

from tests.conftest import DATABASES, new_database
from tests.support.client import ADMIN_TOKEN, Client
from tests.support.processes import server


@dataclass
class Live:
    api: Client
    url: str

    @property
    def options(self):
        return "--url", self.url, "--token", ADMIN_TOKEN

    def asset(self, namespace, name, selection="id"):
        return self.api.asset({"namespace": namespace, "name": str(name)}, selection)

    def archived(self, namespace, prefix=""):
        """Whether each asset is archived, by the rest of its name."""
        query = "{ assets(filter: {includeArchived: true}, first: 1000) { nodes { namespace name archivedAt } } }"
        return {
            each["name"].removeprefix(prefix): each["archivedAt"] is not None
            for each in self.api.query(query)["assets"]["nodes"]
            if each["namespace"] == namespace and each["name"].startswith(prefix)
        }

    def columns(self, namespace, name):
        return [each["name"] for each in (self.asset(namespace, name, "columns { name }") or {}).get("columns", ())]

    def sources(self, namespace, name):
        """Whether each is archived, by its label."""
        found = self.asset(namespace, name, "upstream { links { source { label archivedAt } } }")
        links = found["upstream"]["links"] if found else ()
        return {link["source"]["label"]: link["source"]["archivedAt"] is not None for link in links}

    def relations(self, namespace, name):
        fields = "sourceAsset { label } sourceColumn targetColumn type"
        found = self.asset(namespace, name, f"columnRelations(direction: UPSTREAM) {{ nodes {{ {fields} }} }}")
        form = "{sourceAsset[label]}.{sourceColumn}>{targetColumn} {type}"
        return {form.format(**each) for each in found["columnRelations"]["nodes"]}


@pytest.fixture(scope="package", params=DATABASES)
def live(request, tmp_path_factory):
    """A server process on each kind of database."""
    database = new_database(request, tmp_path_factory)
    with (
        server("--database", database, CATCHMENT_ADMIN_TOKEN=ADMIN_TOKEN) as running,
        running.client(ADMIN_TOKEN) as api,
    ):
        yield Live(api, running.url)
