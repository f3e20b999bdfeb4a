CREATE SCHEMA "Sales";
CREATE SCHEMA scratch;
CREATE TABLE customers (id int, "Full Name" varchar(80), region text);
CREATE TABLE "Customers" ("ID" int, id int);
CREATE TABLE "v1.2" (id int);
CREATE TABLE scratch.notes (id int);
COMMENT ON TABLE customers IS 'Who buys';
COMMENT ON COLUMN customers.region IS 'Where they live';

CREATE TABLE "Sales".orders (customer int, amount numeric(9, 2), day date) PARTITION BY RANGE (day);
CREATE TABLE "Sales".orders_old PARTITION OF "Sales".orders DEFAULT;

CREATE VIEW everyone AS SELECT * FROM customers;
CREATE VIEW other_case (a) AS SELECT "ID" FROM "Customers";
CREATE VIEW "Sales".old AS SELECT amount FROM "Sales".orders_old;
CREATE MATERIALIZED VIEW "Sales"."Revenue" AS
  SELECT e."Full Name" AS who, sum(o.amount) AS total
  FROM "Sales".orders o JOIN everyone e ON e.id = o.customer
  WHERE e.region IN ('north', 'south') GROUP BY 1;
CREATE VIEW catalogued AS SELECT relname FROM pg_class;
CREATE VIEW constants AS VALUES (1, 2);
CREATE VIEW odd AS SELECT id FROM customers ORDER BY id USING OPERATOR(pg_catalog.<), region USING ~<~;
