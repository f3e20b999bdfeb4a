from typing import NewType

import strawberry
from strawberry.scalars import JSON
from strawberry.types.scalar import ScalarDefinition

from domain.instants import format_instant, parse_instant

DateTime = NewType("DateTime", int)
BigInt = NewType("BigInt", int)


def _parse_time(value: object) -> int:
    if not isinstance(value, str):
        raise TypeError("A time is written as text, such as 2026-03-02T10:00:00Z")
    return parse_instant(value)


SCALARS: dict[object, ScalarDefinition] = {
    DateTime: strawberry.scalar(
        name="DateTime",
        description="A time in ISO 8601. Answers are in UTC, and so is an argument that names no zone.",
        serialize=format_instant,
        parse_value=_parse_time,
    ),
    BigInt: strawberry.scalar(
        name="BigInt", description="A whole number that may be beyond 32 bits, as a JSON number.", serialize=int
    ),
    JSON: strawberry.scalar(name="JSON", description="Any JSON value.", serialize=lambda value: value),
}
