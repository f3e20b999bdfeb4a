import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def run_order(path: str) -> str:
    """A key that sorts files as migrations run: V2 before V10, and Flyway's repeatable `R__` files last."""
    # Diesel writes its times with dashes and without.
    path = re.sub(r"(?<![^/])\d{4}-\d\d-\d\d-\d{6}", lambda time: time[0].replace("-", ""), path)
    return re.sub(r"\d+", lambda number: number[0].zfill(20), re.sub(r"(?<![^/])R__", "~", path))


def series_of(path: str) -> str | None:
    """What the numbered migrations of one folder have in common: `db/V` for `db/V2__add.sql`. None without a number."""
    # Some tools number a folder for each migration, and call all the files alike.
    folder, _, name = re.sub(r"/(?:up|migration)\.\w+\Z", "", path).rpartition("/")
    numbered = re.match(r"(\D*)\d", name)
    return numbered and f"{re.sub(r'[0-9]', '', folder)}/{numbered[1]}"
