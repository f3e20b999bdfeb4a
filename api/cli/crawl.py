"""The `crawl` command."""

from datetime import UTC, datetime
from typing import Annotated

from typer import Argument, Option, echo

from api.cli.common import clean_namespace
from api.collectors.delivery import Outlet, TokenOption, UrlOption, warn
from domain.collecting.crawling import crawl_events, tables_within
from persistence.reflection.sources import survey_database


def crawl_command(
    source: Annotated[
        str,
        Argument(help="A postgresql:// URL, a SQLite file, or a SQLAlchemy URL.", envvar="CATCHMENT_SOURCE"),
    ],
    schema: Annotated[list[str] | None, Option(help="Only this schema. May be repeated.")] = None,
    namespace: Annotated[
        str | None, Option(help="How other producers name the server, if not as the URL does.")
    ] = None,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Read a database's tables, columns and views, and print or send them as OpenLineage events."""
    outlet = Outlet(url, token)
    # Taken before reading, so that whatever a pipeline reports meanwhile is newer than the crawl.
    at = datetime.now(UTC)
    survey = survey_database(source, clean_namespace(namespace))
    schemas = schema or survey.chosen_schemas
    found = [survey.tables[name] for name in tables_within(survey, schemas)]
    outlet.send(crawl_events(survey, schemas, at, warn))
    views = sum(table.is_view for table in found)
    echo(f"Crawled {survey.namespace}. Tables: {len(found) - views:,}. Views: {views:,}.", err=True)
