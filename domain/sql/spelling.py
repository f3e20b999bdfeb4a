"""Names are matched in lower case, and shown as the database would store them."""

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

_SPELLING = "spelling"
_FOLDINGS = {NormalizationStrategy.LOWERCASE: str.lower, NormalizationStrategy.UPPERCASE: str.upper}


def folds_names(dialect: Dialect) -> bool:
    # The base dialect stands for an unknown database.
    return dialect.normalization_strategy in _FOLDINGS and type(dialect) is not Dialect


def spell(name: exp.Expr, dialect: Dialect) -> str:
    if name.args.get("quoted") or not folds_names(dialect):
        return name.name
    return _FOLDINGS[dialect.normalization_strategy](name.name)


def lower(identifier: exp.Identifier, dialect: Dialect) -> None:
    identifier.meta.setdefault(_SPELLING, spell(identifier, dialect))
    if not (name := identifier.name).islower():
        identifier.set("this", name.lower())


def spelling_of(identifier: exp.Expr) -> str:
    """Empty for a name that the SQL's author did not write."""
    return str(identifier.meta_get(_SPELLING) or "")
