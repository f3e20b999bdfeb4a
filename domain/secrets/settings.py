"""Finds the values that code, configuration and messages give to secret names."""

import re
from collections import deque
from collections.abc import Iterator

from domain.secrets.edits import Edit
from domain.secrets.expressions import DEFAULT_KEYWORD, strings_of
from domain.secrets.names import NAME, is_harmless, is_possibly_secret, is_surely_secret, one_of
from domain.secrets.urls import BARE_VALUE, PLACEHOLDER

_NAME = re.compile(NAME)
# Code builds the name of an account's setting from parts: f"fs.azure.account.key.{account}.dfs.core.windows.net".
_REST_OF_NAME = re.compile(
    r"""(?<=\.)(?:(?:\$?\{[\w.]{0,60}+\}|\$\w++|%s|['"] ?\+ ?[\w.]++ ?\+ ?['"])[\w.-]*+){1,3}+"""
    r"""(?:['"](?: ?% ?[\w.]++|\.format\([\w., =]*+\)))?+"""
)
# A declaration has a type between the name and the sign: `: str | None =`, `: Annotated[str, "a"] =`, ` string =`.
_TYPED = re.compile(
    r"(?: ?: ?(?:[\w.&|?*]| \| |\[[\w, |]{1,40}+\]|\[[^\n]{1,120}?\](?= ?=)){1,60}+"
    r"| (?i:string|text|n?varchar2?)(?:\(\w++\))?+) *+:?=(?!=)"
)
# The rest of `user, password, host = `.
_TARGETS = re.compile(r"(?:, ?[\w.]++){0,9}+\)?+ = ")
# What may stand between a name and its value, after the name's closing quote or bracket.
_SIGN = re.compile(
    r"""(?:\\*+["'`])?+\]?+(?:
        # <name>password</name><value>, "name": "password", "value": and --name password --value
        (?P<label>(?:</name>|,)?+\s*+(?:--|[<\\"']*+)[Vv]alue[\\"']*+(?:\s*+[:=>]|(?<=--value))[ \t]*+)
      | (?P<comparison>[ ]*+[=!]==?+[ ]*+)                     # password == "a"
      | (?P<assignment>\s*+(?:=>|[:?]=|->|<-|[=:])[ \t]*+)     # password = "a"
      | (?P<comma>\s*+,[ \t]*+)                                # option("password", "a")
      | (?P<element>>)                                         # <password>a</password>
      | (?P<call>(?=\())                                       # setPassword("a")
      | (?P<space>[ \t]++(?:(?:AS|as)[ ](?='))?+)              # --password a
    )""",
    re.VERBOSE,
)
# The rest of add_argument("--password", type=str, default=.
_DEFAULT = re.compile(rf"[^()\[\]]{{0,200}}?\b{DEFAULT_KEYWORD}")
_QUOTE = re.compile(r"""(?:[A-Za-z]{1,2}+|[@$])?+\\*+['"]|\$\$""")

# A word that ends its line or setting, or is too long to be prose: `tiger` in `password: tiger # rotate it`.
_LAST_WORD = re.compile(
    r"""[^\s;,'"(){}\[\]]{1,60}+(?:[^\s;,'"(){}\[\]]++"""
    r"""|(?=[ \t]*+(?:[\r\n;,)}'"]|\Z)|[ ]++(?:\w{1,50}+(?: ?=|: )|#|&&|--\w)))"""
)
_ELEMENT_TEXT = re.compile(r"[^<>]++(?=</)")
# The `|` of `password: |` and the indent of the next line. An earlier release blanked the `|`.
_YAML_BLOCK = re.compile(r"(?:[|>][+-]?|\*\*\*)\r?\n(?P<indent>[ ]++)")
# Code that yields a value. A bare password may hold brackets too: Tiger(1).
_CODE = re.compile(
    r"""(?i:none|null|true|false|str|string|int|bool|bytes)(?![^\s,;)}\]'"])
      | [A-Za-z_][\w.]{0,99}+(?:[(\[]\\?[bf]?['"]|\((?:\s|\w++=))         # environ["a"], Field(default=
      | (?:[a-z]++|[A-Za-z]++[._][\w.]++|[a-z]++(?:[A-Z][a-z]++)++)     # fetch(), get_password(user)
        \((?:[A-Za-z_][\w.]{0,99}+[(),\[]|\))
      | (?:args|self|cfg|conf|config|conn|creds|opts|options|settings)\.[A-Za-z_.]++(?![^\s,;)}])  # args.password
    """,
    re.VERBOSE,
)
# The variable in connect(user=user, password=db_password).
_ARGUMENT = re.compile(r"[A-Za-z_.]{1,99}+(?=\)|, |,\n)")
# "{{ a }}", "${a}" and "$A" only stand for a value.
_VARIABLE = re.compile(r"\{\{[^{}]*+\}\}|\$\{\w++\}|\$[A-Z_]++")
# What follows `-H "Authorization: `.
_HEADER_VALUE = re.compile(r"""(?:(?:Basic|Bearer|Token) )?+(?P<value>[^\n'"\\]*+)""")
# What follows `where token = `: a string, or a column such as b.token.
_CONDITION_VALUE = re.compile(r"'|\w++\.\w")
_PROSE = re.compile(r"(?i)using password: (?:yes|no)\)|(?:first|second|third|next|last|final) pass: ")

