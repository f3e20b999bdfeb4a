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


def _objects(name: str, schemes: str, outermost: str, root: str, **options: Any) -> Technology:
    options |= {"separator": "/", "object_keys": True, "root": root}
    return _technology(TechnologyKind.STORAGE, name, schemes, f"{outermost} Folder* File", **options)


def _tool(name: str, levels: str, **options: Any) -> Technology:
    return _technology(TechnologyKind.ETL_TOOL, name, name.lower(), levels, separator=".", **options)


def _lake(name: str, schemes: str, levels: str, **options: Any) -> Technology:
    return _database(name, schemes, levels, case_sensitive=False, has_branches=True, **options)


# The branch of those that users of an earlier release may have defined themselves, under the default branch.
_BUILT_IN = "Built-in"

DATA_TECHNOLOGIES = (
    _lake("Amazon Athena", "awsathena", "Catalog Database Table"),
    _database("Amazon DynamoDB", "arn:aws:dynamodb", "Table", separator="/", name_prefix="table/", branch=_BUILT_IN),
    _database("Amazon Redshift", "redshift", default_port=5439, case_sensitive=False, default_schema="public"),
    _database(
        "Amazon S3 Tables", "arn:aws:s3tables", "Catalog Namespace Table", case_sensitive=False, branch=_BUILT_IN
    ),
    _lake("AWS Glue", "arn:aws:glue", "Database Table", separator="/", name_prefix="table/"),
    _database(
        "Azure Cosmos DB", "azurecosmos", "Database Collection", separator="/", name_prefix="colls/", root="path"
    ),
    _database("Azure Data Explorer", "azurekusto", "Database Table", separator="/", database_in_path=True),
    _database("Azure Synapse", "sqlserver", "Schema Table", default_port=1433, case_sensitive=False, twin="mssql"),
    _lake("BigLake", "gcp_lakehouse", "Database Table", branch=_BUILT_IN),
    _database("BigQuery", "bigquery", "Project Dataset Table"),
    _database("Bigtable", "bigtable", "Table", branch=_BUILT_IN),
    _database("Cassandra", "cassandra", "Keyspace Table", default_port=9042),
    _database("ClickHouse", "clickhouse", "Database Table", default_port=8123),
    _database("CrateDB", "crate", default_port=4200),
    _lake("Databricks", "databricks", "Catalog Schema Table", twin="unitycatalog", branch=_BUILT_IN),
    _database("Db2", "db2", default_port=50000),
    _database("Dremio", "dremio", "Space Folder* Table", default_port=9047, case_sensitive=False, branch=_BUILT_IN),
    _database("DuckDB", "duckdb", case_sensitive=False, default_schema="main", branch=_BUILT_IN),
    _database("Fabric Warehouse", "fabric-warehouse", default_port=1433, default_schema="dbo"),
    _lake("Hive", "hive", "Database Table", default_port=9083, default_schema="default"),
    _database("Milvus", "milvus", "Database Collection", default_port=19530),
    _database("MongoDB", "mongodb", "Database Collection", default_port=27017, database_in_path=True, branch=_BUILT_IN),
    _database("MySQL", "mysql mariadb", "Database Table", default_port=3306),
    _database("OceanBase", "oceanbase", "Database Table", default_port=2881),
    _database("Oracle", "oracle", "Service Schema Table", default_port=1521, case_sensitive=False),
    _database("PostgreSQL", "postgres postgresql", default_port=5432, default_schema="public"),
    _lake("Presto", "presto", "Catalog Schema Table", default_port=8080, branch=_BUILT_IN),
    _database("Snowflake", "snowflake", case_sensitive=False, default_schema="PUBLIC", omits_schema=False),
    _database("Spanner", "spanner", case_sensitive=False),
    _lake("Spark SQL", "spark", "Database Table", default_schema="default"),
    _database("SQLite", "sqlite", "Schema Table", case_sensitive=False, default_schema="main", branch=_BUILT_IN),
    _database("SQL Server", "mssql", default_port=1433, case_sensitive=False, default_schema="dbo", twin="sqlserver"),
    _database("Teradata", "teradata", "Database Table", default_port=1025, case_sensitive=False),
    _lake("Trino", "trino", "Catalog Schema Table", default_port=8080),
    _lake("Unity Catalog", "unitycatalog unity-catalog", "Catalog Schema Table"),
    _database("Vertica", "vertica", default_port=5433, case_sensitive=False, default_schema="public", branch=_BUILT_IN),
    _objects("Amazon S3", "s3 s3a s3n", "Bucket", "host"),
    _objects("Azure Blob Storage", "wasbs wasb", "Container", "container"),
    _objects("Azure Data Lake Storage", "abfss abfs", "Container", "container", twin="wasbs"),
    _objects("Box", "box", "Enterprise", "path"),
    _objects("FileNet", "filenet", "Repository", "path"),
    _objects("Google Cloud Storage", "gs gcs", "Bucket", "host"),
    _objects("SharePoint", "mssharepoint", "Site", "path"),
    _files("Databricks File System", "dbfs"),
    _files("File system", "file"),
    _files("FTP", "ftp", default_port=21),
    _files("HDFS", "hdfs", default_port=8020),
    _files("SFTP", "sftp", default_port=22),
    _files("ViewFS", "viewfs", branch=_BUILT_IN),
    _technology(TechnologyKind.MESSAGING, "Amazon Kinesis", "kinesis", "Stream", branch=_BUILT_IN),
    _technology(TechnologyKind.MESSAGING, "Kafka", "kafka", "Topic", default_port=9092),
    _technology(TechnologyKind.MESSAGING, "Pub/Sub", "pubsub", "Type Project Topic", separator=":"),
    _technology(TechnologyKind.OTHER, "In memory", "inmemory memory", "Dataset"),
)
TOOLS = (
    _tool("Airflow", "DAG Group* Task", nests=True),
    _tool("dbt", "Scope* Node", qualifier=r"build|run|snapshot|sql|test|\d+|[0-9a-f]{10}"),
    _tool("Flink", "Job"),
    _tool("Spark", "Application Action", nests=True),
)

# Namespaces that are a scheme alone.
BARE_SCHEMES = ("bigquery", "file", "gcp_lakehouse", "pubsub")
# The default ports of schemes that have no technology.
OTHER_PORTS = {"http": 80, "https": 443}

BY_SCHEME = {scheme: technology for technology in DATA_TECHNOLOGIES for scheme in technology.schemes}
BY_INTEGRATION = {tool.name.upper(): tool for tool in TOOLS}
