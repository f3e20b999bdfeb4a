"""Does what templates, drivers and clients do to a script before the database sees it. Lines keep their numbers.

Nothing is evaluated. A variable without a value becomes `marks.UNSET`.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial

from sqlglot import Dialect, Tokenizer

from domain.sql.dialects import Habits, habits_of
from domain.sql.dialects.habits import INCLUDE
from domain.sql.marks import unset

_FLAGS = re.IGNORECASE | re.MULTILINE
# A pattern that begins with its sign is found many times as fast, so each looks behind only after that.
# In each of these the first group that matches is the variable's name.
_VARIABLES = (
    r"\{\{-?\s*([a-z_][^{}]*?)\s*-?\}\}",
    r"\$\{([\w:.-]+)\}",
    r"@(?<![@\w]@)([a-z_]\w*)@",
    r"\{(?<![\\{]\{)([a-z_][\w.]*)\}",
)
_TEMPLATE_VARIABLE = re.compile("|".join(_VARIABLES), _FLAGS)
# OHDSI's `@schema.table`. Only a given value tells it from a stage or a variable.
_NAME_PART = re.compile(r"(?<![\w@])@(\w+)(?=`?\.)|(?<=\.)@(\w+)")
# psql's `:name`, `:'name'` and `:"name"`. Drivers have the first too.
_WITH_COLON = re.compile(r"""(?<![\w:)\]'"$›]):(['"]?)([a-z_]\w*)\1""", _FLAGS)  # noqa: RUF001
_COLON = r""":(?<![\w:)\]'"$]:)(?:[a-z_]\w*+(?!\s*\])|'\w+'|"\w+")"""
_PLACEHOLDERS = (r"""%(?<![\w)\]'"%]%)(?:\(\w+\))?s\b""", r"""[:?](?<![\w)\]'"%:\[].)\d+\b""", r"[#@]\{[^{}\n]*\}")
_TAG_WORDS = "if|elif|else|for|set|do|raw|with|macro|call|import|from|snapshot|block|extends|end[a-z]+"
_JINJA = (
    (r"\{#(?s:(?!\{#).)*?#\}", ""),
    (r"\{\{-?\s*config\s*\((?s:(?!\{\{-?\s*config).)*?\)\s*-?\}\}", ""),
    (r"\{%[-+]?\s*include\b.*?%\}", INCLUDE),
    (rf"\{{%[-+]?\s*(?:{_TAG_WORDS})\b(?s:(?!\{{%).)*?%\}}", ""),
    # JDBC's way to write a call.
    (r"\{\s*(?:\?\s*=\s*)?(call\s[^{}]*)\}", r"\1"),
    *((each, unset()) for each in _PLACEHOLDERS),
    ("%%", "%"),
)
_JINJA_SETTING = r"""\{%-?\s*set\s+(\w+)\s*=\s*(?:'([^']*)'|"([^"]*)")\s*-?%\}"""
# Where Airflow, dbt and Hive keep a variable is no part of its name.
_WRAPPING = re.compile(
    r"""(?:(?:hivevar|hiveconf|env|var|system):|(?:params|var\.value|ctx\.env)\.)(.+)"""
    r"""|(?:var|env_var|params)[(\[]\s*['"]([\w.]+)['"].*[)\]]"""
)


def with_values(sql: str, dialect: Dialect, values: Mapping[str, str]) -> str:
    """Only puts in these values, which outrank the script's own."""
    if not values:
        return sql
    given = {name.lower(): value for name, value in values.items()}
    sql = _NAME_PART.sub(lambda found: given.get((found[1] or found[2]).lower(), found[0]), sql)
    return _Filler(dialect, given, only_known=True).fill(sql)


def rendered(sql: str, dialect: Dialect, values: dict[str, str]) -> str:
    """The text that the database would get. The script's own settings are added to `values`."""
    return _Filler(dialect, values, only_known=False).fill(habits_of(dialect).prepare(sql))


