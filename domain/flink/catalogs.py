"""Where the tables of a catalog are, by the catalog's options."""

from domain.flink.addresses import database_at, namespace_of
from domain.flink.statements import Options
from domain.naming.names import address_of
from domain.sql.findings import DatasetName
from domain.sql.places import storage_path

# The folder of a table in a warehouse that has no metastore.
_LAYOUTS = {"iceberg": "{}/{}", "hudi": "{}/{}", "paimon": "{}.db/{}", "table-store": "{}.db/{}"}


def catalog_table(options: Options, database: str, table: str) -> DatasetName | None:
    """None where the options do not tell, as when Hive's address is in its configuration folder."""
    kind, name = options.get("type", "").lower(), f"{database}.{table}"
    uri = options.get("uri") or options.get("hive.metastore.uris", "")
    if uri.startswith("thrift://"):
        return DatasetName(namespace_of("hive", uri), name)
    if uri.startswith(("http://", "https://")):
        return DatasetName(address_of(uri.partition("?")[0]).namespace, name)
    if server := database_at(options.get("base-url", "")):
        return server._replace(name=database).table(table)
    if kind == "mysql" and "hostname" in options:
        return DatasetName(namespace_of("mysql", f"{options['hostname']}:{options.get('port', 3306)}"), name)
    if kind == "kafka" and "properties.bootstrap.servers" in options:
        return DatasetName(namespace_of("kafka", options["properties.bootstrap.servers"]), table)
    warehouse = options.get("warehouse") or options.get("catalog.path")
    if warehouse and kind in _LAYOUTS:
        is_glue = "glue" in f"{options.get('catalog-impl')} {options.get('catalog-type')}".lower()
        layout = "{}.db/{}" if is_glue or is_hive(options) else _LAYOUTS[kind]
        return storage_path(f"{warehouse.rstrip('/')}/{layout.format(database, table)}")
    return None


def is_hive(options: Options) -> bool:
    return "hive" in (options.get(key, "").lower() for key in ("type", "catalog-type", "metastore"))


def default_database(options: Options) -> str:
    return options.get("default-database", "default")
