"""graphql-core's executor, held to a budget, with a fast path for lists.

Stock execution costs about 5 µs for each field of each object. Here a list is completed a field at a time, for all its
items together. An exception stands in for the value that failed, and becomes an error once the list is complete, so
nothing is resolved twice. A list that selects more than plain fields is left to the stock executor.
"""

import asyncio
from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache, partial
from inspect import isawaitable, iscoroutine
from itertools import chain, islice
from operator import attrgetter
from typing import Any, cast

import msgspec
from graphql import (
    GraphQLEnumType,
    GraphQLError,
    GraphQLField,
    GraphQLID,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLString,
    get_argument_values,
    get_named_type,
    get_nullable_type,
    is_leaf_type,
)
from graphql.execution.collect_fields import FieldDetailsList
from graphql.pyutils import Path, is_iterable
from strawberry import Info
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext
from strawberry.schema.schema_converter import GraphQLCoreConverter, get_arguments
from strawberry.types.field import StrawberryField

from api.graphql.runtime.context import Load
from domain.catalog.entities import Asset, Job, System

# What a field that waits for a loader costs in the budget, since it holds a task and coroutines.
_OBJECTS_PER_WAITING_FIELD = 3
# What a failed field costs, since it holds an exception and its frames.
_OBJECTS_PER_FAILED_FIELD = 3
# A field with more values than this lets other requests run first.
_LONG_COLUMN = 2_000
_FEW = 20
_SHARED = {Asset, Job, System}
_WIDEST_REMEMBERED = 10_000
# Quotes, a colon, a comma and a short value.
_CHARACTERS_PER_FIELD = 6


class BudgetedExecutor(StrawberryGraphQLCoreExecutionContext):
    """A timeout cannot fire while the executor runs without awaiting, so it checks the budget itself."""

    def complete_object_value(self, *arguments: Any) -> Any:
        self.context_value.budget.count_objects()
        return super().complete_object_value(*arguments)

    def execute_field(self, kind: Any, parent: Any, selection: Any, path: Path, position: Any) -> Any:
        self._count_text(path, len(str(path.key)) + _CHARACTERS_PER_FIELD)
        return super().execute_field(kind, parent, selection, path, position)

    def complete_value(self, kind: Any, selection: Any, info: Any, path: Path, value: Any, position: Any) -> Any:
        if isinstance(value, str) and is_leaf_type(kind):
            self._count_text(path, len(value))
        return super().complete_value(kind, selection, info, path, value, position)

    def _count_text(self, path: Path, characters: int) -> None:
        """Counts text inside lists, as the fast path does."""
        if int in map(type, path.as_list()):
            self.context_value.budget.count_text(characters)

    def complete_awaitable_value(self, *arguments: Any) -> Any:
        self.context_value.budget.visit(_OBJECTS_PER_WAITING_FIELD)
        return super().complete_awaitable_value(*arguments)


