"""The shop's pipelines, and their last three nights."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from api.demo import datasets as data
from api.demo.events import PRODUCER, Dataset, Job, Json, check_event, parent_events
from api.demo.plans import plan_migration
from api.workers.backlog import work_off
from api.workers.indexer import index_all
from domain.access import Sender
from domain.events.decoder import Decoder
from domain.limits import Limits
from persistence.database import Database
from persistence.intake.events import store_events

_NIGHTS = 3
model = partial(Job, "dbt", parent="dbt-run-shop")


def _copy(dag: str, task: str, source: Dataset, target: Dataset, rows: int) -> Job:
    return Job(
        "airflow", f"{dag}.{task}", f"Copies {source.name} to {target.name}.", [source], target, parent=dag, rows=rows
    )


STREAMS = [
    Job("flink", "capture_orders", "Publishes each change to an order.", [data.orders], data.order_changes),
    Job("flink", "archive_orders", "Appends order changes to the lake.", [data.order_changes], data.lake_orders),
    Job("flink", "archive_page_views", "Appends page views to the lake.", [data.page_views], data.lake_views),
    Job(
        "flink",
        "score_orders",
        "Flags large orders that follow hardly any browsing.",
        [data.order_changes, data.page_views],
        data.fraud_alerts,
        {"score": [data.order_changes["total"].by("TRANSFORMATION"), data.page_views["viewed_at"].by("AGGREGATION")]},
        [data.order_changes["customer_id"].by("JOIN"), data.page_views["customer_id"].by("JOIN")],
    ),
]

SESSIONS = Job(
    "spark",
    "build_sessions",
    "Groups page views into visits.",
    [data.lake_views],
    data.sessions,
    {"views": [data.lake_views["viewed_at"].by("AGGREGATION", "count(viewed_at)")]},
    [data.lake_views["session_id"].by("GROUP_BY")],
    rows=84_310,
)

MODELS = [
    model(
        "shop.stg_orders",
        "Drops cancelled orders and converts the rest to euros.",
        [data.raw_orders, data.raw_rates],
        data.stg_orders,
        {
            "TOTAL_EUR": [
                each.by("TRANSFORMATION", "total * rate") for each in (data.raw_orders["TOTAL"], data.raw_rates["RATE"])
            ]
        },
        [
            data.raw_orders["STATUS"].by("FILTER", "status <> 'cancelled'"),
            *(data.raw_orders[column].by("JOIN") for column in ("CURRENCY", "ORDERED_AT")),
            *(data.raw_rates[column].by("JOIN") for column in ("CURRENCY", "DAY")),
        ],
        "select o.order_id, o.customer_id, o.total * r.rate as total_eur, o.ordered_at\n"
        "from dw.raw.orders o\n"
        "join dw.raw.exchange_rates r on r.currency = o.currency and r.day = o.ordered_at::date\n"
        "where o.status <> 'cancelled'",
        rows=201_877,
    ),
    model(
        "shop.dim_customers",
        "Hashes email addresses.",
        [data.raw_customers],
        data.dim_customers,
        {"EMAIL_HASH": [data.raw_customers["EMAIL"].by("TRANSFORMATION", "sha2(email)", masking=True)]},
        sql="select customer_id, sha2(email) as email_hash, country from dw.raw.customers",
        rows=48_022,
    ),
    model(
        "shop.fct_orders",
        "Takes refunds off each order.",
        [data.stg_orders, data.raw_refunds],
        data.fct_orders,
        {"NET_EUR": [each.by("TRANSFORMATION") for each in (data.stg_orders["TOTAL_EUR"], data.raw_refunds["AMOUNT"])]},
        [data.stg_orders["ORDER_ID"].by("JOIN"), data.raw_refunds["ORDER_ID"].by("JOIN")],
        "select o.order_id, o.customer_id, o.total_eur - coalesce(r.amount, 0) as net_eur, o.ordered_at\n"
        "from dw.staging.stg_orders o\n"
        "left join dw.raw.refunds r on r.order_id = o.order_id",
        rows=201_877,
    ),
    model(
        "shop.daily_revenue",
        "Adds up orders by day.",
        [data.fct_orders],
        data.daily_revenue,
        {
            "DAY": [data.fct_orders["ORDERED_AT"].by("TRANSFORMATION")],
            "NET_REVENUE": [data.fct_orders["NET_EUR"].by("AGGREGATION", "sum(net_eur)")],
            "ORDERS": [data.fct_orders["ORDER_ID"].by("AGGREGATION", "count(order_id)")],
        },
        [data.fct_orders["ORDERED_AT"].by("GROUP_BY")],
        "select ordered_at::date as day, sum(net_eur) as net_revenue, count(order_id) as orders\n"
        "from dw.core.fct_orders\n"
        "group by 1",
        rows=730,
        tags=("finance",),
    ),
    model(
        "shop.customer_value",
        "Adds up each customer's orders and visits.",
        [data.dim_customers, data.fct_orders, data.raw_sessions],
        data.customer_value,
        {
            "LIFETIME_EUR": [data.fct_orders["NET_EUR"].by("AGGREGATION")],
            "VISITS": [data.raw_sessions["SESSION_ID"].by("AGGREGATION")],
        },
        [table["CUSTOMER_ID"].by("JOIN") for table in (data.dim_customers, data.fct_orders, data.raw_sessions)],
        rows=48_022,
    ),
    model(
        "shop.product_sales",
        "Adds up the units sold in each category.",
        [data.raw_products, data.raw_items],
        data.product_sales,
        {"UNITS": [data.raw_items["QUANTITY"].by("AGGREGATION")]},
        [table["PRODUCT_ID"].by("JOIN") for table in (data.raw_products, data.raw_items)],
        rows=24,
    ),
]

PUBLISHING = [
    _copy("publish", "revenue_dashboard", data.daily_revenue, data.revenue_dashboard, 730),
    _copy("publish", "finance_export", data.daily_revenue, data.finance_export, 730),
    Job(
        "airflow",
        "publish.customer_segments",
        "Sorts customers into segments by what they spend.",
        [data.customer_value],
        data.segments,
        {"segment": [data.customer_value["LIFETIME_EUR"].by("CONDITIONAL", "case when lifetime_eur > 500")]},
        parent="publish",
        rows=48_022,
    ),
    Job(
        "airflow",
        "publish.mailing_list",
        "Lists the customers who get the newsletter.",
        [data.raw_customers],
        data.mailing_list,
        {"contact": [data.raw_customers["EMAIL"].by("TRANSFORMATION", "lower(email)")]},
        parent="publish",
        rows=31_540,
    ),
    replace(_copy("publish", "mailing_export", data.mailing_list, data.mailing_export, 31_540), knows_columns=False),
    Job("airflow", "publish.check_revenue", "Alerts when a day is missing.", [data.daily_revenue], parent="publish"),
]


def _loading(refunds: Dataset, products: Dataset) -> list[Job]:
    copy = partial(_copy, "load_warehouse")
    return [
        copy("orders", data.lake_orders, data.raw_orders, 210_455),
        copy("order_items", data.order_items, data.raw_items, 533_019),
        copy("customers", data.customers, data.raw_customers, 48_022),
        copy("products", products, data.raw_products, 1_870),
        copy("refunds", refunds, data.raw_refunds, 6_113),
        copy("exchange_rates", data.rates_file, data.raw_rates, 21_900),
        copy("sessions", data.sessions, data.raw_sessions, 84_310),
    ]


def _night(first: datetime, night: int, refunds: Dataset, errors: dict[str, str]) -> Iterator[Json]:
    loading = _loading(refunds, data.branded_products if night == _NIGHTS else data.products)
    results = {("unique", "ORDER_ID"): True, ("not_null", "NET_EUR"): not errors}
    yield check_event(data.fct_orders, first + timedelta(days=night - 1, hours=3, minutes=30), results)
    for hour, jobs in enumerate(([SESSIONS], loading, MODELS, PUBLISHING), 1):
        start = first + timedelta(days=night - 1, hours=hour)
        for number, job in enumerate(jobs):
            yield from job.events(start + timedelta(minutes=3 * number), errors.get(job.name))
        if jobs[0].parent:
            failed = any(job.name in errors for job in jobs)
            yield from parent_events(
                jobs[0].tool, jobs[0].parent, f"{jobs[0].parent}-{night}", start, start + timedelta(minutes=25), failed
            )


def demo_events(now: datetime) -> Iterator[Json]:
    """After the first night, refunds move to a new table.

    On the last, products gain a column, the exchange rates fail to load, and a test of the orders fails for that.
    """
    first = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=_NIGHTS)
    for stream in STREAMS:
        yield from stream.events(first)
    yield from _night(first, 1, data.legacy_refunds, {})
    dropped = data.legacy_refunds.json(lifecycleStateChange={"lifecycleStateChange": "DROP"})
    yield {"eventTime": (first + timedelta(hours=15)).isoformat(), "producer": PRODUCER, "dataset": dropped}
    yield from _night(first, 2, data.refunds, {})
    error = {"load_warehouse.exchange_rates": "Numeric value 'n/a' is not recognized in column RATE"}
    yield from _night(first, 3, data.refunds, error)


async def load_demo(database: Database) -> None:
    decoder = Decoder(limits := Limits())
    events = [decoder.decode(event, Sender("demo")) for event in demo_events(datetime.now(UTC))]
    await database.write(lambda db: store_events(db, events, limits))
    await work_off(database, limits)
    await database.write(plan_migration)
    await index_all(database)
