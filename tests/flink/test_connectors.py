import pytest

from domain.naming.names import address_of
from tests.flink.reading import links, session_after

BROKERS = "properties.bootstrap.servers"
CDC = "hostname=db username=u password=p"


def options(text):
    """From 'key=value key=value'."""
    return ", ".join("'{}' = '{}'".format(*option.split("=", 1)) for option in text.split())


def inputs(script, namespace=None):
    return sorted(" ".join(each) for each in session_after(script, namespace).findings.inputs)


CONNECTORS = [
    (f"kafka topic=orders {BROKERS}=Broker", "kafka://broker:9092 orders"),
    (f"upsert-kafka topic=orders {BROKERS}=SASL_SSL://b:9093,SASL_SSL://a:9093", "kafka://a:9093,b:9093 orders"),
    (f"kafka topic=eu;us {BROKERS}=b:9092", "kafka://b:9092 eu, kafka://b:9092 us"),
    (f"kafka topic-pattern=(eu|us) {BROKERS}=b:9092", "kafka://b:9092 eu, kafka://b:9092 us"),
    (f"kafka topic-pattern=orders-.* {BROKERS}=b:9092", "kafka://b:9092 orders-.*"),
    ("jdbc url=jdbc:mysql://db/shop?useSSL=false&password=p table-name=o", "mysql://db:3306 shop.o"),
    ("jdbc url=jdbc:mariadb://u:p@db:3307/shop table-name=other.o", "mysql://db:3307 other.o"),
    ("jdbc url=jdbc:postgresql://db/shop table-name=Orders", "postgres://db:5432 shop.public.orders"),
    ('jdbc url=jdbc:postgresql://db:6432/shop table-name=sales."O"', "postgres://db:6432 shop.sales.O"),
    ("jdbc url=jdbc:postgresql://db/shop?currentSchema=sales table-name=o", "postgres://db:5432 shop.sales.o"),
    ("jdbc url=jdbc:sqlserver://db;databaseName=shop;password=p table-name=o", "mssql://db:1433 shop.dbo.o"),
    ("jdbc url=jdbc:oracle:thin:@//db:1521/ORCL table-name=HR.O", "oracle://db:1521 ORCL.HR.O"),
    ("jdbc url=jdbc:oracle:thin:@db:1521:XE username=hr table-name=O", "oracle://db:1521 XE.hr.O"),
    ("jdbc url=jdbc:oracle:thin:hr/p@db:1521/XE table-name=O", "oracle://db:1521 XE.hr.O"),
    (
        "jdbc url=jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=db)(PORT=1522))(CONNECT_DATA=(SID=X))) table-name=HR.O",
        "oracle://db:1522 X.HR.O",
    ),
    ("jdbc url=jdbc:db2://db:50000/SHOP:currentSchema=S; table-name=O", "db2://db:50000 SHOP.S.O"),
    ("jdbc url=jdbc:trino://db:8080/lake/sales table-name=o", "trino://db:8080 lake.sales.o"),
    ("jdbc url=jdbc:clickhouse://db:8123/shop table-name=o", "clickhouse://db:8123 shop.o"),
    ("jdbc url=jdbc:snowflake://org-1.snowflakecomputing.com/?db=DW&schema=S table-name=O", "snowflake://org-1 DW.S.O"),
    (
        "jdbc url=jdbc:redshift://dw.c1.eu-west-1.redshift.amazonaws.com:5439/shop table-name=o",
        "redshift://dw.c1.eu-west-1.redshift.amazonaws.com:5439 shop.public.o",
    ),
    (f"mysql-cdc {CDC} port=3307 database-name=shop table-name=o", "mysql://db:3307 shop.o"),
    (f"mysql {CDC} database-name=shop table-name=o|p", "mysql://db:3306 shop.o, mysql://db:3306 shop.p"),
    (f"mysql-cdc {CDC} database-name=shop_[0-9]+ table-name=o", "mysql://db:3306 shop_[0-9]+.o"),
    (f"postgres-cdc {CDC} database-name=shop schema-name=sales table-name=o", "postgres://db:5432 shop.sales.o"),
    (f"sqlserver-cdc {CDC} database-name=shop table-name=sales.o", "mssql://db:1433 shop.sales.o"),
    (f"oracle-cdc {CDC} database-name=XE schema-name=HR table-name=O", "oracle://db:1521 XE.HR.O"),
    (f"db2-cdc {CDC} database-name=SHOP schema-name=S table-name=O", "db2://db:50000 SHOP.S.O"),
    ("mongodb-cdc hosts=b:27017,a:27017 database=shop collection=o", "mongodb://a:27017,b:27017 shop.o"),
    ("mongodb uri=mongodb://u:p@db/?tls=true database=shop collection=o", "mongodb://db:27017 shop.o"),
    ("filesystem path=s3a://lake/raw/o/", "s3://lake raw/o"),
    ("filesystem path=hdfs://nn/raw/o", "hdfs://nn:8020 /raw/o"),
    ("filesystem path=hdfs:///raw/o", "hdfs /raw/o"),
    ("filesystem path=file:///data/o.csv", "file /data/o.csv"),
    ("filesystem path=/data/o", "file /data/o"),
    ("filesystem path=oss://lake/o", "oss://lake o"),
    ("filesystem path=abfs://raw@lake.dfs.core.windows.net/o", "abfss://raw@lake.dfs.core.windows.net o"),
    ("hudi path=gs://lake/o", "gs://lake o"),
    ("delta table-path=s3://lake/o", "s3://lake o"),
    ("iceberg uri=thrift://store:9083 catalog-database=ods catalog-table=o", "hive://store:9083 ods.o"),
    ("iceberg catalog-type=hadoop warehouse=s3://lake/wh", "s3://lake wh/default_database/s"),
    ("elasticsearch-7 hosts=http://b:9200;http://a:9200 index=o", "elasticsearch://a:9200,b:9200 o"),
    ("kinesis stream=o aws.region=eu-west-1", "arn:aws:kinesis:eu-west-1 stream/o"),
    ("kinesis stream.arn=arn:aws:kinesis:eu-west-1:1234:stream/o", "arn:aws:kinesis:eu-west-1:1234 stream/o"),
    ("kinesis-legacy stream=eu;us", "arn:aws:kinesis stream/eu, arn:aws:kinesis stream/us"),
    ("dynamodb table-name=o aws.region=eu-west-1", "arn:aws:dynamodb:eu-west-1 table/o"),
    ("dynamodb table-name=arn:aws:dynamodb:eu-west-1:1234:table/o", "arn:aws:dynamodb:eu-west-1:1234 table/o"),
    ("firehose delivery-stream=o aws.region=eu-west-1", "arn:aws:firehose:eu-west-1 deliverystream/o"),
    ("sqs queue-url=https://sqs.eu-west-1.amazonaws.com/1234/o.fifo", "arn:aws:sqs:eu-west-1:1234 o.fifo"),
    ("sqs queue-url=http://local:4566/1234/o aws.region=eu-west-1", "arn:aws:sqs:eu-west-1:1234 o"),
    ("bigquery project=acme dataset=raw table=o", "bigquery acme.raw.o"),
    ("bigquery project-id=acme dataset=raw table=o", "bigquery acme.raw.o"),
    ("bigquery project=acme table=o", "flink default_catalog.default_database.s"),
    ("bigtable project=acme instance=main table=o", "bigtable://acme/main o"),
    ("spanner project=acme instance=main database=shop table=o", "spanner://acme:main shop.o"),
    ("spanner project=acme instance=main database=shop schema=sales table=o", "spanner://acme:main shop.sales.o"),
    ("pubsub project=acme topic=o", "pubsub topic:acme:o"),
    ("pubsub project=acme topic=o subscription=mine", "pubsub topic:acme:o"),
    ("pubsub projectName=acme subscription=o", "pubsub subscription:acme:o"),
    (
        "snowflake snowflake.url=org-1.snowflakecomputing.com snowflake.database=DW snowflake.schema=S table=O",
        "snowflake://org-1 DW.S.O",
    ),
    ("cassandra hosts=b,a:9042 port=9142 keyspace=shop table=o", "cassandra://a:9042,b:9142 shop.o"),
    ("rabbitmq uri=amqp://u:p@mq:5672 queue-name=o", "rabbitmq://mq:5672 o"),
    ("hbase-2.2 zookeeper.quorum=zk:2181 table-name=ns:o", "hbase://zk:2181 ns:o"),
    ("pulsar service-url=pulsar://b:6650 topics=o", "pulsar://b:6650 o"),
    ("doris fenodes=fe:8030 table.identifier=shop.o", "doris://fe:8030 shop.o"),
    ("starrocks jdbc-url=jdbc:mysql://fe:9030 database-name=shop table-name=o", "starrocks://fe:9030 shop.o"),
    ("clickhouse url=jdbc:clickhouse://db:8123/shop tableName=o", "clickhouse://db:8123 shop.o"),
    ("hologres endpoint=holo:80 dbname=shop tablename=o", "hologres://holo:80 shop.o"),
    ("sls endPoint=log.example project=web logStore=o", "sls://log.example web.o"),
    ("datagen rows-per-second=1", "flink default_catalog.default_database.s"),
    ("home-made colour=blue", "flink default_catalog.default_database.s"),
    ("kafka topic=o", "flink default_catalog.default_database.s"),
]