class _Filler:
    def __init__(self, dialect: Dialect, values: dict[str, str], *, only_known: bool) -> None:
        self._values, self._only_known = values, only_known
        self._rules = _rules(habits_of(dialect), dialect.tokenizer_class)

    def fill(self, sql: str) -> str:
        has_any = any(pattern.search(sql) for pattern in self._rules.replaced)
        return self._rules.scanner.sub(self._replacement, sql) if has_any else sql

    def _replacement(self, found: re.Match[str]) -> str:
        text, kind = found[0], found.lastgroup or ""
        if kind == "comment":
            return text
        if kind == "colon":
            return _WITH_COLON.sub(self._with_colon, text)
        if text.startswith('"') and not self._rules.variable.fullmatch(text[1:-1]):
            # "P&L" is a name, unless L has a value.
            return _TEMPLATE_VARIABLE.sub(
                self._value, self._rules.variable.sub(partial(self._value, only_known=True), text)
            )
        if kind == "text" or self._only_known:
            return self._rules.variable.sub(self._value, text)
        pattern, template = self._rules.commands[int(kind[1:])]
        command = pattern.match(found.string, found.start())
        assert command is not None
        if template is None:
            name, *values = command.groups()
            value = next(each for each in reversed(values) if each is not None)
            self._values[_plain(name)] = self._rules.variable.sub(self._value, value)
            return "\n" * text.count("\n")
        stated = command.expand(template)
        return self._rules.variable.sub(self._value, stated) + "\n" * text.count("\n")

    def _value(self, found: re.Match[str], *, only_known: bool = False) -> str:
        written = next(filter(None, found.groups()))
        name, _, default = written.partition(":-")
        value = self._values.get(name.lower(), self._values.get(_plain(name)))
        if value is None:
            value = (
                found[0]
                if self._only_known or only_known
                else default or unset(_plain(name)) + "\n" * written.count("\n")
            )
        return value

    def _with_colon(self, found: re.Match[str]) -> str:
        quote, value = found[1], self._values.get(found[2].lower())
        if value is None:
            return found[0] if self._only_known else f"{quote}{unset(found[2] if quote else '')}{quote}"
        return quote + value.replace(quote, quote * 2) + quote if quote else value


def _plain(name: str) -> str:
    wrapped = _WRAPPING.fullmatch(name)
    return (wrapped[1] or wrapped[2] if wrapped else name).lower()


class _Rules:
    def __init__(self, habits: Habits, tokenizer: type[Tokenizer]) -> None:
        settings = [(each, None) for each in (_JINJA_SETTING, habits.client_setting) if each]
        commands: list[tuple[str, str | None]] = [*settings, *habits.client_commands, *_JINJA]
        variables = list(filter(None, [*_VARIABLES, habits.client_variable]))
        self.commands = [(re.compile(pattern, _FLAGS), template) for pattern, template in commands]
        self.variable = re.compile("|".join(variables), _FLAGS)
        # Most SQL has none of these, which is quicker to tell than where its strings are.
        patterns = [*(pattern for pattern, _ in commands), *variables, *([_COLON] if habits.client_has_colons else ())]
        self.replaced = [re.compile(each, _FLAGS) for each in patterns]
        self._tokenizer, self._has_colons = tokenizer, habits.client_has_colons

    @cached_property
    def scanner(self) -> re.Pattern[str]:
        """Passes over a script's comments and strings, and stops at all that may be replaced."""
        kinds = {f"c{number}": each.pattern for number, (each, _) in enumerate(self.commands)}
        marks = "|".join(each for each in self._tokenizer.COMMENTS if isinstance(each, str))
        kinds["comment"] = rf"(?<![:/])(?:{marks})[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
        kinds["text"] = "|".join([*_strings(self._tokenizer), self.variable.pattern])
        if self._has_colons:
            kinds["colon"] = _COLON
        return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), _FLAGS)


def _strings(tokenizer: type[Tokenizer]) -> Iterator[str]:
    """A template inside a string may have quotes of its own."""
    escape = r"\\(?s:.)|" if "\\" in tokenizer.STRING_ESCAPES else ""
    yield r"\be'(?:[^'\\]++|\\(?s:.))*+'"
    if tokenizer.HEREDOC_STRINGS or "$$" in tokenizer.RAW_STRINGS:
        yield r"(?<!\w)(?P<dollars>\$\w*\$)(?s:.*?)(?:(?P=dollars)|\Z)"
    yield from (rf"{q}(?:[^{q}{{\\]++|{escape}\{{\{{[^{{}}]*\}}\}}|[{{\\])*+{q}" for q in "'\"`")


_rules = cache(_Rules)
