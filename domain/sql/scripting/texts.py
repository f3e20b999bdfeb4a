"""The SQL and the names that a script puts together from strings."""

import re
from collections.abc import Callable, Sequence
from itertools import count, islice, product

from sqlglot import exp

from domain.sql.expressions import function_name
from domain.sql.marks import UNSET, computed
from domain.sql.masking import MASKED
from domain.sql.scripting.variables import MOST_TEXTS, Variables

# Doubling a text in each of a few statements must not fill the memory.
_LONGEST = 1_000_000
_STRINGS = (exp.Literal, exp.National, exp.RawString, exp.ByteString, exp.Heredoc, exp.UnicodeString)
_UNCHANGED = (exp.Paren, exp.Cast, exp.Alias, exp.Trim)
_SLOT = re.compile(r"%(?:(\d+)\$)?[-\d]*([a-zA-Z%])")


def _format(pattern: str, *values: str) -> str:
    positions = count()

    def filled(slot: re.Match[str]) -> str:
        if slot[2] == "%":
            return "%"
        value = next(iter(values[int(slot[1]) - 1 if slot[1] else next(positions) :]), computed())
        return _quoted(value) if slot[2] in "LT" else _as_name(value) if slot[2] == "I" else value

    return _SLOT.sub(filled, pattern)


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _as_name(value: str) -> str:
    return value if re.fullmatch(r"[a-z_\d]*", UNSET.sub("", value)) else '"' + value.replace('"', '""') + '"'


def _joined(*parts: str) -> str:
    return "".join(parts)


# By the names that `function_name` gives.
_FUNCTIONS: dict[str, Callable[..., str]] = {
    **dict.fromkeys(("add", "dpipe", "concat"), _joined),
    **dict.fromkeys(("format", "format_string", "printf"), _format),
    **dict.fromkeys(("quote_literal", "quote_nullable", "quote"), _quoted),
    "quote_ident": _as_name,
    "quotename": lambda name, quote="[": _quoted(name) if quote == "'" else f"[{name}]",
    "concatws": lambda separator, *parts: separator.join(parts),
    "replace": lambda text, old, new="": text.replace(old, new) if len(text) * len(new) < _LONGEST * 10 else computed(),
    "upper": str.upper,
    "lower": str.lower,
}


def unmasked(text: str) -> str:
    """A run's dates and numbers are masked, so what is left of them must not become part of a name."""
    return MASKED.sub(computed(), text)


def texts_of(value: exp.Expr, variables: Variables) -> list[str]:
    """What the expression may come to. Any part that is known only when it runs is `marks.UNSET`."""
    # A number is no text, since it may be counted up or added to.
    if isinstance(value, _STRINGS) and not value.is_number:
        return [unmasked(value.name)]
    if function_name(value) in ("chr", "char", "nchar") and (code := value.find(exp.Literal)) and code.is_int:
        return [chr(int(code.name))]
    if isinstance(value, _UNCHANGED):
        return texts_of(value.this, variables)
    if isinstance(value, exp.Convert):
        return texts_of(value.expression, variables)
    if isinstance(value, exp.Case):
        choices = [*(each.args["true"] for each in value.args["ifs"]), value.args.get("default")]
        return [text for choice in choices if choice for text in texts_of(choice, variables)]
    if (
        (variable := variables.mentioned(value))
        and variable.texts
        and not (variable.held and UNSET.fullmatch(variable.texts[-1]))
    ):
        return variable.texts
    if function := _FUNCTIONS.get(function_name(value)):
        operands = product(*(texts_of(each, variables) for each in _operands(value)))
        texts = [function(*each) for each in islice(operands, MOST_TEXTS + 1)]
        return [text if len(text) < _LONGEST else computed("text") for text in texts]
    return [variables.unknown_text(value)]


def _operands(node: exp.Expr) -> Sequence[exp.Expr]:
    """A chain of a thousand pieces is as deep, so it is taken in one go."""
    return list(node.flatten()) if isinstance(node, exp.Add | exp.DPipe) else list(node.iter_expressions())
