"""Makes a message that is no valid event safe to keep aside."""

import json
import re

from domain.errors import LimitError
from domain.events.cleaning import clean
from domain.limits import MEGABYTE
from domain.secrets.edits import BLANK, until_stable
from domain.secrets.names import is_possibly_secret
from domain.secrets.text import blank_text
from domain.text import storable

_LONGEST_TEXT = MEGABYTE
_STRING = r'"(?P<value>(?:[^"\\]|\\.)++)'
_NAME = r'"(?P<name>[^"]{1,200}+)"\s*+'
_ANY_STRING = re.compile(rf"(?P<before>(?:{_NAME}:\s*+)?){_STRING}(?P<after>\"?)|\"\"", re.DOTALL)
# Where `clean` finds secrets in valid JSON: in a member, a nested object, a labelled value, and after an option.
_SECRETS_IN_BROKEN_JSON = [
    re.compile(rf"{_NAME}:\s*+{_STRING}"),
    re.compile(rf"{_NAME}:\s*+[{{\[](?=(?P<value>[^}}\]]{{1,2000}}+))"),
    re.compile(rf'"(?:[Kk]ey|[Nn]ame)"\s*+:\s*+{_NAME},\s*+"[Vv]alue"\s*+:\s*+{_STRING}'),
    re.compile(rf'(?="--){_NAME},\s*+(?!"--){_STRING}'),
]
# Without the @ that would have followed, a password looks like a port.
_URL_CUT_SHORT = re.compile(r'(://[^\s/:"]{1,200}+:)[^\s@"]{1,300}+\Z')


def without_secrets(value: bytes | None) -> str:
    """JSON stays JSON, so that it can be mended and imported."""
    value = value or b""
    try:
        return json.dumps(clean(json.loads(value)), ensure_ascii=False)
    except (ValueError, RecursionError, LimitError):
        text = storable(value[:_LONGEST_TEXT].decode(json.detect_encoding(value), "replace"))
    return until_stable(_blank_broken_json, text)


def _blank_broken_json(text: str) -> str:
    text = _ANY_STRING.sub(_clean_string, text)
    for pattern in _SECRETS_IN_BROKEN_JSON:
        kept, end = [], 0
        for found in pattern.finditer(text):
            if found.start("value") >= end and is_possibly_secret(found["name"]):
                kept.append(text[end : found.start("value")])
                end = found.end("value")
        text = BLANK.join([*kept, text[end:]])
    return blank_text(_URL_CUT_SHORT.sub(rf"\g<1>{BLANK}", text))


def _clean_string(string: re.Match[str]) -> str:
    """Code and SQL can be read only without JSON's escapes."""
    try:
        text = json.loads(f'"{string["value"] or ""}"', strict=False)
    except ValueError:
        return string[0]
    cleaned = clean(text, string["name"] or "")
    if cleaned == text:
        return string[0]
    return string["before"] + json.dumps(cleaned, ensure_ascii=False)[:-1] + string["after"]