# These are tried on the text that ends where a name begins.
_LOOK_BACK = 80
_SETTERS = one_of(
    r"add\w* conf config env get getenv getOrElse getProperty header option put\w* set\w* text with\w*Property"
)
# option("  and, in a list of pairs, [("  or  ), ("
_IN_PAIR = re.compile(rf"""(?:(?<!secrets\.)\b{_SETTERS}|(?:\[|\),)\s*+)\(\s*+[fs]?\\?['"]\Z""")
_IN_CALL = re.compile(r"(?:\w\(|, |[(,]\n *+)\Z")
_IN_TARGETS = re.compile(r"(?:\A|\n)[ \t]*+\(?+(?P<others>(?:[\w.]++, ?)*+)\Z")
_AFTER_SET = re.compile(r"(?:\b(?:set|setx|setenv|ENV)|\blogin \S++) \Z")
_AFTER_HEADER_FLAG = re.compile(r"""(?:-H|--header)[ =]?['"]\Z""")
_IN_CONDITION = re.compile(r"""(?i)\b(?:(?:where|and|or|on|when|having|not)\s++\(*+|(?:filter|where)\(")\Z""")
# Expressions inside each other are read once for each name. Only a text that was built for it needs more than this.
# The rest of it is then blanked, which keeps the time linear.
_MOST_READINGS, _SPARE_READING = 3, 20_000


def secret_settings(text: str) -> Iterator[Edit]:
    ahead: deque[Edit] = deque()
    budget = _MOST_READINGS * len(text) + _SPARE_READING
    for name in _NAME.finditer(text):
        if not is_possibly_secret(name[0]):
            continue
        while ahead and ahead[0].end <= name.start():
            ahead.popleft()
        if ahead and ahead[0].start <= name.start():
            continue
        setting = _Setting(text, name)
        edits = setting.secrets()
        budget -= setting.read_to - name.end()
        if budget < 0:
            yield Edit(name.end(), len(text))
            return
        ahead.extendleft(reversed(edits))
        for edit in edits:
            if not _VARIABLE.fullmatch(value := text[edit.start : edit.end]) and not is_harmless(name[0], value):
                yield edit


