import sys
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt

from domain.errors import LimitError, TooLargeError

MEGABYTE = 2**20

Limit = Literal[
    "max_walk_depth",
    "max_nodes",
    "max_page_size",
    "max_query_depth",
    "max_query_aliases",
    "max_query_tokens",
    "max_query_bytes",
    "max_query_objects",
    "max_query_seconds",
    "max_payload_seconds",
    "max_batch_operations",
    "max_event_bytes",
    "max_body_bytes",
    "max_name_length",
    "max_run_links",
    "max_csv_rows",
    "max_sql_bytes",
    "max_sql_seconds",
]


class Limits(BaseModel):
    max_walk_depth: PositiveInt = 50
    max_nodes: PositiveInt = 50_000
    max_page_size: PositiveInt = 1_000
    max_query_depth: PositiveInt = 20
    max_query_aliases: PositiveInt = 100
    max_query_tokens: PositiveInt = 5_000
    max_query_bytes: PositiveInt = 16 * MEGABYTE
    max_query_objects: PositiveInt = 500_000
    max_query_seconds: PositiveFloat = 30
    max_payload_seconds: PositiveFloat = 2
    max_batch_operations: PositiveInt = 100
    max_event_bytes: PositiveInt = 32 * MEGABYTE
    max_body_bytes: PositiveInt = 128 * MEGABYTE
    max_name_length: PositiveInt = 8_000
    max_run_links: PositiveInt = 250_000
    max_csv_rows: PositiveInt = 50_000
    max_sql_bytes: PositiveInt = MEGABYTE
    max_sql_seconds: PositiveFloat = 10
    decoder_cache_bytes: NonNegativeInt = 32 * MEGABYTE

    def without_settings(self) -> "Limits":
        """The server's settings are a subclass, with secrets that must not travel to another process."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    def for_stored_events(self) -> "Limits":
        """The limits for reading stored events. One that was accepted under higher limits must not be lost now."""
        return self.model_copy(update={"max_name_length": sys.maxsize, "max_run_links": sys.maxsize})

    def check(self, limit: Limit, amount: float, what: str) -> None:
        if amount > getattr(self, limit):
            raise self.exceeded(limit, what)

    def exceeded(self, limit: Limit, what: str) -> LimitError:
        error = TooLargeError if limit.endswith("_bytes") else LimitError
        return error(f"{what} exceeds the limit of {getattr(self, limit)} (CATCHMENT_{limit.upper()})")
