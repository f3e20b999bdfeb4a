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
    """What the migrations of one series have in common: `db/V` for `db/V2__add.sql`. None if it has no number."""
    if in_file_name := re.fullmatch(r"((?:.*/)?[^/\d]*)\d[^/]*", path):
        return re.sub(r"\d", "", in_file_name[1])
    # As in `db/002_add/up.sql`.
    in_folder_name = re.fullmatch(r"(.*/|)\d[^/]*(/[^/]*)", path)
    return in_folder_name and re.sub(r"\d", "", in_folder_name[1]) + in_folder_name[2]
