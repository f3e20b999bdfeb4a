"""Blanks passwords, tokens and keys in text."""

import re

BLANK = "***"

# Matched at the end of a setting's name. A bare "key" is no secret: unique_key, partition_key, a tag's key.
_SECRET_NAME = r"""(?:
    (?: passw(?:or)?d | passphrase | secret(?!ar) | credential | jaas
      | (?:api|access|account|app|auth|client|encryption|license|master|private|shared|signing|ssh|ssl)
        [_.\-]? key
    ) [\w.\-]{0,100}+
  | token | pwd | authorization | cookie | signature | [_.\-]pass | user[_.]info
  | (?<![a-z0-9]) (?:sig|sas|auth)
)"""
# A double-quoted word before a dot is an SQL identifier, and a quote before a space closes a string.
_QUOTED = r"""(?: '(?!\s) (?:[^'\\]|\\.|'')++ ' | "(?!\s) (?:[^"\\]|\\.)++ " (?!\.) )"""
_BARE = r"""(?: \{[^}]{0,500}\} | [^\s&;'"]++ )"""


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_NAMED_SECRET = _compile(rf"{_SECRET_NAME} \Z")
_IN_URLS = [
    # Digits after the colon are a port. People leave @ and / in passwords unescaped.
    _compile(r"( ://[^\s/:@\['\"]{0,200}: ) (?!\d+[/?;,]) [^\s@'\"]{1,999} (?:@[^\s@?;,'\"]{0,99}){0,9} (?=@)"),
    _compile(r"( https?:// ) [^\s/:@'\"]{1,300} (?=@)"),
    _compile(r"( jdbc:oracle:\w+:\w+/ ) [^\s@]{1,300} (?=@)"),
    _compile(rf"( [?&;] [\w.\-]{{0,100}}? {_SECRET_NAME} = ) {_BARE}"),
]
_BARE_SETTINGS = [
    _compile(rf"( {_SECRET_NAME} = | --[\w\-]{{0,100}}? {_SECRET_NAME} [ ]+ ) {_BARE}"),
    _compile(r"( authorization:[ ]*(?:basic|bearer)[ ]+ | bearer[ ]+(?=[\w.~+/\-]{16}) ) [\w.~+/=\-]++"),
]
_QUOTED_SETTING = _compile(
    rf"""( {_SECRET_NAME} (?: ["'`]? \]? \s*+ (?:=>|:=|=|:) \s*+ | \s++ )
         | identified \s+ by \s+
         | (?:option|config|set) \( ["'] [\w.\-]{{0,100}}? {_SECRET_NAME} ["'] , \s*
         ) ( {_QUOTED} )"""
)
_SQL_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")


def is_secret(setting: str) -> bool:
    return _NAMED_SECRET.search(setting[-300:]) is not None


def blank_urls(text: str) -> str:
    return _blank(_IN_URLS, text)


def blank_text(text: str) -> str:
    return _blank(_BARE_SETTINGS, _blank_quoted(blank_urls(text)))


def blank_sql(sql: str) -> str:
    """Like blank_text, but `a.token=b.token` is a join: bare settings count only inside strings."""
    return _SQL_STRING.sub(lambda string: _blank(_BARE_SETTINGS, string[0]), _blank_quoted(blank_urls(sql)))


def _blank(patterns: list[re.Pattern[str]], text: str) -> str:
    for pattern in patterns:
        text = pattern.sub(rf"\g<1>{BLANK}", text)
    return text


def _blank_quoted(text: str) -> str:
    return _QUOTED_SETTING.sub(lambda found: f"{found[1]}{found[2][0]}{BLANK}{found[2][0]}", text)
