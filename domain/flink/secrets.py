"""Blanks the secrets of a Flink script, and leaves every line where it was."""

from domain.flink.dialect import Flink
from domain.secrets.sql import blank_sql
from domain.sql.tokens import tokenize


def blank_script(script: str) -> str:
    """Refuses a script with an open quote, in which no one can tell where a secret ends."""
    tokenize(script, Flink())
    return blank_sql(script)
