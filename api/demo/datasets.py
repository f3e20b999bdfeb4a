"""An online shop's data: operational databases, topics, a lake, a warehouse and what it serves."""

from dataclasses import replace
from functools import partial

from api.demo.events import Dataset

shop = partial(Dataset, "postgres://shop-db.example.com:5432", owner="checkout")
billing = partial(Dataset, "mysql://billing-db.example.com:3306", owner="payments")
topic = partial(Dataset, "kafka://events.example.com:9092", owner="streaming")
lake = partial(Dataset, "s3://shop-lake", owner="data-platform")
warehouse = partial(Dataset, "snowflake://shop-analytics", owner="analytics")
serving = partial(Dataset, "postgres://reporting-db.example.com:5432", owner="reporting")

_ORDER = "order_id bigint, customer_id bigint, status text, currency text, total numeric, ordered_at timestamp"
_ITEM = "order_id bigint, product_id bigint, quantity integer, price numeric"
_PRODUCT = "product_id bigint, title text, category text"
_CUSTOMER = "customer_id bigint, email text, country text"
_REFUND = "refund_id bigint, order_id bigint, amount numeric"
_RATE = "day date, currency text, rate numeric"
_VIEW = "session_id text, customer_id bigint, product_id bigint, viewed_at timestamp"
_REVENUE = "day date, net_revenue numeric, orders integer"
_PERSONAL = {"tags": {"tags": [{"key": "pii", "value": "true", "field": "email"}]}}
_BOARD = {"unique_id": "exposure.shop.revenue_overview", "name": "revenue_overview", "type": "dashboard"}
_ON_DASHBOARD = {"dbt_exposures": {"exposures": [_BOARD]}}
_IS_VIEW = {"datasetType": {"datasetType": "VIEW"}}


def _in_catalog(table: str) -> dict[str, object]:
    identifier = {"namespace": "hive://metastore.example.com:9083", "name": table, "type": "TABLE"}
    return {"symlinks": {"identifiers": [identifier]}}


orders = shop("shop.public.orders", _ORDER, "One row for each order placed at checkout.")
order_items = shop("shop.public.order_items", _ITEM, "The lines of each order.")
products = shop("shop.public.products", _PRODUCT, "Everything on sale.")
branded_products = replace(products, columns=f"{_PRODUCT}, brand text")
customers = shop("shop.public.customers", _CUSTOMER, "Registered customers.", facets=_PERSONAL)
refunds = billing("billing.refunds", _REFUND, "Money paid back to customers.")
legacy_refunds = billing("billing.refunds_legacy", _REFUND, "Refunds as the old billing service kept them.")

order_changes = topic("shop.orders.changes", _ORDER, "Every change to an order, from the database's log.")
page_views = topic("web.page_views", _VIEW, "Product pages viewed in the web shop.")
fraud_alerts = topic("risk.fraud_alerts", "order_id bigint, score double", "Orders that look suspicious.")

rates_file = lake("landing/exchange_rates.csv", _RATE, "Exchange rates, as the bank delivers them.")
lake_orders = lake("raw/orders", _ORDER, "The history of orders.", facets=_in_catalog("lake.orders"))
lake_views = lake("raw/page_views", _VIEW, "The history of page views.", facets=_in_catalog("lake.page_views"))
sessions = lake(
    "curated/sessions",
    "session_id text, customer_id bigint, views integer",
    "Page views grouped into visits.",
    facets=_in_catalog("lake.sessions"),
)
mailing_export = lake(
    "exports/marketing/mailing.csv", "recipient text", "Collected by the agency that sends newsletters."
)
finance_export = lake("exports/finance/revenue.csv", _REVENUE, "Collected each morning by the accounting system.")

raw_orders = warehouse("DW.RAW.ORDERS", _ORDER.upper(), "Orders as loaded from the lake.")
raw_items = warehouse("DW.RAW.ORDER_ITEMS", _ITEM.upper(), "Order lines as loaded from the shop.")
raw_customers = warehouse("DW.RAW.CUSTOMERS", _CUSTOMER.upper(), "Customers as loaded.")
raw_products = warehouse("DW.RAW.PRODUCTS", _PRODUCT.upper(), "Products as loaded from the shop.")
raw_refunds = warehouse("DW.RAW.REFUNDS", _REFUND.upper(), "Refunds as loaded from billing.")
raw_rates = warehouse("DW.RAW.EXCHANGE_RATES", _RATE.upper(), "The euro rate of each currency, by day.")
raw_sessions = warehouse("DW.RAW.SESSIONS", sessions.columns.upper(), "Visits as loaded from the lake.")
stg_orders = warehouse(
    "DW.STAGING.STG_ORDERS",
    "ORDER_ID BIGINT, CUSTOMER_ID BIGINT, TOTAL_EUR NUMERIC, ORDERED_AT TIMESTAMP",
    "Orders that were not cancelled, in euros.",
    facets=_IS_VIEW,
)
dim_customers = warehouse(
    "DW.CORE.DIM_CUSTOMERS", "CUSTOMER_ID BIGINT, EMAIL_HASH TEXT, COUNTRY TEXT", "Customers, without personal data."
)
fct_orders = warehouse(
    "DW.CORE.FCT_ORDERS",
    "ORDER_ID BIGINT, CUSTOMER_ID BIGINT, NET_EUR NUMERIC, ORDERED_AT TIMESTAMP",
    "One row for each order, net of refunds.",
)
daily_revenue = warehouse(
    "DW.MARTS.DAILY_REVENUE", _REVENUE.upper(), "Revenue in euros by day, net of refunds.", facets=_ON_DASHBOARD
)
customer_value = warehouse(
    "DW.MARTS.CUSTOMER_VALUE",
    "CUSTOMER_ID BIGINT, COUNTRY TEXT, LIFETIME_EUR NUMERIC, VISITS INTEGER",
    "What each customer has spent, and how often they visit.",
)
product_sales = warehouse("DW.MARTS.PRODUCT_SALES", "CATEGORY TEXT, UNITS INTEGER", "Units sold in each category.")

revenue_dashboard = serving("reporting.public.revenue_dashboard", _REVENUE, "Behind the revenue dashboard.")
segments = serving("reporting.public.customer_segments", "customer_id bigint, segment text", "For campaigns.")
mailing_list = serving("reporting.public.mailing_list", "customer_id bigint, contact text", "Who gets the newsletter.")
