"""The technologies that come with Catchment. Each scheme here is also a built-in mapping rule."""

import re
from typing import Any

from domain.naming.technologies import Technology, TechnologyKind


def _technology(kind: TechnologyKind, name: str, schemes: str, levels: str, **options: Any) -> Technology:
    """A star marks the level that may repeat."""
    recursive = next((level[:-1] for level in levels.split() if level.endswith("*")), None)
    plain = tuple(levels.replace("*", "").split())
    options |= {"recursive_level": recursive, "built_in": True, "schemes": tuple(schemes.split())}
    return Technology(re.sub(r"\W", "", name).lower(), name, kind, plain, **options)


def _database(name: str, schemes: str, levels: str = "Database Schema Table", **options: Any) -> Technology:
    return _technology(TechnologyKind.DATABASE, name, schemes, levels, **{"separator": ".", **options})


def _files(name: str, schemes: str, **options: Any) -> Technology:
    return _technology(TechnologyKind.STORAGE, name, schemes, "Folder* File", separator="/", **options)


def _objects(name: str, schemes: str, outermost: str, root: str) -> Technology:
    levels = f"{outermost} Folder* File"
    return _technology(TechnologyKind.STORAGE, name, schemes, levels, separator="/", object_keys=True, root=root)


def _tool(name: str, levels: str, **options: Any) -> Technology:
    return _technology(TechnologyKind.ETL_TOOL, name, name.lower(), levels, separator=".", **options)


DATA_TECHNOLOGIES = (
    _database("Amazon Athena", "awsathena", "Catalog Database Table"),
    _database("Amazon Redshift", "redshift", default_port=5439, case_sensitive=False),
    _database("AWS Glue", "arn:aws:glue", "Database Table", separator="/", name_prefix="table/"),
    _database(
        "Azure Cosmos DB", "azurecosmos", "Database Collection", separator="/", name_prefix="colls/", root="path"
    ),
    _database("Azure Data Explorer", "azurekusto", "Database Table", separator="/"),
    _database("Azure Synapse", "sqlserver", "Schema Table", default_port=1433, case_sensitive=False),
    _database("BigQuery", "bigquery", "Project Dataset Table"),
    _database("Cassandra", "cassandra", "Keyspace Table", default_port=9042),
    _database("ClickHouse", "clickhouse", "Database Table", default_port=8123),
    _database("CrateDB", "crate", default_port=4200),
    _database("Db2", "db2", default_port=50000),
    _database("Fabric Warehouse", "fabric-warehouse", default_port=1433),
    _database("Hive", "hive", "Database Table", default_port=9083, case_sensitive=False),
    _database("Milvus", "milvus", "Database Collection", default_port=19530),
    _database("MySQL", "mysql", "Database Table", default_port=3306),
    _database("OceanBase", "oceanbase", "Database Table", default_port=2881),
    _database("Oracle", "oracle", "Service Schema Table", default_port=1521, case_sensitive=False),
    _database("PostgreSQL", "postgres postgresql", default_port=5432),
    _database("Snowflake", "snowflake", case_sensitive=False),
    _database("Spanner", "spanner"),
    _database("Spark SQL", "spark", "Database Table"),
    _database("SQL Server", "mssql", default_port=1433, case_sensitive=False),
    _database("Teradata", "teradata", "Database Table", default_port=1025),
    _database("Trino", "trino", "Catalog Schema Table", default_port=8080, case_sensitive=False),
    _database("Unity Catalog", "unitycatalog", "Catalog Schema Table"),
    _objects("Amazon S3", "s3 s3a s3n", "Bucket", "host"),
    _objects("Azure Blob Storage", "wasbs wasb", "Container", "container"),
    _objects("Azure Data Lake Storage", "abfss abfs", "Container", "container"),
    _objects("Box", "box", "Enterprise", "path"),
    _objects("FileNet", "filenet", "Repository", "path"),
    _objects("Google Cloud Storage", "gs gcs", "Bucket", "host"),
    _objects("SharePoint", "mssharepoint", "Site", "path"),
    _files("Databricks File System", "dbfs"),
    _files("File system", "file"),
    _files("FTP", "ftp", default_port=21),
    _files("HDFS", "hdfs", default_port=8020),
    _files("SFTP", "sftp", default_port=22),
    _technology(TechnologyKind.MESSAGING, "Kafka", "kafka", "Topic", default_port=9092),
    _technology(TechnologyKind.MESSAGING, "Pub/Sub", "pubsub", "Type Project Topic", separator=":"),
    _technology(TechnologyKind.OTHER, "In memory", "inmemory", "Dataset"),
)
TOOLS = (
    _tool("Airflow", "DAG Group* Task", nests=True),
    _tool("dbt", "Scope* Node", qualifier=r"build|run|snapshot|sql|test|\d+|[0-9a-f]{10}"),
    _tool("Flink", "Job"),
    _tool("Spark", "Application Action", nests=True),
)

# Namespaces that are a scheme alone.
BARE_SCHEMES = ("bigquery", "file", "pubsub")
# The default ports of schemes that have no technology.
OTHER_PORTS = {"http": 80, "https": 443, "mongodb": 27017}

BY_SCHEME = {scheme: technology for technology in DATA_TECHNOLOGIES for scheme in technology.schemes}
BY_INTEGRATION = {tool.name.upper(): tool for tool in TOOLS}
