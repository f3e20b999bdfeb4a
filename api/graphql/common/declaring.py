"""Ways to declare parts of the schema that cannot leave out their descriptions."""

import inspect
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar, dataclass_transform

import strawberry

C = TypeVar("C", bound=type)


def attribute(description: str, **options: Any) -> Any:
    """A field that is the attribute of the same name."""
    return strawberry.field(description=description, **options)


def resolver(graphql_type: Any = None, **options: Any) -> Callable[[Any], Any]:
    """A field described by its docstring. Give its type where the function returns a domain object."""
    return lambda function: strawberry.field(
        function, description=_docstring(function.__func__), graphql_type=graphql_type, **options
    )


@dataclass_transform(kw_only_default=True)
def object_type(name: str, *directives: object) -> Callable[[C], C]:
    return lambda cls: strawberry.type(cls, name=name, description=_docstring(cls), directives=directives)


@dataclass_transform(kw_only_default=True)
def input_type(name: str) -> Callable[[C], C]:
    return lambda cls: strawberry.input(cls, name=name, description=_docstring(cls))


def argument(description: str, **options: Any) -> Any:
    return strawberry.argument(description=description, **options)


def describe_enum(enum: type[Enum], description: str, **values: str) -> None:
    for value in strawberry.enum(enum, description=description).__strawberry_definition__.values:  # type: ignore[attr-defined]
        value.description = values[value.name]


def _docstring(described: object) -> str:
    return " ".join(inspect.cleandoc(described.__doc__ or "").split())
