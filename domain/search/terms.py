"""Conditions on the terms of a text index. Each database spells them in its own way."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    # Letters and digits only.
    text: str
    is_prefix: bool = False


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Without:
    wanted: "Condition"
    unwanted: "Condition"


Condition = Term | AllOf | AnyOf | Without

# In these three, None is a condition that nothing meets.


def all_of(parts: Iterable[Condition | None]) -> Condition | None:
    given = tuple(parts)
    met = tuple(part for part in given if part)
    return AllOf(met) if given and len(met) == len(given) else None


def any_of(parts: Iterable[Condition | None]) -> Condition | None:
    met = tuple(dict.fromkeys(part for part in parts if part))
    return AnyOf(met) if len(met) > 1 else met[0] if met else None


def without(wanted: Condition | None, unwanted: Condition | None) -> Condition | None:
    rest = any_of(each for each in _choices(wanted) if each not in _choices(unwanted))
    return Without(rest, unwanted) if rest and unwanted else rest


def _choices(condition: Condition | None) -> tuple[Condition | None, ...]:
    return condition.parts if isinstance(condition, AnyOf) else (condition,)


def holds(condition: Condition | None, terms: Iterable[str]) -> bool:
    match condition:
        case Term(text, is_prefix):
            return any(term.startswith(text) if is_prefix else term == text for term in terms)
        case AllOf(parts):
            return all(holds(part, terms) for part in parts)
        case AnyOf(parts):
            return any(holds(part, terms) for part in parts)
        case Without(wanted, unwanted):
            return holds(wanted, terms) and not holds(unwanted, terms)
    return False
