"""What Catchment knows of each technology: how it is addressed, and how its names are built."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class TechnologyKind(Enum):
    DATABASE = "DATABASE"
    STORAGE = "STORAGE"
    MESSAGING = "MESSAGING"
    ETL_TOOL = "ETL_TOOL"
    OTHER = "OTHER"


class PathSegment(NamedTuple):
    level: str
    name: str


@dataclass(frozen=True)
class Technology:
    name: str
    kind: TechnologyKind
    # The first scheme is the normal one and the rest are synonyms.
    schemes: tuple[str, ...]
    levels: tuple[str, ...]
    separator: str | None = None
    recursive_level: str | None = None
    default_port: int | None = None
    case_sensitive: bool = True
    object_keys: bool = False
    name_prefix: str = ""
    branch: str = "Default"
    built_in: bool = True

    def parts(self, name: str) -> list[str]:
        name = name.removeprefix(self.name_prefix)
        return [part for part in name.split(self.separator) if part] if self.separator else [name]

    def path(self, name: str) -> list[PathSegment]:
        """A name that does not fit the levels stays whole."""
        parts = self.parts(name)
        repeats = len(parts) - len(self.levels) + 1
        levels = [level for level in self.levels for _ in range(repeats if level == self.recursive_level else 1)]
        if len(levels) != len(parts):
            return [PathSegment(self.levels[-1], name)]
        return [PathSegment(*segment) for segment in zip(levels, parts, strict=True)]


def _database(
    name: str,
    schemes: str,
    levels: str = "Database Schema Table",
    *,
    port: int | None = None,
    ignores_case: bool = False,
    separator: str = ".",
    prefix: str = "",
) -> Technology:
    return Technology(
        name,
        TechnologyKind.DATABASE,
        tuple(schemes.split()),
        tuple(levels.split()),
        separator,
        default_port=port,
        case_sensitive=not ignores_case,
        name_prefix=prefix,
    )


def _storage(name: str, schemes: str, *, port: int | None = None, object_keys: bool = True) -> Technology:
    return Technology(
        name,
        TechnologyKind.STORAGE,
        tuple(schemes.split()),
        ("Folder", "File"),
        "/",
        recursive_level="Folder",
        default_port=port,
        object_keys=object_keys,
    )


DATA_TECHNOLOGIES = (
    _database("Amazon Athena", "awsathena", "Catalog Database Table"),
    _database("Amazon Redshift", "redshift", port=5439, ignores_case=True),
    _database("AWS Glue", "arn:aws:glue", "Database Table", separator="/", prefix="table/"),
    _database("Azure Cosmos DB", "azurecosmos", "Collection", separator="/", prefix="colls/"),
    _database("Azure Data Explorer", "azurekusto", "Database Table", separator="/"),
    _database("Azure Synapse", "sqlserver", "Schema Table", port=1433, ignores_case=True),
    _database("BigQuery", "bigquery", "Project Dataset Table"),
    _database("Cassandra", "cassandra", "Keyspace Table", port=9042),
    _database("ClickHouse", "clickhouse", "Database Table", port=8123),
    _database("CrateDB", "crate", port=4200),
    _database("Db2", "db2", port=50000),
    _database("Fabric Warehouse", "fabric-warehouse", port=1433),
    _database("Hive", "hive", "Database Table", port=9083, ignores_case=True),
    _database("Milvus", "milvus", "Database Collection", port=19530),
    _database("MongoDB", "mongodb", "Database Collection", port=27017),
    _database("MySQL", "mysql", "Database Table", port=3306),
    _database("OceanBase", "oceanbase", "Database Table", port=2881),
    _database("Oracle", "oracle", "Service Schema Table", port=1521, ignores_case=True),
    _database("PostgreSQL", "postgres postgresql", port=5432),
    _database("Snowflake", "snowflake", ignores_case=True),
    _database("Spanner", "spanner"),
    _database("Spark SQL", "spark", "Database Table"),
    _database("SQL Server", "mssql", port=1433, ignores_case=True),
    _database("Teradata", "teradata", "Database Table", port=1025),
    _database("Trino", "trino", "Catalog Schema Table", port=8080, ignores_case=True),
    _database("Unity Catalog", "unitycatalog", "Catalog Schema Table"),
    _storage("Amazon S3", "s3 s3a s3n"),
    _storage("Azure Blob Storage", "wasbs wasb"),
    _storage("Azure Data Lake Storage", "abfss abfs"),
    _storage("Box", "box"),
    _storage("Databricks File System", "dbfs", object_keys=False),
    _storage("File system", "file", object_keys=False),
    _storage("FileNet", "filenet"),
    _storage("FTP", "ftp", port=21, object_keys=False),
    _storage("Google Cloud Storage", "gs gcs"),
    _storage("HDFS", "hdfs", port=8020, object_keys=False),
    _storage("SFTP", "sftp", port=22, object_keys=False),
    _storage("SharePoint", "mssharepoint"),
    Technology("Kafka", TechnologyKind.MESSAGING, ("kafka",), ("Topic",), default_port=9092),
    Technology("Pub/Sub", TechnologyKind.MESSAGING, ("pubsub",), ("Type", "Project", "Topic"), ":"),
    Technology("HTTP", TechnologyKind.OTHER, ("http",), ("Dataset",), default_port=80),
    Technology("HTTPS", TechnologyKind.OTHER, ("https",), ("Dataset",), default_port=443),
)
TOOLS = tuple(Technology(name, TechnologyKind.ETL_TOOL, (), ("Job",)) for name in ("Airflow", "dbt", "Flink", "Spark"))

BY_SCHEME = {scheme: technology for technology in DATA_TECHNOLOGIES for scheme in technology.schemes}
BY_INTEGRATION = {tool.name.upper(): tool for tool in TOOLS}
BY_NAME = {technology.name: technology for technology in DATA_TECHNOLOGIES + TOOLS}
