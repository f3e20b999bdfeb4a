"""Finds the strings in an expression of any programming language, except those that only name something."""

import re
from dataclasses import dataclass

from domain.secrets.edits import Edit
from domain.secrets.names import is_surely_secret, one_of

# A quote before a space or an operator closes a string, and opens none. One before a letter is an apostrophe.
# A string that is never closed runs to the end.
_STRING = r"""(?:[A-Za-z]{1,2}+|[@$])?+(?:
        (?P<triple>'{3}|"{3}|\$\$)(?P<long>(?:(?!(?P=triple)).)++)(?P=triple)?+             # $$a$$, or three quotes
      | (?P<escaped>\\++['"]|''(?=\w))(?P<inner>(?:(?!(?P=escaped))[^\n])++)(?P=escaped)?+  # \"a\" in another string
      | (?P<quote>['"`])(?!\s(?!\w[^\s'"]*+(?P=quote)(?!\w))|[),;+][\s'");]|\+[\w.]++\+|\|\||\)\Z|(?P=quote))
        (?P<short>(?:(?!(?P=quote))[^\\]|\\.|(?P=quote){2}|'(?=[a-z]))++)(?P=quote)?+       # 'a', ' a', 'it's'
    )"""
_OPERATORS = one_of("or and if else not in is for new await ConvertTo-SecureString")
_PIECE = re.compile(
    rf"""(?P<gap>(?:\s|\\\r?\n|(?<=\s)(?:\#|//)[ ][^\n]*+)*+)(?:
        (?P<string>{_STRING})
      | (?P<operator>{_OPERATORS}\b|\|\||\?[?:]?|[+%]|[=!]==?|\.(?=[A-Za-z_])|(?<=\s):(?=\s))
      | (?P<keyword>\w++[ ]?=(?!=))
      | (?P<word>\w[\w.]*+|''|"")
      | (?P<opening>[(\[{{])
      | (?P<closing>[)\]}}])
      | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
# Events that an earlier release stored may have a blank in the place of a bracket: auth=***"me", "tiger")
_EARLIER_BLANK = re.compile(r"""\*\*\*(?=['"][\w*])|(?:(?<= =)|(?<= = ))\*\*\*(?=\s++['"]\w)""")

# These calls are given the name of a secret, or a prompt, a query or an encoding: get_secret("prod/db").
_VERBS = one_of("col execute fetch find input load lookup open pop post prompt pull read request resolve retrieve sql")
_LOOKUP = re.compile(
    rf"(?<![a-z])(?:[Gg]et|{_VERBS}(?![a-z]))"
    r"|(?:env(?:iron|_var)?|\bsecrets?|[Ff]ile|[Pp]ath|\.(?:decode|encode|split|r?strip))$"
)
# The second argument of these is a default: os.getenv("PW", "tiger").
_WITH_DEFAULT = re.compile(r"(?<!secrets\.)\b(?:get|getenv|env|env_var|getOr\w+|getProperty|pop)$")
DEFAULT_KEYWORD = r"(?:default\w*+|fallback|value) ?= ?"
_DEFAULT_KEYWORD = re.compile(DEFAULT_KEYWORD)
_KEY_END = re.compile(r" ?(?::|->|=>|[=!]=)")
_DEEPEST = 100


@dataclass(slots=True)
class _Brackets:
    # What is called or indexed. It is empty for a list, a tuple or a mapping.
    owner: str = ""
    holds_names: bool = False
    position: int = 0
    keyword: str = ""

    def takes(self, string: str) -> bool:
        """Whether a string in this place is a value, and not the name of one or an option beside it."""
        if self.keyword and self.owner != "dict":
            return bool(_DEFAULT_KEYWORD.match(self.keyword)) or (self.keyword == "key=" and not self.holds_names)
        if self.holds_names:
            # In config.get("db", "password") both are names.
            return self.position == 1 and bool(_WITH_DEFAULT.search(self.owner)) and not is_surely_secret(string)
        return True


def strings_of(text: str, start: int, *, is_tuple: bool = False) -> tuple[list[Edit], int]:
    """The strings of the expression that begins here, and how far the text was read."""
    edits: list[Edit] = []
    levels, position = [_Brackets()], start
    if earlier := _EARLIER_BLANK.match(text, start):
        levels, position = [*levels, _Brackets()], earlier.end()
    last, last_kind = "", "operator"
    while len(levels) < _DEEPEST and (piece := _PIECE.match(text, position)):
        kind, level, position = piece.lastgroup or "", levels[-1], piece.end()
        written, follows_value = piece[kind], last_kind in ("string", "word", "closing")
        if _is_past_the_end(piece, last_kind, follows_value, len(levels) > 1) and not (is_tuple and written == ","):
            break
        if kind == "string":
            group = next(group for group in ("long", "inner", "short") if piece[group])
            is_key = last not in ("", "?") and _KEY_END.match(text, position)
            if not is_key and not last.endswith(("==", "!=")) and level.takes(piece[group]):
                edits.append(Edit(*piece.span(group)))
        elif kind == "opening":
            owner = last[-100:] if follows_value else ""
            is_lookup = bool(owner) and (written == "[" or _LOOKUP.search(owner) is not None)
            levels.append(_Brackets(owner, is_lookup or not level.takes("")))
        elif kind == "closing":
            levels.pop()
        elif kind == "keyword":
            level.keyword = written
        elif written == ",":
            level.position, level.keyword = level.position + 1, ""
        last, last_kind = (f".{written}" if last == "." else written), kind
    return edits, position


def _is_past_the_end(piece: re.Match[str], last_kind: str, follows_value: bool, in_brackets: bool) -> bool:
    """Two values with no operator between them are prose, or a command and its argument."""
    kind, gap = piece.lastgroup, piece["gap"]
    if kind == "string" and last_kind == "string":
        return not in_brackets and "\\" not in gap
    if kind in ("string", "word", "keyword") and follows_value:
        return True
    if in_brackets:
        return False
    if "\n" in gap.replace("\\\n", ""):
        # On the next line, only a string or brackets after a sign go on with it.
        return follows_value or kind not in ("string", "opening")
    return kind in ("closing", "other", "keyword") or (kind == "opening" and follows_value and bool(gap))
