"""Names are matched in lower case, and shown as the database would store them."""

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

_SPELLING = "spelling"
_FOLDINGS = {NormalizationStrategy.LOWERCASE: str.lower, NormalizationStrategy.UPPERCASE: str.upper}


def folds_names(dialect: Dialect) -> bool:
    # The base dialect stands for an unknown database.
    return dialect.normalization_strategy in _FOLDINGS and type(dialect) is not Dialect


def spell(name: exp.Expr, dialect: Dialect) -> str:
    text: str = name.args["this"] if type(name) is exp.Identifier else name.name
    if name.args.get("quoted") or not folds_names(dialect):
        return text
    return _FOLDINGS[dialect.normalization_strategy](text)


def lower(identifier: exp.Identifier, dialect: Dialect) -> None:
    identifier.meta.setdefault(_SPELLING, spell(identifier, dialect))
    if not (name := identifier.args["this"]).islower():
        identifier.set("this", name.lower())


def spelling_of(identifier: exp.Expr) -> str:
    """Empty for a name that the SQL's author did not write."""
    return str(identifier.meta_get(_SPELLING) or "")
