"""POST /graphql."""

import asyncio
import json
from contextlib import aclosing
from typing import Any

import msgspec
from graphql import GraphQLError, get_operation_ast
from starlette.requests import Request
from starlette.responses import Response

from api.auth import Authenticator
from api.graphql.context import Context
from api.graphql.documents import DocumentChecker
from api.graphql.errors import format_error
from api.graphql.schema import schema
from api.http import json_response, read_body
from api.settings import Settings
from api.telemetry.metrics import count_operation
from domain.access import Permission
from domain.errors import ForbiddenError, InvalidInputError, LimitError
from persistence.database import Database
from persistence.session import Session


class Operation(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


class GraphQLEndpoint:
    def __init__(self, authenticator: Authenticator, database: Database, settings: Settings) -> None:
        self._authenticator, self._database, self._settings = authenticator, database, settings
        self._documents = DocumentChecker(schema._schema, settings)

    async def post(self, request: Request) -> Response:
        caller = await self._authenticator.caller(request.headers.get("authorization", ""))
        try:
            caller.require(Permission.READ)
        except ForbiddenError as error:
            return _failure(error)
        operation = _operation(await read_body(request, self._settings, "max_query_bytes"))
        async with aclosing(Session(self._database, self._settings.max_query_seconds)) as session:
            # A database that is away is then one 503, not an error for each field.
            await session.snapshot()
            return await self._answer(operation, Context(caller, session, self._settings, operation.query))

    async def _answer(self, operation: Operation, context: Context) -> Response:
        context.document, invalid = await self._documents.check(operation.query)
        if context.document is None:
            return _counted({"errors": [format_error(error) for error in invalid]})
        name = operation.operation_name or None
        if get_operation_ast(context.document, name) is None:
            return _failure(InvalidInputError("operationName must name one of the document's operations"))
        executing = schema.execute(operation.query, operation.variables, context, operation_name=name)
        context.budget.operation = asyncio.create_task(executing)
        try:
            result = await context.budget.operation
        except asyncio.CancelledError:
            if context.budget.exhausted_by is None:
                raise
        if context.budget.exhausted_by:
            return _failure(context.budget.exhausted_by)
        errors = {"errors": [format_error(error) for error in result.errors]} if result.errors else {}
        return _counted({"data": result.data, **errors})


def _operation(body: bytes) -> Operation:
    try:
        return msgspec.convert(json.loads(body), Operation)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InvalidInputError(f'The body must be JSON such as {{"query": "…"}}: {error}') from None


def _counted(answer: dict[str, Any]) -> Response:
    count_operation(answer.get("errors", ()))
    return json_response(answer)


def _failure(error: ForbiddenError | InvalidInputError | LimitError) -> Response:
    return _counted({"data": None, "errors": [format_error(GraphQLError(str(error), original_error=error))]})
