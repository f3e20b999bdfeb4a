"""GET /metrics."""

from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from api.auth.authenticator import Authenticator
from api.telemetry.metrics import counted
from domain.access import Permission
from domain.errors import UnavailableError
from persistence.backlog import backlog_size
from persistence.database import Database
from persistence.unreadable import count_unreadable

_READ_SECONDS = 5


@dataclass
class _Scrape:
    gauges: list[Metric]

    def collect(self) -> list[Metric]:
        return [*counted(), *self.gauges]


@dataclass
class MetricsEndpoint:
    authenticator: Authenticator
    database: Database

    async def get(self, request: Request) -> Response:
        caller = await self.authenticator.caller(request.headers.get("authorization", ""))
        caller.require(Permission.READ)
        text = await run_in_threadpool(generate_latest, _Scrape(await self._gauges()))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _gauges(self) -> list[Metric]:
        """The gauges come from the database, so every worker and replica gives the same."""
        try:
            async with self.database.reading(_READ_SECONDS) as snapshot:
                backlog, unreadable = await backlog_size(snapshot), await count_unreadable(snapshot)
        except (UnavailableError, TimeoutError):
            return []
        return [
            GaugeMetricFamily("catchment_backlog", "Pieces of work that wait to be done in the background.", backlog),
            GaugeMetricFamily("catchment_unreadable_messages", "Kafka messages that are kept aside.", unreadable),
        ]
