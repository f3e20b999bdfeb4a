"""Names are matched in lower case, and shown as the database would store them."""

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

_SPELLING = "spelling"


def folds_names(dialect: Dialect) -> bool:
    strategy = dialect.normalization_strategy
    folding = strategy in (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)
    # The base dialect stands for an unknown database.
    return folding and type(dialect) is not Dialect


def spell(name: exp.Expr, dialect: Dialect) -> str:
    if name.args.get("quoted") or not folds_names(dialect):
        return name.name
    upper = dialect.normalization_strategy is NormalizationStrategy.UPPERCASE
    return name.name.upper() if upper else name.name.lower()


def lower(identifier: exp.Identifier, dialect: Dialect) -> None:
    identifier.meta.setdefault(_SPELLING, spell(identifier, dialect))
    identifier.set("this", identifier.name.lower())


def spelling_of(identifier: exp.Expr) -> str:
    """Empty for a name that the SQL's author did not write."""
    return str(identifier.meta_get(_SPELLING) or "")
