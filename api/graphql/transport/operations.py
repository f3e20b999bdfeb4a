"""Runs an operation, whichever way it came."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from typing import Any, TypeVar

import msgspec
from graphql import GraphQLError, OperationType, get_operation_ast
from strawberry.types.execution import ExecutionResult, PreExecutionError

from api.graphql.runtime.context import Context, recent_impacts
from api.graphql.runtime.documents import Document, DocumentChecker
from api.graphql.runtime.errors import shown_error
from api.graphql.runtime.sizes import check_variables
from api.graphql.schema import schema
from api.settings import Settings
from api.telemetry.metrics import count_operation
from api.workers.listeners import Listener
from api.workers.processes import SqlProcesses
from api.workers.scheduling import HeavyQueryPacer
from domain.access import Caller, Permission
from domain.errors import ForbiddenError, InvalidInputError, LimitError, RefusalError
from persistence.database import Database
from persistence.database.session import Session

R = TypeVar("R")


class Operation(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None

    @staticmethod
    def of(value: object, fault: str) -> "Operation":
        try:
            return msgspec.convert(value, Operation)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"{fault}: {error}") from None


class Operations:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._documents = DocumentChecker(schema._schema, settings)
        self._heavy_ones = asyncio.Lock()
        # Previews have processes of their own, so that they hold up no event's analysis.
        self._sql_reader = SqlProcesses(settings.max_sql_seconds)
        self._impacts = recent_impacts()

    async def aclose(self) -> None:
        await self._sql_reader.aclose()

    async def results(
        self, caller: Caller, operation: Operation, listener: Listener | None = None
    ) -> AsyncGenerator[ExecutionResult]:
        """Yields one result, or many for a subscription, which needs a listener."""
        async with aclosing(self._results(caller, operation, listener)) as results:
            async for result in results:
                result.errors = result.errors and [shown_error(error) for error in result.errors]
                count_operation(result.errors or ())
                yield result

    async def _results(
        self, caller: Caller, operation: Operation, listener: Listener | None
    ) -> AsyncGenerator[ExecutionResult]:
        try:
            caller.require(Permission.READ)
            document, invalid = await self._documents.check(operation.query)
            if document and operation.variables:
                check_variables(document.tree, operation.variables, self._settings)
        except (ForbiddenError, LimitError) as error:
            yield refusal(error)
            return
        if document is None:
            yield PreExecutionError(None, invalid)
        elif (chosen := get_operation_ast(document.tree, operation.operation_name or None)) is None:
            yield refusal(InvalidInputError("operationName must name one of the document's operations"))
        elif chosen.operation is not OperationType.SUBSCRIPTION:
            yield await self._execute(caller, operation, document)
        elif listener is None:
            yield refusal(InvalidInputError("A subscription needs a websocket, with the protocol graphql-transport-ws"))
        else:
            async with aclosing(self._context(caller, document, listener)) as context:
                name = operation.operation_name or None
                changes = await schema.subscribe(operation.query, operation.variables, context, operation_name=name)
                async with aclosing(changes):
                    while result := await _within_budget(context, anext(changes, None)):
                        # A client that is slow to read must not keep a connection to the database.
                        await context.session.release()
                        yield result
                        if context.budget.exhausted_by:
                            return

    async def _execute(self, caller: Caller, operation: Operation, document: Document) -> ExecutionResult:
        async with aclosing(self._context(caller, document)) as context:
            # Opening the snapshot first makes a database that is down one refusal, not an error for each field.
            await context.session.snapshot()
            executing = schema.execute(
                operation.query, operation.variables, context, operation_name=operation.operation_name or None
            )
            result = await _within_budget(context, executing)
        # The executor's result is in a reference cycle, which would keep large data until the next garbage collection.
        copy, result.data = type(result)(result.data, result.errors), None
        return copy

    def _context(self, caller: Caller, document: Document, listener: Listener | None = None) -> Context:
        session = Session(self._database, self._settings.max_query_seconds)
        pacer = HeavyQueryPacer(self._heavy_ones)
        return Context(caller, session, self._settings, document, listener, pacer, self._sql_reader, self._impacts)


async def _within_budget(context: Context, executing: Awaitable[R]) -> R | ExecutionResult:
    budget = context.budget
    budget.operation = operation = asyncio.ensure_future(executing)
    try:
        await operation
    except asyncio.CancelledError:
        if budget.exhausted_by is None:
            raise
    return refusal(budget.exhausted_by) if budget.exhausted_by else operation.result()


def refusal(error: RefusalError) -> ExecutionResult:
    return ExecutionResult(None, [GraphQLError(str(error), original_error=error)])
