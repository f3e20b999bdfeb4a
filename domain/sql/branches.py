"""A template's branches, and psql's, exclude each other. So a script has several versions."""

import re
from collections.abc import Iterator

from domain.sql.marks import computed

_COMMENT = re.compile(r"(?s)\{#(?:(?!\{#).)*?#\}")
# A loop is read once, so nothing stands between its turns.
_SEPARATOR = re.compile(r"\{%[-+]?\s*if\s+not\s+loop\.\w+\s*-?%\}[^{]*\{%[-+]?\s*endif\s*-?%\}")
_TAG = re.compile(
    r"(?m)\{%[-+]?\s*(if|elif|else|endif|for|endfor)\b(?s:(?!%\}).){0,999}+%\}|^[ \t]*\\(if|elif|else|endif)\b.*"
)
_MOST_VERSIONS = 16

# The tag before a stretch of text, and that text.
_Part = tuple[str, str]


def versions_of(sql: str) -> list[str]:
    """As few as it takes for every branch to be in one. Lines keep their numbers."""
    if "{" not in sql and "\\" not in sql:
        return [sql]
    for pattern in (_COMMENT, _SEPARATOR):
        sql = pattern.sub(lambda found: _lines(found[0]), sql)
    tags = list(_TAG.finditer(sql))
    words = [tag[1] or tag[2] for tag in tags]
    # A tag that is never closed stands in a string.
    if not tags or words.count("if") != words.count("endif"):
        return [sql]
    ends = [*(tag.start() for tag in tags[1:]), len(sql)]
    parts = ((tag[1] or tag[2], _lines(tag[0]) + sql[tag.end() : end]) for tag, end in zip(tags, ends, strict=True))
    versions, stray = _until_end([sql[: tags[0].start()]], parts)
    # A tag that closes nothing is passed over.
    while stray:
        versions, stray = _until_end(_joined(versions, [stray[1]]), parts)
    if len(versions) > _MOST_VERSIONS:
        versions[_MOST_VERSIONS:] = [computed("branches")]
    return list(dict.fromkeys(versions))


def _until_end(versions: list[str], parts: Iterator[_Part]) -> tuple[list[str], _Part | None]:
    """Goes on to the tag that ends the branch, and returns that too."""
    for tag, text in parts:
        if tag not in ("if", "for"):
            return versions, (tag, text)
        choices, after = _choices(text, parts, may_be_skipped=tag == "if")
        versions = _joined(_joined(versions, choices), [after])
    return versions, None


def _choices(text: str, parts: Iterator[_Part], *, may_be_skipped: bool) -> tuple[list[str], str]:
    """The versions of one block, and the text after it."""
    branches, tag = [], "elif"
    while tag in ("elif", "else"):
        may_be_skipped &= tag != "else"
        versions, ending = _until_end([text], parts)
        branches.append(versions)
        tag, text = ending or ("", "")
    blanks = [_lines(each[0]) for each in branches]
    choices = [
        "".join([*blanks[:at], version, *blanks[at + 1 :]]) for at, each in enumerate(branches) for version in each
    ]
    return [*choices, *(["".join(blanks)] if may_be_skipped else ())][: _MOST_VERSIONS + 1], text


def _joined(first: list[str], second: list[str]) -> list[str]:
    count = max(len(first), len(second))
    return [first[min(at, len(first) - 1)] + second[min(at, len(second) - 1)] for at in range(count)]


def _lines(text: str) -> str:
    return "\n" * text.count("\n")
