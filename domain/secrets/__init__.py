"""Blanks passwords, tokens and keys. Each function takes linear time, and leaves its own result unchanged."""

from domain.secrets.commands import blank_arguments
from domain.secrets.edits import BLANK, until_stable
from domain.secrets.formats import KNOWN_TOKEN
from domain.secrets.names import is_harmless, is_possibly_secret
from domain.secrets.sql import blank_sql, blank_sql_or_text
from domain.secrets.text import blank_text, blank_urls

__all__ = [
    "BLANK",
    "KNOWN_TOKEN",
    "blank_arguments",
    "blank_sql",
    "blank_sql_or_text",
    "blank_text",
    "blank_urls",
    "is_harmless",
    "is_possibly_secret",
    "until_stable",
]
