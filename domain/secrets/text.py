"""Blanks the secrets in names, and in text that is not known to be SQL."""

import re
from functools import lru_cache
from itertools import chain

from domain.secrets.calls import FUNCTIONS, function_named, secrets_in_calls
from domain.secrets.commands import CLIENTS, secrets_in_commands
from domain.secrets.edits import edited, until_stable
from domain.secrets.formats import known_phrases, known_tokens, webhooks
from domain.secrets.names import NAME, has_root, is_possibly_secret, is_surely_secret
from domain.secrets.settings import secret_settings
from domain.secrets.urls import passwords_in_name, secrets_in_urls

_NAME = re.compile(NAME)
# In SQL, a word before a comma or a closing bracket is given no value: insert into t (token, price).
_NAME_IN_SQL = re.compile(rf"{NAME}(?:`?[,)])?+")
_GAP = re.compile(r"[^\w.`-](?![Kk]ey)|``")
_SHORTEST_TOKEN, _LONGEST_CACHED = 15, 200
_SLICE, _FEW_WORDS = 100_000, 500
_TAKERS = {name.rpartition(".")[2] for name in (*FUNCTIONS, *CLIENTS)}


def blank_urls(name: str) -> str:
    return until_stable(_blank_name_once, name)


def blank_text(text: str) -> str:
    return until_stable(blank_text_once, text)


def _blank_name_once(name: str) -> str:
    return edited(name, chain(secrets_in_urls(name), passwords_in_name(name), webhooks(name), known_tokens(name)))


def blank_text_once(text: str) -> str:
    finders = [secrets_in_urls, known_phrases]
    if has_telling_word(text):
        finders += [secret_settings, secrets_in_commands, secrets_in_calls, known_tokens]
    return edited(text, chain.from_iterable(find(text) for find in finders))


def has_telling_word(text: str, *, in_sql: bool = False) -> bool:
    """Whether a word may be a token, or names a secret or something that takes one. Most texts have no such word."""
    start = 0
    while start < len(text):
        # All the words of a large text would take many times its memory.
        gap = _GAP.search(text, start + _SLICE) if len(text) > start + _SLICE else None
        end = gap.end() if gap else len(text)
        words = set((_NAME_IN_SQL if in_sql else _NAME).findall(text, start, end))
        if len(words) < _FEW_WORDS or _may_tell(" ".join(words)):
            is_short = max(map(len, words), default=0) <= _LONGEST_CACHED
            if any(map(_is_short_word_telling if is_short else _is_telling, words)):
                return True
        start = end
    return False


def _may_tell(words: str) -> bool:
    """A rough test of many words at once, which is much quicker than one of each."""
    parts = words.lower().replace(".", " ").split()
    return has_root(words) or not _TAKERS.isdisjoint(parts) or any(known_tokens(words))


def _is_telling(word: str) -> bool:
    if len(word) >= _SHORTEST_TOKEN and any(known_tokens(word)):
        return True
    if word[-1] in ",)":
        return is_surely_secret(word)
    return is_possibly_secret(word) or function_named(word.lower()) in FUNCTIONS or word.removesuffix(".exe") in CLIENTS


_is_short_word_telling = lru_cache(maxsize=20_000)(_is_telling)