@pytest.mark.parametrize(("connector", "expected"), CONNECTORS)
def test_connector(connector, expected):
    script = f"CREATE TABLE s (a INT) WITH ({options(f'connector={connector}')}); SELECT * FROM s"

    assert inputs(script, "hive://elsewhere") == expected.split(", ")


def test_a_dynamodb_table_has_its_technology():
    address = address_of("arn:aws:dynamodb:eu-west-1")

    assert (address.technology.name, address.path("table/o.v2")) == ("Amazon DynamoDB", [("Table", "o.v2")])


def test_options_from_before_flink_1_11():
    legacy = options(f"connector.type=kafka connector.topic=o connector.{BROKERS}=b:9092")

    assert inputs(f"CREATE TABLE s (a INT) WITH ({legacy}); SELECT * FROM s") == ["kafka://b:9092 o"]


@pytest.mark.parametrize("sink", ["print", "blackhole"])
def test_a_sink_that_stores_nothing_belongs_to_the_job(sink):
    script = f"USE CATALOG c; CREATE TABLE d.t (a INT) WITH ('connector' = '{sink}'); INSERT INTO d.t TABLE d.s"

    assert links(script, "hive://store:9083") == ["hive://store:9083 d.s > flink default_catalog.d.t"]


CATALOGS = [
    ("type=hive hive.metastore.uris=thrift://store:9083", "hive://store:9083 ods.o"),
    ("type=hive hive-conf-dir=/opt/hive", "flink c.ods.o"),
    ("type=jdbc base-url=jdbc:mysql://db:3306 default-database=x", "mysql://db:3306 ods.o"),
    ("type=jdbc base-url=jdbc:postgresql://db:5432/ default-database=x", "postgres://db:5432 ods.public.o"),
    ("type=iceberg catalog-type=hive uri=thrift://store:9083 warehouse=s3://lake/wh", "hive://store:9083 ods.o"),
    ("type=iceberg catalog-type=rest uri=http://rest:8181/", "http://rest:8181 ods.o"),
    ("type=iceberg catalog-type=hadoop warehouse=hdfs://nn:8020/wh/", "hdfs://nn:8020 /wh/ods/o"),
    ("type=iceberg catalog-impl=org.apache.iceberg.aws.glue.GlueCatalog warehouse=s3://lake", "s3://lake ods.db/o"),
    ("type=paimon warehouse=file:/tmp/wh", "file /tmp/wh/ods.db/o"),
    ("type=paimon metastore=hive uri=thrift://store:9083 warehouse=s3://lake", "hive://store:9083 ods.o"),
    ("type=mysql hostname=db", "mysql://db:3306 ods.o"),
    ("type=generic_in_memory", "flink default_catalog.ods.o"),
]


