"""Blanks the secrets of a Flink script, and leaves every line where it was."""

from domain.flink.literals import tokens_of, with_plain_strings
from domain.secrets.sql import blank_sql


def blank_script(script: str) -> str:
    """Refuses a script with an open quote, in which no one can tell where a secret ends."""
    tokens_of(script)
    blanked = blank_sql(script)
    # Escapes and continued strings can hide a secret. The author's spelling stays unless they do.
    plain = with_plain_strings(blanked)
    if plain != blanked and (safer := blank_sql(plain)) != plain:
        return safer
    return blanked
