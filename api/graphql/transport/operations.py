"""Runs an operation, whichever way it came."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import aclosing, contextmanager
from typing import TypeVar

from graphql import GraphQLError, OperationType, get_operation_ast
from strawberry.types.execution import ExecutionResult, PreExecutionError

from api.graphql.runtime.budget import Budget, NoPlaceError
from api.graphql.runtime.context import Call, Context, recent_impacts
from api.graphql.runtime.documents import Document, DocumentChecker
from api.graphql.runtime.errors import shown_error
from api.graphql.runtime.sizes import check_variables
from api.graphql.schema import schema
from api.graphql.transport.requests import Operation, PersistedQueries
from api.http.responses import PostOnlyError
from api.lanes import Lanes, Place
from api.settings import Settings
from api.telemetry.metrics import count_operation
from api.workers.processes import SqlProcesses
from api.workers.scheduling import HeavyQueryPacer
from domain.access import Permission
from domain.errors import InvalidInputError, LimitError, LinksPendingError, RefusalError, UnavailableError
from persistence.database import Database
from persistence.database.session import Session
from persistence.editing.answers import KeyReusedError

R = TypeVar("R")

# How many requests may hold more than so many objects at a time. The other connections are left to small queries.
_PLACES = {5_000: 2}
# In seconds. The links of a merge with 10,000 readers are in place sooner.
_PAUSES_FOR_LINKS = (0.25, 0.5, 1, 2, 4)


class Operations:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self.limits = database, settings
        self._documents, self._persisted = DocumentChecker(schema._schema, settings), PersistedQueries()
        self._pacer = HeavyQueryPacer(lambda: database.is_writing)
        # Previews have lanes of their own, so that they hold up no event's analysis.
        self._sql_reader = SqlProcesses(settings.max_sql_seconds)
        self._impacts = recent_impacts()
        self._lanes = Lanes(_PLACES, settings.max_query_seconds)

    @contextmanager
    def budget(self) -> Iterator[Budget]:
        """For one request."""
        with Place(self._lanes) as place:
            yield Budget(self.limits, place)

    async def aclose(self) -> None:
        await self._sql_reader.aclose()

    async def results(self, call: Call, operation: Operation) -> AsyncGenerator[ExecutionResult]:
        """Yields one result, or many for a subscription."""
        async with aclosing(self._results(call, operation)) as results:
            async for result in results:
                result.errors = result.errors and [shown_error(error) for error in result.errors]
                count_operation(result.errors or ())
                yield result

    async def _results(self, call: Call, operation: Operation) -> AsyncGenerator[ExecutionResult]:
        try:
            call.caller.require(Permission.READ)
            call.budget.check_time()
            text = self._persisted.text_of(operation)
            operation = Operation(text, operation.variables, operation.operation_name or None)
            document, invalid = await self._documents.check(text)
            if document and operation.variables:
                check_variables(document.tree, operation.variables, self.limits)
        except RefusalError as error:
            yield _refusal(error)
            return
        if document is None:
            yield PreExecutionError(None, invalid)
        elif (chosen := get_operation_ast(document.tree, operation.operation_name)) is None:
            yield _refusal(InvalidInputError("operationName must name one of the document's operations"))
        elif chosen.operation is OperationType.QUERY:
            yield await self._query(call, operation, document)
        elif chosen.operation is OperationType.MUTATION:
            yield await self._mutate(call, operation, document)
        elif call.listener is None:
            yield _refusal(
                InvalidInputError("A subscription needs a websocket, with the protocol graphql-transport-ws")
            )
        else:
            async with aclosing(self._subscribe(call, operation, document)) as results:
                async for result in results:
                    yield result

    async def _subscribe(self, call: Call, operation: Operation, document: Document) -> AsyncGenerator[ExecutionResult]:
        async with aclosing(self._context(call, document)) as context:
            name = operation.operation_name
            changes = await schema.subscribe(operation.query, operation.variables, context, operation_name=name)
            async with aclosing(changes):
                while result := await _within_budget(context, anext(changes, None)):
                    await context.release()
                    yield result
                    if context.budget.exhausted_by:
                        return

    async def _query(self, call: Call, operation: Operation, document: Document) -> ExecutionResult:
        """One that finds no place, or lacks links, gives back its memory and its connection, and starts again later."""
        pauses = list(_PAUSES_FOR_LINKS)
        while True:
            try:
                return await self._try_query(call, operation, document, waits_for_links=bool(pauses))
            except NoPlaceError as error:
                size, seconds = error.size, 0.0
            except LinksPendingError:
                # It needs no place while it waits, and gives up the one that it has.
                size, seconds = 0, pauses.pop(0)
            await call.budget.queue(size)
            await asyncio.sleep(seconds)

    async def _try_query(
        self, call: Call, operation: Operation, document: Document, *, waits_for_links: bool
    ) -> ExecutionResult:
        async with aclosing(self._context(call, document)) as context:
            # Opening the snapshot first makes a database that is down one refusal, not an error for each field.
            with call.budget.waiting():
                await context.session.snapshot()
            with call.budget.repeatable():
                result = await _within_budget(context, _execute(context, operation))
                causes = (error.original_error for error in result.errors or ())
                if waits_for_links and any(isinstance(each, LinksPendingError) for each in causes):
                    raise LinksPendingError
                return result

    async def _mutate(self, call: Call, operation: Operation, document: Document) -> ExecutionResult:
        if call.is_get:
            raise PostOnlyError("Send mutations by POST")
        async with aclosing(self._context(call, document, is_mutation=True)) as context:
            result = await _execute(context, operation)
        for error in result.errors or ():
            # These have an HTTP status of their own.
            if isinstance(error.original_error, UnavailableError | KeyReusedError):
                raise error.original_error
        return result

    def _context(self, call: Call, document: Document, *, is_mutation: bool = False) -> Context:
        session = Session(self._database, self.limits.max_query_seconds)
        # A mutation must not wait for its own write, nor remember an impact that may yet be rolled back.
        pacer, impacts = (HeavyQueryPacer(), {}) if is_mutation else (self._pacer, self._impacts)
        return Context(call, session, self.limits, document, pacer, self._sql_reader, impacts)


async def _execute(context: Context, operation: Operation) -> ExecutionResult:
    result = await schema.execute(
        operation.query, operation.variables, context, operation_name=operation.operation_name
    )
    # The executor's result is in a reference cycle, which would keep large data until the next garbage collection.
    copy, result.data = type(result)(result.data, result.errors), None
    return copy


async def _within_budget(context: Context, executing: Awaitable[R]) -> R | ExecutionResult:
    try:
        return await context.budget.spend_on(executing)
    except LimitError as error:
        return _refusal(error)


def _refusal(error: RefusalError) -> ExecutionResult:
    return ExecutionResult(None, [GraphQLError(str(error), original_error=error)])


def not_run(error: Exception) -> PreExecutionError:
    """The result of an operation for which `Operations.results` gave none."""
    return PreExecutionError(None, [shown_error(GraphQLError(str(error), original_error=error))])
