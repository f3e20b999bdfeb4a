"""From a connector's options to the datasets behind them, under the names that OpenLineage gives them."""

import re
from collections.abc import Callable
from itertools import product

from domain.flink.addresses import database_at, namespace_of
from domain.flink.catalogs import catalog_table
from domain.flink.statements import Options
from domain.sql.findings import DatasetName
from domain.sql.places import storage_path

# These make rows up or throw them away.
NOT_STORED = ("blackhole", "datagen", "faker", "print", "values")

_CDC_SCHEMES = {"tidb": "mysql"}
_ALTERNATIVES = re.compile(r"\^?\(?([\w-]+(?:\|[\w-]+)*)\)?\$?")
# What connectors call the server, and each part of a name on it.
_SERVER_KEYS = (
    "jdbc-url url uri endpoint endpoints service-url hosts hostname host fenodes zookeeper.quorum bootstrap.servers"
)
_NAME_KEYS = (
    "database-name database dbname databasename keyspace project projectname",
    "schema-name schema",
    "table.identifier table-name tablename table collection collection-name index topic topics logstore queue "
    "queue-name",
)
_PROJECT_KEYS = "project project-id projectname"
# What an ARN calls each service's resource, and the options that name one.
_AMAZON_RESOURCES = {
    "dynamodb": ("table", "table-name"),
    "firehose": ("deliverystream", "delivery-stream"),
    "kinesis": ("stream", "stream.arn stream"),
}
_QUEUE_URL = re.compile(r"https?://(?:sqs\.(?P<region>[\w-]+)\.)?[^/]+/(?P<account>\d+)/(?P<queue>[^/]+)/?")


def datasets_of(options: Options, database: str, table: str) -> list[DatasetName]:
    """Empty where the options name no place. `database` and `table` are Flink's own, which some connectors use."""
    # Before Flink 1.11 every option began with `connector.`.
    options = {key.removeprefix("connector."): value.strip() for key, value in options.items()}
    connector = connector_of(options)
    if connector in NOT_STORED:
        return []
    # Some put their own name first, as in `snowflake.url`.
    options = {key.removeprefix(f"{connector}."): value for key, value in options.items()} | options
    if connector == "iceberg":
        names = options.get("catalog-database", database), options.get("catalog-table", table)
        return _listed(catalog_table(options | {"type": "iceberg"}, *names))
    reader = next((reader for pattern, reader in _READERS.items() if re.fullmatch(pattern, connector)), _any_other)
    return reader(connector, options)


def connector_of(options: Options) -> str:
    return _first(options, "connector connector.type type").lower()


def _kafka(_: str, options: Options) -> list[DatasetName]:
    brokers = _first(options, "properties.bootstrap.servers")
    topics = _split(options.get("topic", "")) or _matches(options.get("topic-pattern", ""))
    return [DatasetName(namespace_of("kafka", brokers), topic) for topic in topics] if brokers else []


def _jdbc(_: str, options: Options) -> list[DatasetName]:
    database, table = database_at(options.get("url", "")), _first(options, "table-name table tablename")
    if database and database.namespace.startswith("oracle:"):
        database = database._replace(schema=database.schema or options.get("username", ""))
    return [database.table(table)] if database and table else []


def _change_capture(connector: str, options: Options) -> list[DatasetName]:
    system = connector.removesuffix("-cdc")
    databases, schemas, tables = (_first(options, keys) for keys in _NAME_KEYS)
    if host := _first(options, "hostname tidb-server"):
        namespace = namespace_of(_CDC_SCHEMES.get(system, system), _with_port(host, options))
    elif server := database_at(options.get("url", "")):
        namespace = server.namespace
    else:
        return _any_other(system, options)
    if system == "sqlserver" and not schemas and "." not in tables:
        schemas = "dbo"
    levels = [_matches(pattern) for pattern in (databases, schemas, tables) if pattern]
    return [DatasetName(namespace, ".".join(parts)) for parts in product(*levels)] if tables else []


def _files(_: str, options: Options) -> list[DatasetName]:
    path = _first(options, "path table-path")
    return [storage_path(path)] if path else []


