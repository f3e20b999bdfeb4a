"""Finds the secrets in URLs and connection strings. These rules also apply to names, which must stay distinct."""

import re
from collections.abc import Iterator

from domain.secrets.edits import Edit
from domain.secrets.names import NAME, has_root, is_likely_secret, is_surely_secret

# Each pattern's group is the secret.
_BEFORE_THE_HOST = [
    # postgres://me:p@ss/word@db. People leave @ and / unescaped, but digits after the colon are a port.
    re.compile(
        r"""://[^\s/:\["]{0,200}+:(?!\d++[?;,]|(?:\d{4,5}|80|443|2[12])/)"""
        r"""((?:(?!://)[^\s@"])++(?:@[^\s@?;,"]{0,99}+(?=@)){0,9}+)@"""
    ),
    # https://token@git.example.com, with a token in the place of the user.
    re.compile(r"""https?://([^\s/:@'"]++)(?=:(?:x-oauth-basic)?@|@[^\s:@/]*+(?!:[^\s@/]*+@))"""),
    # Oracle's scott/tiger@db, where something shows that it is no path: oracle:thin: or connect before it, …
    re.compile(r"""(?i)(?:oracle:(?:\w++:)?+|\bconn(?:ect)?(?: ++|\(['"]))[\w$#]++/([^\s@]{1,300}+)@"""),
    # … oracle:// before it, and no dot as in the name of a linked table, …
    re.compile(r"""oracle://[\w$#]++/([^\s@/.]{1,300}+)@"""),
    # … or @//db or Oracle's port after it.
    re.compile(
        r"""(?:(?<![\w/.:-])|(?<=oracle://))\w++/([^\s@/]{1,300}+)@(?://\w|[\w.-]{1,200}+:(?:15\d\d|248[34])\b)"""
    ),
    # Go's user:password@tcp(db).
    re.compile(r"""(?<![\w.-])[\w.-]++:([^\s@]{1,300}+)@(?:tcp|unix)\("""),
]
# ?name=, ;name= or name=
_PARAMETER = re.compile(rf"(?:(?P<separator>[?&;,:])|(?<![\w.-]))(?P<name>{NAME})=")
# For text that is written backwards, since a pattern that begins with its sign is found many times as fast.
_NAME_BACKWARDS = re.compile(r"=([\w.-]++)")
# odbc_connect=UID%3Dme%3BPWD%3Dtiger%3B, where %3D is = and %3B is ;
_ENCODED_PARAMETER = re.compile(r"(?i)(?:%3[BF]|%26|=)(?:\+|%20)?+(?P<name>[\w.-]++)%3D")
_ENCODED_VALUE = re.compile(r"""(?i)%7B[^\s&'"]{1,500}?%7D|(?:(?!%3B|%26)[^\s&'"])++""")

# {a;b}: ODBC puts braces around a value that holds a separator.
_BRACED = r"\{(?!\{)(?:[^{}]|\}\}){1,500}+\}"
# A separator or a quote inside a password is often left unescaped, so what follows it decides.
BARE_VALUE = re.compile(
    rf"""{_BRACED}|(?:
        \(\w*+\)                                   # a(1)
      | [^\s&;,'")\\]
      | \\(?!['"\n])                               # a\b, but not the \" that closes a string
      | [&,](?![\w.-]{{1,99}}+=|[\s&'"]|\Z)        # a&b, but not a&user=me
      | ['"](?=\w)                                 # it's
      | \)(?=[^\s;,:./()'"])                       # a)b
    )++""",
    re.VERBOSE,
)
# The value of a parameter that may be no password ends at the first separator: ?token=a&daily
_SIMPLE_VALUE = re.compile(rf"""{_BRACED}|(?:[^\s&;'"\\]|\\(?!['"\n]))++""")
# Password=two words; User Id=me
_UP_TO_SEMICOLON = re.compile(r"""[^\s;='"{][^\n;='"|]{0,99}+(?=;(?:\w| [\w ]{1,40}+=|['"]|\Z))""")
# Password='two words';
_QUOTED = re.compile(r"""(['"])(?![\s,;)+|])(?P<value>(?:(?!\1).){1,500}+)\1(?=[;,&)]|\Z)""")
# What only stands for a value.
PLACEHOLDER = re.compile(
    r"""\$[{(] | \$[A-Z_]++(?![^\s'"\\;,&)@/|]) | \{\{      # ${a}, $(a), $A, {{ a }}
      | %(?:\(|[s%]?+(?![^\s'"\\;,&)]))                     # %(a)s, %s, and the % of LIKE
      | \.[*+](?!\w) | \(?[\[\\][\^\w]-?[\w&+](?!\w) | \([.?]   # .*, [^&]+, (\w+), (.*) in regular expressions
    """,
    re.VERBOSE,
)

