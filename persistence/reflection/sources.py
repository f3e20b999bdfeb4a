"""Which reader a database's location calls for."""

import re
from pathlib import Path
from urllib.parse import unquote

from domain.collecting.survey import Survey
from domain.errors import InvalidInputError
from persistence.reflection.others import survey_other
from persistence.reflection.postgres import survey_postgres
from persistence.reflection.sqlite import survey_sqlite

_URL = re.compile(r"(\w+)(?:\+\w+)?://(.*)", re.DOTALL)


def survey_database(location: str, namespace: str | None) -> Survey:
    """Reads the whole catalog or raises. A partial result would archive the tables that it lacks."""
    url = _URL.fullmatch(location.strip())
    if url is None:
        return survey_sqlite(Path(location).expanduser(), namespace)
    scheme, rest = url[1].lower(), url[2]
    if scheme == "sqlite":
        if not rest.startswith("/"):
            raise InvalidInputError("Write a SQLite URL as sqlite:///relative.db or sqlite:////absolute.db")
        return survey_sqlite(Path(unquote(rest[1:].partition("?")[0])).expanduser(), namespace)
    if scheme in ("postgres", "postgresql"):
        return survey_postgres(url[0], namespace)
    # Part of such a password would be read as the host, and so be shown.
    if rest.count("@") > 1 or ("@" in rest and re.search("[/?#]", rest.partition("@")[0])):
        raise InvalidInputError("The database URL is not valid: percent-encode any @ / ? or # in its user and password")
    return survey_other(url[0], namespace)
