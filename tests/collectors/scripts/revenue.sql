-- Revenue by region and minute, and a list of large orders. Größen in EUR.
SET 'execution.checkpointing.interval' = '30 s';

CREATE TEMPORARY TABLE orders (
  order_id    BIGINT,
  customer_id BIGINT,
  price       DECIMAL(10, 2) COMMENT 'Of one unit',
  units       INT,
  amount      AS price * units,
  placed_at   TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  seen_at     AS PROCTIME(),
  WATERMARK FOR placed_at AS placed_at - INTERVAL '5' SECOND
) WITH (
  'connector' = 'kafka',
  'topic' = 'orders',
  'properties.bootstrap.servers' = 'kafka-2:9092,kafka-1:9092',
  'properties.sasl.jaas.config' = 'PlainLoginModule required username="flink" password="hunter2";',
  'format' = 'json'
);

CREATE TEMPORARY TABLE customers (
  id     BIGINT,
  region STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'jdbc',
  'url' = 'jdbc:postgresql://db/shop',
  'table-name' = 'customers',
  'username' = 'flink',
  'password' = 'hunter2'
);

CREATE TEMPORARY TABLE revenue (
  minute_start TIMESTAMP(3),
  region       STRING,
  total        DECIMAL(14, 2)
) COMMENT 'Revenue by region' WITH (
  'connector' = 'jdbc',
  'url' = 'jdbc:mysql://reports:3307/sales?user=flink&password=hunter2',
  'table-name' = 'revenue'
);

CREATE TEMPORARY TABLE large_orders (order_id BIGINT)
WITH ('connector' = 'filesystem', 'path' = 's3a://lake/2026-03-02/large_orders/', 'format' = 'parquet');

CREATE TEMPORARY VIEW located AS
SELECT o.amount, o.placed_at, c.region
FROM orders AS o
JOIN customers FOR SYSTEM_TIME AS OF o.seen_at AS c ON o.customer_id = c.id;

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO revenue
  SELECT window_start, region, SUM(amount)
  FROM TABLE(TUMBLE(TABLE located, DESCRIPTOR(placed_at), INTERVAL '1' MINUTE))
  GROUP BY window_start, window_end, region;

  INSERT INTO large_orders SELECT order_id FROM orders WHERE units > 100;
END;