@pytest.mark.parametrize(("catalog", "expected"), CATALOGS)
@pytest.mark.parametrize("reading", ["SELECT * FROM c.ods.o", "USE CATALOG c; USE ods; TABLE o", "USE c.ods; TABLE o"])
def test_catalog(catalog, reading, expected):
    assert inputs(f"CREATE CATALOG c WITH ({options(catalog)}); {reading}") == [expected]


def test_a_catalog_starts_in_its_default_database():
    catalog = options("type=jdbc base-url=jdbc:postgresql://db default-database=shop")

    assert inputs(f"CREATE CATALOG c WITH ({catalog}); USE CATALOG c; TABLE `sales.o`") == [
        "postgres://db:5432 shop.sales.o"
    ]


@pytest.mark.parametrize(
    ("script", "namespace", "expected"),
    [
        ("TABLE o", None, "flink default_catalog.default_database.o"),
        ("TABLE c.ods.o", None, "flink c.ods.o"),
        ("TABLE o", "kafka://b:9092", "kafka://b:9092 o"),
        ("TABLE ods.o", "hive://store", "hive://store ods.o"),
        ("USE CATALOG c; TABLE ods.o", "hive://store", "hive://store ods.o"),
        ("USE CATALOG c; TABLE other.ods.o", "hive://store", "flink other.ods.o"),
        ("CREATE CATALOG c WITH ('type' = 'hive'); TABLE c.ods.o", "hive://store", "hive://store ods.o"),
        ("TABLE c.ods.o", "workspace-1", "workspace-1 c.ods.o"),
    ],
)
def test_a_table_without_an_address(script, namespace, expected):
    assert inputs(script, namespace) == [expected]
