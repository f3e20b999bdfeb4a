"""From URLs and lists of hosts to OpenLineage namespaces. Users, passwords and parameters are left behind."""

import re
from typing import NamedTuple

from domain.naming.names import address_of
from domain.naming.technologies import unquoted
from domain.sql.findings import DatasetName

# JDBC's subprotocols that are no producer's scheme.
_SCHEMES = {"hive2": "hive", "ch": "clickhouse"}
_PROTOCOL = re.compile(r"(?:^|(?<=[,;]))\s*[\w+:.-]+?://")
_JDBC = re.compile(r"(?i)jdbc:(?:jtds:)?(\w+)[\w:-]*?://(?:[^/?;]*@)?([^/?;]*)/?([^?;:]*)(.*)", re.DOTALL)
_ORACLE = re.compile(r"(?i)jdbc:oracle:\w+:([^/@]*).*@(?:\w+:(?=//))?/*([\w.-]+(?::\d+)?)[:/]([\w.$-]+).*")
_ORACLE_DESCRIPTOR = re.compile(r"(?i)\(\s*(host|port|service_name|sid)\s*=\s*([^()\s]+)")
_PARAMETER = re.compile(r"(\w+)=([^&;]*)")


class Database(NamedTuple):
    """Where a JDBC connection looks for a table. What it does not know, or the server does not have, is empty."""

    namespace: str
    name: str
    schema: str = ""

    def table(self, name: str) -> DatasetName:
        parts = unquoted(name).split(".")
        if self.namespace.startswith("postgres:") and '"' not in name:
            parts = [part.lower() for part in parts]
        technology = address_of(self.namespace).technology
        has_schemas = technology is not None and len(technology.levels) == 3
        containers = [self.name, self.schema] if has_schemas else [self.name]
        missing = containers[: max(0, len(containers) + 1 - len(parts))]
        return DatasetName(self.namespace, ".".join(filter(None, [*missing, *parts])))


def namespace_of(scheme: str, servers: str) -> str:
    """Servers come with or without a protocol, and with commas or semicolons between them."""
    hosts = re.split("[/?]", _PROTOCOL.sub("", servers).rpartition("@")[2])[0]
    listed = [host.strip() for host in re.split("[,;]", hosts) if "=" not in host]
    return address_of(f"{scheme}://{','.join(listed)}").namespace


def database_at(url: str) -> Database | None:
    if url.lower().startswith("jdbc:oracle:"):
        return _oracle(url)
    jdbc = _JDBC.fullmatch(url)
    if jdbc is None:
        return None
    scheme = _SCHEMES.get(jdbc[1].lower(), jdbc[1].lower())
    parameters = {key.lower(): value for key, value in _PARAMETER.findall(jdbc[4])}
    name, _, schema = jdbc[3].partition("/")
    name = name or parameters.get("databasename") or parameters.get("database") or parameters.get("db", "")
    schema = schema or parameters.get("currentschema", "").split(",")[0] or parameters.get("schema", "")
    namespace = namespace_of(scheme, jdbc[2])
    technology = address_of(namespace).technology
    return Database(namespace, name, schema or (technology.default_schema if technology else ""))


def _oracle(url: str) -> Database | None:
    if short := _ORACLE.fullmatch(url):
        return Database(namespace_of("oracle", short[2]), short[3], short[1])
    parts = {key.lower(): value for key, value in reversed(_ORACLE_DESCRIPTOR.findall(url))}
    if "host" not in parts:
        return None
    namespace = namespace_of("oracle", f"{parts['host']}:{parts.get('port', 1521)}")
    return Database(namespace, parts.get("service_name") or parts.get("sid", ""))