def _amazon(connector: str, options: Options) -> list[DatasetName]:
    """An ARN, cut after the account as OpenLineage cuts those of Glue and Kinesis."""
    service = connector.removesuffix("-legacy")
    kind, keys = _AMAZON_RESOURCES[service]
    region = f"arn:aws:{service}:{options.get('aws.region', '')}".rstrip(":")
    return [
        DatasetName(*each.rsplit(":", 1)) if each.startswith("arn:") else DatasetName(region, f"{kind}/{each}")
        for each in _split(_first(options, keys))
    ]


def _sqs(_: str, options: Options) -> list[DatasetName]:
    url = _QUEUE_URL.fullmatch(options.get("queue-url", ""))
    region = url and (url["region"] or options.get("aws.region"))
    return [DatasetName(f"arn:aws:sqs:{region}:{url['account']}", url["queue"])] if url and region else []


def _google(connector: str, options: Options) -> list[DatasetName]:
    project, instance, table = _first(options, _PROJECT_KEYS), options.get("instance"), options.get("table")
    if not project or not table:
        return []
    if connector == "bigquery" and (dataset := options.get("dataset")):
        return [DatasetName("bigquery", f"{project}.{dataset}.{table}")]
    if connector == "bigtable" and instance:
        return [DatasetName(f"bigtable://{project}/{instance}", table)]
    if connector == "spanner" and instance and (database := options.get("database")):
        name = ".".join(filter(None, [database, options.get("schema"), table]))
        return [DatasetName(f"spanner://{project}:{instance}", name)]
    return []


def _pubsub(_: str, options: Options) -> list[DatasetName]:
    """A table with both a topic and a subscription is the topic, where its writers and readers meet."""
    kind, project = "topic" if options.get("topic") else "subscription", _first(options, _PROJECT_KEYS)
    return [DatasetName("pubsub", f"{kind}:{project}:{each}") for each in _split(options.get(kind, "")) if project]


def _any_other(connector: str, options: Options) -> list[DatasetName]:
    """Most connectors have a server and a name on it, under one of a few keys."""
    server = _first(options, _SERVER_KEYS)
    *containers, names = (_first(options, keys) for keys in _NAME_KEYS)
    if not server or not names:
        return _files(connector, options)
    # As in elasticsearch-7, hbase-2.2, upsert-pulsar and mongodb-cdc.
    system = re.sub(r"^upsert-|-[\d.]+$|-cdc$", "", connector)
    if not containers[0] and server.startswith("jdbc:") and (database := database_at(server)):
        containers[0] = database.name
    namespace = namespace_of(system, _with_port(server, options))
    return [DatasetName(namespace, ".".join(filter(None, [*containers, name]))) for name in _split(names)]


def _with_port(servers: str, options: Options) -> str:
    port = options.get("port")
    if not port or "/" in servers:
        return servers
    return ",".join(host if ":" in host else f"{host}:{port}" for host in _split(servers))


def _first(options: Options, keys: str) -> str:
    return next((options[key] for key in keys.split() if options.get(key)), "")


def _split(items: str) -> list[str]:
    return [item.strip() for item in re.split("[;,]", items) if item.strip()]


def _matches(pattern: str) -> list[str]:
    """The names that a pattern lists. One that matches names unknown here stands for them all."""
    if listed := _ALTERNATIVES.fullmatch(pattern):
        return listed[1].split("|")
    return [pattern] if pattern else []


def _listed(dataset: DatasetName | None) -> list[DatasetName]:
    return [dataset] if dataset else []


_READERS: dict[str, Callable[[str, Options], list[DatasetName]]] = {
    r"(upsert-)?kafka(-[\d.]+)?": _kafka,
    "jdbc": _jdbc,
    "mysql|[a-z0-9]+-cdc": _change_capture,
    "filesystem|delta|hudi|paimon": _files,
    "dynamodb|firehose|kinesis(-legacy)?": _amazon,
    "sqs": _sqs,
    "bigquery|bigtable|spanner": _google,
    "pubsub": _pubsub,
}
