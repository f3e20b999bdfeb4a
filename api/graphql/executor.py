"""The stock executor, held to a budget, with the read path's one shortcut.

Stock execution costs about 5 µs for each field of each object. Here a list is completed a field at a time, for all its
items together. That knows nothing of errors: if anything goes wrong, the stock executor does the list again.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from inspect import isawaitable, iscoroutine
from itertools import chain, islice
from operator import attrgetter
from typing import Any, cast

import msgspec
from graphql import (
    GraphQLEnumType,
    GraphQLField,
    GraphQLID,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLString,
    get_argument_values,
    get_nullable_type,
    is_leaf_type,
)
from graphql.execution.collect_fields import FieldDetailsList
from graphql.pyutils import Path
from strawberry import Info
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext
from strawberry.schema.schema_converter import GraphQLCoreConverter, get_arguments

from api.graphql.context import Load
from domain.catalog import Asset, Job, System

# A field that waits for a loader holds a task and coroutines meanwhile.
_OBJECTS_PER_WAITING_FIELD = 3
# After this many values, other requests get a turn.
_LONG_COLUMN = 2_000
_FEW = 20
_SHARED = {Asset, Job, System}
_WIDEST_REMEMBERED = 10_000
# Quotes, a colon, a comma and a short value.
_CHARACTERS_PER_FIELD = 6


class BudgetedExecutor(StrawberryGraphQLCoreExecutionContext):
    """A timeout cannot fire while the executor runs without awaiting, so it checks the budget itself."""

    def complete_object_value(self, *arguments: Any) -> Any:
        self.context_value.budget.answer()
        return super().complete_object_value(*arguments)

    def complete_awaitable_value(self, *arguments: Any) -> Any:
        self.context_value.budget.visit(_OBJECTS_PER_WAITING_FIELD)
        return super().complete_awaitable_value(*arguments)


class Executor(BudgetedExecutor):
    async def complete_list_value(
        self, kind: Any, selection: FieldDetailsList, info: Any, path: Path, items: Any, position: Any
    ) -> Any:
        with suppress(Exception):
            return await self._complete(kind.of_type, selection, path, list(items), 1)
        completed = super().complete_list_value(kind, selection, info, path, items, position)
        return await completed if isawaitable(completed) else completed

    async def _complete(
        self, kind: Any, selection: FieldDetailsList, path: Path, values: list[Any], copies: float
    ) -> list[Any]:
        """On average, each value stands in the answer `copies` times."""
        if len(values) > _LONG_COLUMN:
            await asyncio.sleep(0)
            await self.context_value.give_way()
        types, is_required = set(map(type, values)), isinstance(kind, GraphQLNonNull)
        kind = kind.of_type if is_required else kind
        if type(None) in types:
            if is_required:
                raise TypeError
            present = [each for each in values if each is not None]
            completed = iter(await self._complete(kind, selection, path, present, copies))
            return [None if each is None else next(completed) for each in values]
        if not values:
            return values
        if isinstance(kind, GraphQLList):
            self.context_value.budget.visit(0)
            items = iter(await self._complete(kind.of_type, selection, path, list(chain.from_iterable(values)), copies))
            return [list(islice(items, len(each))) for each in values]
        if not isinstance(kind, GraphQLObjectType):
            return self._leaves(kind, types, values, copies)
        self.context_value.budget.answer(len(values))
        # Links share their assets, and assets their systems. Lists are never shared: the budget must count each.
        distinct = list(dict.fromkeys(values)) if len(values) > _FEW and types <= _SHARED else values
        if len(distinct) == len(values) or self._has_lists(kind, selection):
            return await self._objects(kind, selection, path, values, copies)
        results = await self._objects(kind, selection, path, distinct, copies * len(values) / len(distinct))
        return list(map(dict(zip(distinct, results, strict=True)).__getitem__, values))

    def _leaves(self, kind: Any, types: set[type], values: list[Any], copies: float) -> list[Any]:
        if types == {str} and (kind is GraphQLString or kind is GraphQLID):
            self.context_value.budget.write(copies * sum(map(len, values)))
            return values
        if isinstance(kind, GraphQLEnumType):
            return list(map(attrgetter("_name_"), values))
        if types == {int} or types == {bool}:
            completed = {each: self.complete_leaf_value(kind, each) for each in set(values)}
            return list(map(completed.__getitem__, values))
        return [self.complete_leaf_value(kind, each) for each in values]

    async def _objects(
        self, kind: GraphQLObjectType, selection: FieldDetailsList, path: Path, parents: list[Any], copies: float
    ) -> list[Any]:
        fields = [
            (key, self._field(kind, each), each) for key, each in self.collect_subfields(kind, selection)[0].items()
        ]
        width = sum(len(key) + _CHARACTERS_PER_FIELD for key, _, _ in fields)
        self.context_value.budget.write(copies * len(parents) * width)
        # All fields ask before any waits, so that they share their loads.
        columns: list[Any] = []
        try:
            for _, field, each in fields:
                columns.append(self._column(self._resolver(kind, field, each, path), parents))
            for number, (_, field, each) in enumerate(fields):
                values = columns[number] if isinstance(columns[number], list) else await columns[number]
                columns[number] = await self._complete(field.type, each, path, values, copies)
        finally:
            for waiting in (each for each in columns if not isinstance(each, list)):
                _give_up(waiting)
        make = _struct if width < _WIDEST_REMEMBERED else _struct.__wrapped__
        shape = make(tuple(key for key, _, _ in fields))
        return list(map(shape, *columns)) if columns else [shape()] * len(parents)

    def _column(self, resolve: Callable[[Any], Any], parents: list[Any]) -> Any:
        """The field's value for each parent, or a future of them."""
        values = list(map(resolve, parents))
        types = set() if type(resolve) is attrgetter else set(map(type, values))
        if not any(hasattr(kind, "__await__") for kind in types):
            return values
        if types == {Load} and len({(each.read, each.arguments) for each in values}) == 1:
            return self.context_value.load_each(values)
        try:
            self.context_value.budget.visit(_OBJECTS_PER_WAITING_FIELD * len(values))
        except asyncio.CancelledError:
            for unstarted in filter(iscoroutine, values):
                unstarted.close()
            raise
        start: Callable[[Any], Any] = self._start_in_turn if len(values) > _LONG_COLUMN else asyncio.ensure_future
        waiting = [start(each) if isawaitable(each) else each for each in values]
        return asyncio.create_task(_awaited(waiting))

    def _start_in_turn(self, resolving: Any) -> "asyncio.Future[Any]":
        """So many would otherwise all take their first step in one round of the event loop."""
        if not iscoroutine(resolving):
            return cast("asyncio.Future[Any]", asyncio.ensure_future(resolving))

        async def in_turn() -> Any:
            await self.context_value.give_way()
            return await resolving

        task = asyncio.create_task(in_turn())
        task.add_done_callback(lambda _: resolving.close())
        return task

    def _resolver(
        self, kind: GraphQLObjectType, field: GraphQLField, selection: FieldDetailsList, path: Path
    ) -> Callable[[Any], Any]:
        """With its arguments converted once for all parents."""
        declared = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)
        if declared and declared.is_basic_field:
            return attrgetter(declared.python_name)
        node, variables = selection[0].node, selection[0].fragment_variable_values
        arguments = get_argument_values(field, node, self.variable_values, variables) if field.args else {}
        info = self.build_resolve_info(field, [each.node for each in selection], kind, path)
        if not declared:
            return lambda parent: (field.resolve or self.field_resolver)(parent, info, **arguments)
        schema = cast(Any, self.schema)._strawberry_schema
        _, converted = get_arguments(
            field=declared,
            source=_PARENT,
            info=Info(_raw_info=info, _field=declared),
            kwargs=arguments,
            config=schema.config,
            scalar_registry=schema.schema_converter.scalar_registry,
        )
        return partial(
            declared.base_resolver._unbound_wrapped_func,
            **{name: each for name, each in converted.items() if each is not _PARENT},
        )

    def _field(self, kind: GraphQLObjectType, selection: FieldDetailsList) -> GraphQLField:
        return cast(GraphQLField, self.schema.get_field(kind, selection[0].node.name.value))

    def _has_lists(self, kind: GraphQLObjectType, selection: FieldDetailsList) -> bool:
        for each in self.collect_subfields(kind, selection)[0].values():
            inner = get_nullable_type(self._field(kind, each).type)
            if not is_leaf_type(inner) and (not isinstance(inner, GraphQLObjectType) or self._has_lists(inner, each)):
                return True
        return False


_PARENT = object()


@lru_cache(maxsize=500)
def _struct(keys: tuple[str, ...]) -> type:
    """Its instances are encoded as dicts with these keys would be, and take a fraction of the time to make."""
    names = {f"field_{number}": key for number, key in enumerate(keys)}
    return msgspec.defstruct("Answered", list(names), rename=names, gc=False)


async def _awaited(values: list[Any]) -> list[Any]:
    futures = [each for each in values if isinstance(each, asyncio.Future)]
    try:
        return [await each if isinstance(each, asyncio.Future) else each for each in values]
    except BaseException:
        for future in futures:
            _give_up(future)
        raise


def _give_up(future: "asyncio.Future[Any]") -> None:
    future.cancel()
    # An error that nobody has looked at would be logged.
    future.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
