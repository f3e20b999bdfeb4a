"""Blanks passwords, tokens and keys in text. Every pattern takes time in proportion to the text."""

import re
from collections.abc import Callable
from functools import lru_cache

BLANK = "***"

_SECRET_WORDS = {"pass", "pwd", "auth", "authorization", "cookie", "jwt", "sas", "sig", "signature", "tokens"}
_SECRET_ENDINGS = ("password", "passwd", "passphrase", "secret", "secrets", "token", "credential", "credentials")
# A key is a secret only if it is one of these: unique_key and customer_key are not.
_KINDS_OF_KEY = (
    "access account api app auth client cosmos encryption fernet license master private secret shared signing sse ssh "
    "ssl storage subscription symmetric"
)
_SECRET_KEYS = tuple(f"{kind}key" for kind in _KINDS_OF_KEY.split())
_SECRET_PHRASES = (" jaas config ", " account key ", " access key ", " user info ")
_FILLER_WORDS = {"value", "string", "plain", "b", "base"}
_QUESTION_WORDS = {"has", "is", "contains", "use", "requires", "max", "num"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENVIRONMENT_KEY = re.compile(r"[A-Z0-9_]+(?<!PRIMARY)(?<!FOREIGN)(?<!UNIQUE)(?<!PARTITION)(?<!SORT)_KEY")

# Digits after the colon are a port. People leave @ and / in user names and passwords unescaped.
_CREDENTIALS = [
    re.compile(
        r"""(://[^\s/:\["]{0,200}+:)(?!\d+[?;,]|(?:\d{4,5}|80|443|2[12])/)[^\s@"]{1,300}+(?:@[^\s@?;,"]{0,99}+){0,9}(?=@)"""
    ),
    re.compile(r"""(https?://)[^\s/:@'"]{1,300}+(?=@[^\s:@/]*+(?!:[^\s@/]*+@))"""),
    re.compile(r"(jdbc:oracle:\w+:\w+/)[^\s@]{1,300}+(?=@)"),
]
_BEARER = re.compile(r"(?i)(authorization: *(?:basic|bearer) +|bearer +(?=[\w.~+/-]{16}))[\w.~+/=-]++")
_PRIVATE_KEY = re.compile(r"(PRIVATE KEY-----)(?:[\w\s+/=\\:,]|-(?!-)){20,}+")
_IDENTIFIED_BY = re.compile(r"""(?i)(identified\s+(?:with\s+\w+\s+)?by\s+['"]?)[^\s'";]++""")
_COMMAND_OPTIONS = [
    re.compile(r"""(\b(?:mysql|mariadb)\w{0,9}+ [^\n;|&]{0,300}?(?<= )-p['"]?)[^\s'"]++"""),
    re.compile(r"""(\bcurl [^\n;|&]{0,300}?(?<= )(?:-u|--user) ['"]?[^\s:]{1,99}+:)[^\s'"]++"""),
]
_ACCOUNT_STATEMENT = re.compile(r"(?i)\b(?:create|alter)\s+(?:or\s+replace\s+)?(?:user|role|login|secret)\b")

_NAME = r"(?<![\w.-])(?P<name>[\w.-]++)"
_URL_PARAMETER = re.compile(rf"[?&;]{_NAME}(?P<sign>=)")
_SETTING = re.compile(rf"""{_NAME}(?P<sign>(?:\\*+["'`])?\]?\s*+(?:=>|:=|->|[=:,])[ \t]*+|\s++(?=[NEe]?["'$])|[ ]++)""")
# A quote before a space closes a string and opens none.
_QUOTED = re.compile(
    r"""\s*+(?:[NEe]?'((?!\s)(?:[^'\\]|\\.|'')++)'|"((?!\s)(?:[^"\\]|\\.)++)"|\\+"([^"\\]++)|\$\$([^$]++))"""
)
_BARE = re.compile(r"""\{[^}]{0,500}+\}|[^\s&;'"]++""")
_LONG_WORD = re.compile(r"[\w-]{16,}+")
_LAST_WORD = re.compile(r"""[^\s;,'"(){}\[\]]{1,200}+(?=[ \t]*+(?:[\r\n;,)}'"]|\Z)| \w{1,50}+ ?=)""")
_SQL_STRING_OR_COMMENT = re.compile(r"""--[^\n]*+|/\*.*?(?:\*/|\Z)|'[^']*+'|"[^"]*+\"""", re.DOTALL)
_SQL_OPTIONS = re.compile(r"(?i)\b(?:options|properties|tblproperties)\s*\(")

Span = tuple[int, int]


def is_secret(setting: str) -> bool:
    return _is_secret(setting[-200:])


@lru_cache(maxsize=20_000)
def _is_secret(setting: str) -> bool:
    words = [word.lower() for word in _WORD.findall(setting)]
    while len(words) > 1 and words[-1] in _FILLER_WORDS:
        words.pop()
    if not words or (len(words) > 1 and words[0] in _QUESTION_WORDS):
        return False
    return (
        words[-1] in _SECRET_WORDS
        or "".join(words).endswith(_SECRET_ENDINGS + _SECRET_KEYS)
        or any(phrase in f" {' '.join(words)} " for phrase in _SECRET_PHRASES)
    )


def is_secret_key(key: str) -> bool:
    """Outside SQL, where it would be a column, a name such as STRIPE_KEY is an environment variable."""
    return is_secret(key) or (key.endswith("_KEY") and _ENVIRONMENT_KEY.fullmatch(key[-200:]) is not None)


def blank_urls(text: str) -> str:
    for pattern in _CREDENTIALS if "@" in text else ():
        text = pattern.sub(rf"\g<1>{BLANK}", text)
    return _blank_values(text, _URL_PARAMETER, _url_value) if "=" in text else text


def blank_text(text: str) -> str:
    text = _PRIVATE_KEY.sub(rf"\g<1>{BLANK}", _BEARER.sub(rf"\g<1>{BLANK}", blank_urls(text)))
    for pattern in _COMMAND_OPTIONS if " -" in text else ():
        text = pattern.sub(rf"\g<1>{BLANK}", text)
    return _blank_values(text, _SETTING, _text_value)


def blank_sql(sql: str) -> str:
    """Unlike in other text, `a.token=b.token` is a join and `password "pw"` an alias."""
    options = _SQL_OPTIONS.search(sql) or _ACCOUNT_STATEMENT.search(sql)

    def value(setting: re.Match[str]) -> Span | None:
        name, sign = setting["name"], setting["sign"]
        if not is_secret(name) or "," in sign:
            return None
        if quoted := _QUOTED.match(sql, setting.end()):
            is_option = options is not None and options.end() <= setting.start()
            is_identifier = quoted[2] and (not is_option or sql.startswith(".", quoted.end()))
            return None if is_identifier else quoted.span(quoted.lastindex or 0)
        # As in SET fs.s3a.secret.key=…, but not in an UPDATE.
        before = sql[max(0, setting.start() - 20) : setting.start()].rstrip().lower()
        opens_statement = before[:-3].rstrip()[-1:] == ";" or (setting.start() <= 20 and not before[:-3].strip())
        return _span(_BARE, setting) if before.endswith("set") and (opens_statement or name.count(".") > 1) else None

    blanked = _IDENTIFIED_BY.sub(rf"\g<1>{BLANK}", _blank_values(sql, _SETTING, value))
    return blank_urls(_SQL_STRING_OR_COMMENT.sub(lambda text: blank_text(text[0]), blanked))


def _url_value(setting: re.Match[str]) -> Span | None:
    if setting["name"] == "key":
        return _span(_LONG_WORD, setting)
    return _span(_BARE, setting) if is_secret(setting["name"]) else None


def _text_value(setting: re.Match[str]) -> Span | None:
    text, name, sign = setting.string, setting["name"], setting["sign"]
    if not is_secret_key(name):
        return None
    if "," in sign:
        # As in option("password", "…"), but not in a list of columns.
        before = text[max(0, setting.start() - 8) : setting.start() - 1]
        if not name.startswith("-") and not before.endswith(("option(", "config(", "set(")):
            return None
    elif sign.isspace() and not name.startswith("-") and not name.lower().endswith("password"):
        return None
    if quoted := _QUOTED.match(text, setting.end()):
        return quoted.span(quoted.lastindex or 0)
    if sign == "=" or (sign.isspace() and name.startswith("-")):
        return _span(_BARE, setting)
    # "password: hunter2" is a setting; "Token: the id of a session" is prose.
    return None if sign.isspace() else _span(_LAST_WORD, setting)


def _span(value: re.Pattern[str], setting: re.Match[str]) -> Span | None:
    found = value.match(setting.string, setting.end())
    return found.span() if found else None


def _blank_values(text: str, settings: re.Pattern[str], value_of: Callable[[re.Match[str]], Span | None]) -> str:
    kept, end = [], 0
    for setting in settings.finditer(text):
        if setting.start() >= end and (span := value_of(setting)):
            kept.append(text[end : span[0]])
            end = span[1]
    return BLANK.join([*kept, text[end:]])
