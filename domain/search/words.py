"""Splits text into words. Both databases are handed these words, so neither's own rules or locale matter."""

import re
import unicodedata
from functools import lru_cache

LONGEST_WORD = 40

_LOWER, _UPPER = "a-z\u03b1-\u03c9\u0430-\u045f", "A-Z\u0391-\u03a9\u0400-\u042f"
# Within dailyRevenue and HTTPServer, but not within URLs.
_CASE_CHANGE = re.compile(f"(?<=[{_LOWER}])(?=[{_UPPER}])|(?<=[{_UPPER}])(?=[{_UPPER}][{_LOWER}]{{2}})")
# Thai, Lao, Burmese, Khmer, kana, Chinese characters and Hangul need not have spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_UNSPACED += "\U00020000-\U000323af"
_RUN = re.compile(rf"\d+|(?:(?=[^\W\d])[{_UNSPACED}])+|[^\W\d_{_UNSPACED}]+")
_ASCII_RUN = re.compile("[0-9]+|[a-z]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Unicode does not count these as letters with an accent, but people type them so.
_PLAIN_LETTERS = str.maketrans(
    {"\u00f8": "o", "\u0142": "l", "\u0111": "d", "\u0131": "i", "\u00e6": "ae", "\u0153": "oe"}
)


def runs_of(text: str) -> list[str]:
    """Its runs of letters or digits, split where the case changes, in lower case and without accents."""
    return _runs(_CASE_CHANGE.sub(" ", _without_accents(text)))


def words_of(text: str) -> list[str]:
    """What it is found by. `dailyRevenue` is found by each half, and by the whole."""
    plain = _without_accents(text)
    split = plain if plain.islower() or plain.isupper() else _CASE_CHANGE.sub(" ", plain)
    runs = _runs(split if split == plain else f"{split} {plain}")
    if plain.isascii():
        return runs if len(plain) <= LONGEST_WORD else [run[:LONGEST_WORD] for run in runs]
    return [word for run in runs for word in (*typed_words(run), *(run[-1] if _IS_UNSPACED.match(run) else ""))]


def typed_words(run: str) -> list[str]:
    """In a script without spaces, each pair of characters stands in for a word."""
    if len(run) > 1 and _IS_UNSPACED.match(run):
        return [run[start : start + 2] for start in range(len(run) - 1)]
    return [run[:LONGEST_WORD]]


def is_in_vocabulary(word: str) -> bool:
    """Numbers are left out of it, since there is no end to them."""
    return not word[0].isdigit()


def squeezed(text: str) -> str:
    """The same for `fct orders`, `FCT_ORDERS` and `FctOrders`."""
    return "".join(_runs(_without_accents(text))) or text.strip().casefold()


def is_one_slip_apart(one: str, other: str) -> bool:
    """Whether one letter is missing, added or wrong, or two are swapped."""
    same = next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return abs(len(one) - len(other)) == 1
    one, other = one[same:], other[same:]
    return other in (one[1:], other[0] + one, other[0] + one[1:], one[1::-1] + one[2:])


def _runs(plain: str) -> list[str]:
    if plain.isascii():
        return _ASCII_RUN.findall(plain.lower())
    return _RUN.findall(plain.casefold().translate(_PLAIN_LETTERS))


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", "".join(filter(_is_no_mark, unicodedata.normalize("NFKD", text))))


@lru_cache(maxsize=10_000)
def _is_no_mark(character: str) -> bool:
    return not unicodedata.category(character).startswith("M")