class _Setting:
    """A secret's name in a text. What stands around it tells whether it is given a value."""

    def __init__(self, text: str, name: re.Match[str]) -> None:
        self.text, self.name = text, name[0]
        self.before = text[max(0, name.start() - _LOOK_BACK) : name.start()]
        self.read_to = self.end = (_REST_OF_NAME.match(text, name.end()) or name).end()

    def secrets(self) -> list[Edit]:
        text = self.text
        if (typed := _TYPED.match(text, self.end)) and (edits := self._strings(typed.end())):
            return edits
        if (targets := _TARGETS.match(text, self.end)) and (line := _IN_TARGETS.search(self.before)):
            is_tuple = bool(line["others"]) or "," in targets[0]
            if is_tuple and (edits := self._strings(targets.end(), is_tuple=True)):
                return edits
        sign = _SIGN.match(text, self.end)
        return self._value(sign) if sign else []

    def _value(self, sign: re.Match[str]) -> list[Edit]:
        """A string after the name is its value, unless the name is only a word of a list or a sentence."""
        text, name, before, start = self.text, self.name, self.before, sign.end()
        is_flag, is_property, is_quoted = name.startswith("-"), name.count(".") > 1, before.endswith(("'", '"'))
        match sign.lastgroup:
            case "comma" if is_quoted and (default := _DEFAULT.match(text, start)):
                return self._strings(default.end())
            case "comma":
                # As in option("password", "…"), but not in a list of columns.
                is_pair = is_flag or (is_quoted and (is_property or _IN_PAIR.search(before)))
                return self._strings(start) if is_pair else []
            case "call":
                is_setter = name.rpartition(".")[2].startswith(("set", "with"))
                is_builder = "." in name and is_surely_secret(name) and ".get" not in name
                return self._strings(start) if is_setter or is_builder else []
            case "comparison":
                return self._quoted(start) if is_surely_secret(name) else []
            case "element":
                return self._bare(_ELEMENT_TEXT, start) if before.endswith("<") else []
            case "label" if sign[0].endswith(">"):
                return self._bare(_ELEMENT_TEXT, start)
            case "space" if is_flag:
                return self._quoted(start) or ([] if text.startswith("-", start) else self._bare(BARE_VALUE, start))
            case "space" if (is_property and before[-1:] in "\n") or (before[-1:] == " " and _AFTER_SET.search(before)):
                return self._quoted(start) or self._bare(_LAST_WORD, start)
            case "space":
                # PASSWORD '…' is an option of SQL, and `Unexpected token "FROM"` a message.
                is_option = is_surely_secret(name) or name.isupper() or name == "credentials"
                return self._quoted(start) if is_option else []
        return self._assigned(sign)

    def _assigned(self, sign: re.Match[str]) -> list[Edit]:
        text, before, start = self.text, self.before, sign.end()
        # As in sales/token=USDC, and in arn:aws:secretsmanager:…:secret:name.
        is_path = (before.endswith("/") and sign[0] == "=") or (before.endswith(":") and sign[0] == ":")
        is_condition = _CONDITION_VALUE.match(text, start) and _IN_CONDITION.search(before)
        if (is_path or is_condition) and not is_surely_secret(self.name):
            return []
        if sign[0] == ": " and _PROSE.search(before[-7:] + self.name + text[self.end : start + 4]):
            return []
        strings = self._strings(start)
        if strings and (_QUOTE.match(text, start) or " " in sign[0] or text[start] in "([{*\n"):
            return strings
        if before.endswith(("'", '"')) and _AFTER_HEADER_FLAG.search(before):
            header = _HEADER_VALUE.match(text, start)
            return [Edit(*header.span("value"))] if header else []
        column = len(before.rpartition("\n")[2])
        if ":" in sign[0] and (block := _YAML_BLOCK.match(text, start)) and len(block["indent"]) > column:
            dedent = re.compile(rf"\n(?![ ]{{{column + 1}}})|\Z").search(text, block.end())
            return [Edit(block.end(), dedent.start())] if dedent else []
        argument = _ARGUMENT.match(text, start) if sign[0] == "=" else None
        if argument and argument[0].lower().endswith(self.name.lower()) and _IN_CALL.search(before):
            return []
        # "password: hunter2" is a setting, and "Token: the id of a session" is prose.
        return self._bare(BARE_VALUE if sign[0] == "=" else _LAST_WORD, start) + strings

    def _strings(self, start: int, *, is_tuple: bool = False) -> list[Edit]:
        edits, end = strings_of(self.text, start, is_tuple=is_tuple)
        self.read_to = max(self.read_to, end)
        return edits

    def _quoted(self, start: int) -> list[Edit]:
        return self._strings(start) if _QUOTE.match(self.text, start) else []

    def _bare(self, value: re.Pattern[str], start: int) -> list[Edit]:
        if PLACEHOLDER.match(self.text, start) or _CODE.match(self.text, start):
            return []
        found = value.match(self.text, start)
        return [Edit(*found.span())] if found else []
