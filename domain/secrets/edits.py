"""Puts blanks where the rules found secrets."""

from collections.abc import Callable, Iterable
from io import StringIO
from typing import NamedTuple

BLANK = "***"
# For places in SQL where a bare blank would not parse.
QUOTED_BLANK = f"'{BLANK}'"
_MOST_PASSES = 5


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str = BLANK


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Keeps line breaks, so that an error's line number stays true. Edits that overlap become one."""
    # A large text may have millions of edits, so each is held as one number.
    base, spans, replacements = len(text) + 1, [], {}
    for start, end, replacement in edits:
        spans.append(start * base + end)
        if replacement != BLANK:
            replacements[spans[-1]] = replacement
    if not spans:
        return text
    spans.sort()
    result, done = StringIO(), 0
    for span in spans:
        (start, end), replacement = divmod(span, base), replacements.get(span, BLANK)
        if end <= max(start, done) or text[start:end] == QUOTED_BLANK:
            continue
        if start >= done:
            result.write(text[done:start] + replacement)
        result.write("\n" * (text.count("\n", max(start, done), end) - replacement.count("\n")))
        done = end
    result.write(text[done:])
    return result.getvalue()


def until_stable(blank: Callable[[str], str], text: str) -> str:
    """Blanking a secret that holds a quote can change how the rest is read, so the result is read again.

    Only a text that was built for it goes on changing. It is blanked whole, which keeps the time linear.
    """
    for _ in range(_MOST_PASSES):
        before, text = text, blank(text)
        if text == before:
            return text
    return BLANK
