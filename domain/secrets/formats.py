"""Finds the secrets that their own form gives away: vendors' tokens, webhooks, private keys, HTTP headers."""

import re
from collections.abc import Iterator

from domain.secrets.edits import Edit
from domain.secrets.names import one_of

# Only formats that no table or file would be named like. AWS's AKIA… is an id, and no secret.
KNOWN_TOKEN = one_of(
    r"""
    gh[opsur]_[A-Za-z0-9]{20,}+ github_pat_\w{40,}+ glpat-[\w-]{20,}+ xox[abeprs]-\d[\w-]{10,}+ xapp-\d-[\w-]{20,}+
    dapi[0-9a-f]{32}(?:-\d)?+ dose[0-9a-f]{32} dbt[cu]_(?=[a-z_-]{0,40}+[A-Z])[A-Za-z0-9-]{40}[\w-]*+
    [rs]k_(?:live|test)_[A-Za-z0-9]{16,}+ whsec_[A-Za-z0-9]{24,}+ sk-(?:ant|proj)-[\w-]{32,}+ sk-[A-Za-z0-9]{32,}+
    AIza[\w-]{35} ya29\.[\w.-]{20,}+ GOCSPX-[\w-]{20,}+ SG\.[\w-]{22}\.[\w-]{43} hv[bs]\.[A-Za-z0-9]{12}[\w-]{12,}+
    (?:hf|npm)_[A-Za-z0-9]{30,}+ pypi-AgE[\w-]{40,}+ shp(?:at|ca|pa|ss)_[0-9a-f]{32} dckr_pat_[\w-]{20,}+
    catchment_[0-9a-f]{48} eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w.-]*+
    """
)
_KNOWN_TOKEN = re.compile(rf"(?<![\w-]){KNOWN_TOKEN}")
_SCHEMES = one_of("api-?key basic bearer bot digest dsn key negotiate ntlm oauth sharedkey splunk ssws token")
_ACCOUNT = r"\b(?:create user|alter user|connect to|grant [^\n;]{1,200}? to)"
_PIPED = r"""\b(?:echo|printf) (?:-n )?+['"]?+([^\s'"|$]++)['"]?+ *+\| *+"""
_PATH = r"([\w/@%=-]++)"

# Each pattern's group is the secret. It is tried only on a text that holds its key, in any letter case.
_WEBHOOKS = {
    "hooks.slack.com": rf"hooks\.slack\.com/\w++/(?:[A-Z][A-Z0-9]*+/){{0,2}}+{_PATH}",
    "hooks.zapier.com": rf"hooks\.zapier\.com/hooks/catch/(?:\d++/)?+{_PATH}",
    "/api/webhooks/": rf"discord(?:app)?\.com/api/webhooks/(?:\d++/)?+{_PATH}",
    ".com/webhook": rf"office(?:365)?\.com/webhook(?:b2)?/{_PATH}",
    "api.telegram.org": r"api\.telegram\.org/bot(?:\d++:)?+([\w-]++)",
}
_PHRASES = _WEBHOOKS | {
    "private key": r"PRIVATE KEY(?: BLOCK)?-----((?:[\w\s+/=\\:,]|-(?!-)){20,}+)",
    "authorization": rf"(?i)authorization[\\'\"\]]*+ *+[:=,] *+f?[\\'\"]*+{_SCHEMES} ++([\w.~+/=:-]++)",
    "bearer ": r"(?i)\bbearer ++((?=[\w.~+/-]{16}|[a-z]{1,15}+\d)[\w.~+/=-]++)",
    "basic ": r"(?<![^'\n])Basic (?=[A-Za-z]*+[\d=])([A-Za-z0-9+/]{12,}+=*+)(?![^'\n])",
    "cookie:": r"(?i)\bcookie: *+[\w.-]++=([^\r\n'\"\\]++)",
    "--password-stdin": rf"{_PIPED}[^\n|]{{0,200}}--password-stdin",
    "kinit": rf"{_PIPED}kinit\b",
    "sudo -s": rf"{_PIPED}sudo -S\b",
    ".pgpass": r"""\becho ['"]?+(?:[^\s:]{1,200}+:){4}([^\s'"$]++)['"]?+ *+>[^\n]{0,99}\.pgpass""",
    "mc alias set": r"""\bmc alias set (?:\S{1,200}+ ){3}['"]?+([^\s'"$]++)""",
    # psql's way to the shell.
    "\\! ": r"(?m)^\\! [^\n]{0,200}?(?:PASSWORD|PWD|SECRET|TOKEN)\w{0,20}+=([^\s'\"$]++)",
    "key provided: ": r"(?i)\bkey provided: ([\w*-]++)",
    "logon ": r"(?im)^[ \t]*+\.?logon [\w./-]++, ?([^\s;,]++)(?=[;,]|[ \t]*+$)",
    " using ": r"(?i)\bconnect to \w++ user \w++ using ['\"]?+([^\s;'\"]++)",
    # In prose too things are identified by something, so a bare password needs its statement.
    "identified by": rf"(?i){_ACCOUNT} \S{{1,99}}+ identified by (?!random |password |values )([^\s;'\"\\]++)",
    "identified": r"(?i)\b(?:user|role|to) \S{1,99}+\s++identified\s++(?:with \w++ )?+by\s++\\?['\"]([^'\"\n\\]++)",
}


def known_tokens(text: str) -> Iterator[Edit]:
    return (Edit(*found.span()) for found in _KNOWN_TOKEN.finditer(text))


def webhooks(text: str) -> Iterator[Edit]:
    return _found(_WEBHOOKS, text)


def known_phrases(text: str) -> Iterator[Edit]:
    return _found(_PHRASES, text)


def _found(patterns: dict[str, str], text: str) -> Iterator[Edit]:
    for hint in filter(text.lower().__contains__, patterns):
        yield from (Edit(*found.span(1)) for found in re.finditer(patterns[hint], text))