class Executor(BudgetedExecutor):
    # Rises whenever an exception takes the place of a value, in any of the operation's lists.
    _failures = 0

    def complete_list_value(
        self, kind: Any, selection: FieldDetailsList, info: Any, path: Path, items: Any, position: Any
    ) -> Any:
        has_middleware = self.middleware_manager and self.middleware_manager.middlewares
        if has_middleware or not is_iterable(items) or not self._is_plain(kind, selection):
            return super().complete_list_value(kind, selection, info, path, items, position)
        return self._complete_list(kind, selection, path, list(items))

    def _is_plain(self, kind: Any, selection: FieldDetailsList) -> bool:
        """Whether the resolvers can be called directly: no selected field has a permission or an extension."""
        kind = get_named_type(kind)
        if not isinstance(kind, GraphQLObjectType):
            # The fields of an interface or a union depend on each value's type.
            return is_leaf_type(kind)
        for _, field, each in self._fields(kind, selection):
            own = declared(field)
            # Strawberry keeps permission_classes among the extensions. A subclass may resolve in its own way.
            if own and (own.extensions or type(own) is not StrawberryField):
                return False
            if not self._is_plain(field.type, each):
                return False
        return True

    async def _complete_list(self, kind: Any, selection: FieldDetailsList, path: Path, items: list[Any]) -> Any:
        failures = self._failures
        completed = await self._complete(kind.of_type, selection, path, items, 1)
        if self._failures == failures:
            return completed
        return await self._report(GraphQLNonNull(kind), selection, path, completed)

    async def _report(self, kind: Any, selection: FieldDetailsList, path: Path, value: Any) -> Any:
        """Turn each exception in a completed value into an error, and a null at the nearest place that allows one."""
        inner, budget = get_nullable_type(kind), self.context_value.budget
        if isinstance(value, Exception):
            budget.count_objects()
            self.handle_field_error(value, kind, selection, path)
            return None
        if value is None or is_leaf_type(inner):
            return value
        budget.visit(0)
        await self.context_value.pause_if_heavy()
        try:
            if isinstance(inner, GraphQLList):
                return [
                    await self._report(inner.of_type, selection, path.add_key(index), item)
                    for index, item in enumerate(value)
                ]
            members = zip(self._fields(inner, selection), msgspec.structs.astuple(value), strict=True)
            return {
                key: await self._report(field.type, each, path.add_key(key, inner.name), member)
                for (key, field, each), member in members
            }
        except GraphQLError as error:
            self.handle_field_error(error, kind, selection, path)
            return None

    async def _complete(
        self, kind: Any, selection: FieldDetailsList, path: Path, values: list[Any], copies: float
    ) -> list[Any]:
        """Completes one field's values. `copies` is how often each appears in the result, on average."""
        if len(values) > _LONG_COLUMN:
            await asyncio.sleep(0)
            await self.context_value.pause_if_heavy()
        types = set(map(type, values))
        if _any_awaitable(types):
            return await self._complete(kind, selection, path, await self._start(values), copies)
        if type(None) in types and isinstance(kind, GraphQLNonNull):
            missing = TypeError(f"Cannot return null for non-nullable field {selection[0].node.name.value}.")
            values = [missing if each is None else each for each in values]
            return await self._complete(kind, selection, path, values, copies)
        if absent := {each for each in types if each is type(None) or issubclass(each, Exception)}:
            self._failures += absent != {type(None)}
            present = [each for each in values if type(each) not in absent]
            completed = iter(await self._complete(kind, selection, path, present, copies))
            return [each if type(each) in absent else next(completed) for each in values]
        if not values:
            return values
        kind = get_nullable_type(kind)
        if isinstance(kind, GraphQLList):
            if not types <= {list, tuple}:
                return await self._complete(kind, selection, path, self._each(list, values), copies)
            self.context_value.budget.visit(0)
            items = iter(await self._complete(kind.of_type, selection, path, list(chain.from_iterable(values)), copies))
            return [list(islice(items, len(each))) for each in values]
        if not isinstance(kind, GraphQLObjectType):
            return self._leaves(kind, types, values, copies)
        self.context_value.budget.count_objects(len(values))
        # Links share assets, so each is completed once, unless it selects lists, whose items the budget must count.
        distinct = list(dict.fromkeys(values)) if len(values) > _FEW and types <= _SHARED else values
        if len(distinct) == len(values) or self._has_lists(kind, selection):
            return await self._objects(kind, selection, path, values, copies)
        results = await self._objects(kind, selection, path, distinct, copies * len(values) / len(distinct))
        return list(map(dict(zip(distinct, results, strict=True)).__getitem__, values))

    def _leaves(self, kind: Any, types: set[type], values: list[Any], copies: float) -> list[Any]:
        if types == {str} and (kind is GraphQLString or kind is GraphQLID):
            self.context_value.budget.count_text(copies * sum(map(len, values)))
            return values
        if isinstance(kind, GraphQLEnumType) and all(issubclass(each, Enum) for each in types):
            return list(map(attrgetter("_name_"), values))
        complete = partial(self.complete_leaf_value, kind)
        if types == {int} or types == {bool}:
            distinct = set(values)
            completed = dict(zip(distinct, self._each(complete, distinct), strict=True))
            return list(map(completed.__getitem__, values))
        return self._each(complete, values)

    def _each(self, function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
        """For each value, the function's result or else its exception."""
        results = []
        for value in values:
            try:
                results.append(function(value))
            except Exception as error:
                self._failures += 1
                self.context_value.budget.visit(_OBJECTS_PER_FAILED_FIELD)
                results.append(error)
        return results

    async def _objects(
        self, kind: GraphQLObjectType, selection: FieldDetailsList, path: Path, parents: list[Any], copies: float
    ) -> list[Any]:
        fields = self._fields(kind, selection)
        width = sum(len(key) + _CHARACTERS_PER_FIELD for key, _, _ in fields)
        self.context_value.budget.count_text(copies * len(parents) * width)
        # Starts every field's loads before awaiting any, so that they are batched together.
        columns: list[Any] = []
        try:
            for _, field, each in fields:
                columns.append(self._column(kind, field, each, path, parents))
            for number, (_, field, each) in enumerate(fields):
                try:
                    values = columns[number] if isinstance(columns[number], list) else await columns[number]
                except Exception as error:
                    values = [error] * len(parents)
                columns[number] = await self._complete(field.type, each, path, values, copies)
        finally:
            for waiting in (each for each in columns if not isinstance(each, list)):
                _give_up(waiting)
        make = _struct if width < _WIDEST_REMEMBERED else _struct.__wrapped__
        shape = make(tuple(key for key, _, _ in fields))
        return list(map(shape, *columns)) if columns else [shape()] * len(parents)

    def _column(
        self, kind: GraphQLObjectType, field: GraphQLField, selection: FieldDetailsList, path: Path, parents: list[Any]
    ) -> Any:
        """The field's value for each parent, or a future of them."""
        try:
            resolve = self._resolver(kind, field, selection, path)
        except Exception as error:
            return [error] * len(parents)
        values = self._each(resolve, parents)
        types = set() if type(resolve) is attrgetter else set(map(type, values))
        if not _any_awaitable(types):
            return values
        if types == {Load} and len({(each.read, each.arguments) for each in values}) == 1:
            return self.context_value.load_each(values)
        return self._start(values)

    def _start(self, values: list[Any]) -> "asyncio.Task[list[Any]]":
        """Await those that need it, side by side."""
        try:
            self.context_value.budget.visit(_OBJECTS_PER_WAITING_FIELD * len(values))
        except asyncio.CancelledError:
            for unstarted in filter(iscoroutine, values):
                unstarted.close()
            raise
        start: Callable[[Any], Any] = self._start_paced if len(values) > _LONG_COLUMN else asyncio.ensure_future
        waiting = [start(each) if isawaitable(each) else each for each in values]
        return asyncio.create_task(_awaited(waiting))

    def _start_paced(self, resolving: Any) -> "asyncio.Future[Any]":
        """Paces the start. So many resolvers would otherwise all run in one round of the event loop."""
        if not iscoroutine(resolving):
            return cast("asyncio.Future[Any]", asyncio.ensure_future(resolving))

        async def paced() -> Any:
            await self.context_value.pause_if_heavy()
            return await resolving

        task = asyncio.create_task(paced())
        task.add_done_callback(lambda _: resolving.close())
        return task

    def _resolver(
        self, kind: GraphQLObjectType, field: GraphQLField, selection: FieldDetailsList, path: Path
    ) -> Callable[[Any], Any]:
        """The field's resolver, with its arguments converted once for all parents."""
        own = declared(field)
        if own and own.is_basic_field:
            return attrgetter(own.python_name)
        node, variables = selection[0].node, selection[0].fragment_variable_values
        arguments = get_argument_values(field, node, self.variable_values, variables) if field.args else {}
        info = self.build_resolve_info(field, [each.node for each in selection], kind, path)

        def stock(parent: Any) -> Any:
            return (field.resolve or self.field_resolver)(parent, info, **arguments)

        if not own:
            return stock
        schema = cast(Any, self.schema)._strawberry_schema
        _, converted = get_arguments(
            field=own,
            source=_PARENT,
            info=Info(_raw_info=info, _field=own),
            kwargs=arguments,
            config=schema.config,
            scalar_registry=schema.schema_converter.scalar_registry,
        )
        # Calling the function directly passes the parent first, which is right only if that is its first parameter.
        if converted.get(next(iter(own.base_resolver.signature.parameters), "")) is not _PARENT:
            return stock
        return partial(
            own.base_resolver._unbound_wrapped_func,
            **{name: each for name, each in converted.items() if each is not _PARENT},
        )

    def _fields(
        self, kind: GraphQLObjectType, selection: FieldDetailsList
    ) -> list[tuple[str, GraphQLField, FieldDetailsList]]:
        """Each selected field, with its key in the result and its own selection."""
        return [
            (key, cast(GraphQLField, self.schema.get_field(kind, each[0].node.name.value)), each)
            for key, each in self.collect_subfields(kind, selection)[0].items()
        ]

    def _has_lists(self, kind: GraphQLObjectType, selection: FieldDetailsList) -> bool:
        for _, field, each in self._fields(kind, selection):
            inner = get_nullable_type(field.type)
            if not is_leaf_type(inner) and (not isinstance(inner, GraphQLObjectType) or self._has_lists(inner, each)):
                return True
        return False


_PARENT = object()


def declared(field: GraphQLField) -> Any:
    """Strawberry's own record of the field. Those of introspection have none."""
    return field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)


def _any_awaitable(types: set[type]) -> bool:
    return any(hasattr(kind, "__await__") for kind in types)


@lru_cache(maxsize=500)
def _struct(keys: tuple[str, ...]) -> type:
    """A class that is encoded like a dict with these keys, and whose instances are much quicker to make."""
    names = {f"field_{number}": key for number, key in enumerate(keys)}
    return msgspec.defstruct("Result", list(names), rename=names, gc=False)


async def _awaited(values: list[Any]) -> list[Any]:
    """Each future is replaced by its result or else its exception."""
    results = []
    try:
        for each in values:
            try:
                results.append(await each if isinstance(each, asyncio.Future) else each)
            except Exception as error:
                results.append(error)
    except BaseException:
        for future in (each for each in values if isinstance(each, asyncio.Future)):
            _give_up(future)
        raise
    return results


def _give_up(future: "asyncio.Future[Any]") -> None:
    future.cancel()
    # Retrieves any exception, which asyncio would otherwise log as unhandled.
    future.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