# Google and Azure Functions give their keys innocent names. On other hosts the value must look like a key.
_KEY_PARAMETERS = {"key": "googleapis.com", "code": "azurewebsites.net"}
# Forty characters of Base64, with digits, small letters and capitals, and not the words of a path.
_RANDOM = re.compile(r"(?=.{0,39}\d)(?=.{0,39}[a-z])(?=.{0,39}[A-Z])(?=.{0,39}[A-Za-z\d]{16})[\w%/+=-]{40,}+")
_LONG_WORD = re.compile(r"[\w-]{16,}+")
# In a query string these may as well choose the data, so only a long value is a secret: ?service_key=billing
_ALSO_A_FILTER = re.compile(r"(?i)pat|webhook|(?:application|consumer|deploy|function|service)[_-]?key")
_LONG_VALUE = re.compile(r"[\w%/:.+=-]{20}")
# An access key's id is no secret. But it changes with the key, and must not make a new namespace each time.
_ACCESS_KEY = re.compile(r"(?i)access.?key.?(?:id|name)")
_PASSWORD = re.compile(r"(?i)pass(?:word|wd)|pwd")
_PATH = re.compile(r"[^\s;,&/]*+/[^\s;,&]*+")


def secrets_in_urls(text: str) -> Iterator[Edit]:
    for pattern in _BEFORE_THE_HOST if "@" in text else ():
        yield from (Edit(*found.span(1)) for found in pattern.finditer(text))
    if "%3" in text:
        yield from _encoded_parameters(text)
    if "=" in text and _may_name_secret(text):
        yield from _parameters(text)


def _may_name_secret(text: str) -> bool:
    """Whether the name before any = could be that of a secret."""
    names = (found[1][::-1].casefold() for found in _NAME_BACKWARDS.finditer(text[::-1]))
    return any(has_root(name) or name in _KEY_PARAMETERS for name in names)


def _encoded_parameters(text: str) -> Iterator[Edit]:
    done = 0
    for parameter in _ENCODED_PARAMETER.finditer(text):
        is_secret = is_surely_secret(parameter["name"]) or parameter["name"] in ("sig", "AccountKey")
        if is_secret and parameter.start() >= done and (edit := _edit(_ENCODED_VALUE.match(text, parameter.end()))):
            yield edit
            done = edit.end


def _parameters(text: str) -> Iterator[Edit]:
    separators = "?&;,:" if "jdbc:" in text else "?&;"
    keys = {name for name, host in _KEY_PARAMETERS.items() if host in text}
    done = 0
    for parameter in _PARAMETER.finditer(text):
        name, separator, start = parameter["name"], parameter["separator"], parameter.end()
        if parameter.start() < done:
            continue
        edit = None
        if not separator:
            # A connection string may begin with its password, or have a space after each semicolon.
            is_setting = _PASSWORD.fullmatch(name) and not PLACEHOLDER.match(text, start)
            if is_setting and (name[0] == "P" or text.endswith("; ", 0, parameter.start())):
                edit = _edit(_UP_TO_SEMICOLON.match(text, start))
        elif separator not in separators:
            continue
        elif separator in "?&" and _ALSO_A_FILTER.fullmatch(name):
            edit = _value(text, parameter) if _LONG_VALUE.match(text, start) else None
        elif name in keys or is_likely_secret(name) or _ACCESS_KEY.search(name):
            edit = _value(text, parameter)
        elif name in _KEY_PARAMETERS:
            edit = _edit(_RANDOM.match(text, start) or (_LONG_WORD.match(text, start) if name == "key" else None))
        if edit:
            yield edit
            done = edit.end


def passwords_in_name(name: str) -> Iterator[Edit]:
    """Wherever they stand in it. But usage/api_key=team_a is a partition, and nobody partitions by password."""
    done, is_path = 0, _PATH.fullmatch(name) is not None
    for parameter in _PARAMETER.finditer(name) if "=" in name else ():
        if parameter.start() < done or not is_surely_secret(parameter["name"]):
            continue
        is_partition = is_path and not parameter["separator"] and not _PASSWORD.search(parameter["name"])
        if not is_partition and (edit := _value(name, parameter)):
            yield edit
            done = edit.end


def _value(text: str, parameter: re.Match[str]) -> Edit | None:
    start = parameter.end()
    if PLACEHOLDER.match(text, start):
        return None
    if quoted := _QUOTED.match(text, start):
        return Edit(*quoted.span("value"))
    is_in_query = parameter["separator"] in ("?", "&") and not is_surely_secret(parameter["name"])
    bare = (_SIMPLE_VALUE if is_in_query else BARE_VALUE).match(text, start)
    if bare and parameter["separator"] == ";":
        bare = _UP_TO_SEMICOLON.match(text, start) or bare
    return _edit(bare)


def _edit(found: re.Match[str] | None) -> Edit | None:
    return found and Edit(*found.span())
