"""Airflow's Athena operator lists the location of a query's result files as one more output."""

import re
from collections.abc import Iterator, Sequence

from domain import openlineage
from domain.history.names import Contents
from domain.json_values import value_at

_QUERY_ID = re.compile(r"(?:\A|/)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:/|(?:-manifest)?\.\w+)?\Z")


def contents_of(
    inputs: Sequence[openlineage.Dataset], outputs: Sequence[openlineage.Dataset]
) -> Iterator[tuple[openlineage.Dataset, Contents]]:
    """Some releases name the query's own file, and others only its folder, with a leading slash.

    The folder of a SELECT's results may be where its author wants the data, and so may one that other jobs write.
    """
    paths = [each for each in outputs if each.namespace.startswith("s3://") and not value_at(each.facets, "symlinks")]
    if not paths or not _has_athena([*inputs, *outputs]):
        yield from ((each, Contents.DATA) for each in paths if each.name.startswith("/"))
        return
    for each in (each for each in paths if not each.facets):
        if _QUERY_ID.search(each.name) or (each.name.startswith("/") and _has_athena(outputs)):
            yield each, Contents.QUERY_RESULTS


def _has_athena(datasets: Sequence[openlineage.Dataset]) -> bool:
    return any(each.namespace.startswith("awsathena:") for each in datasets)
