"""/graphql over HTTP, as the GraphQL over HTTP specification has it.

Strawberry's view is not used: it needs a Content-Type, reads a body of any size, and refuses in text without a code.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from strawberry.types.execution import ExecutionResult, PreExecutionError

from api.auth.authenticator import Authenticator
from api.graphql.runtime.context import Call
from api.graphql.transport.operations import Operations, not_run
from api.graphql.transport.requests import Operation, UnknownHashError
from api.http.bodies import BodyReader, check_containers
from api.http.responses import MediaTypeError, json_response, refusal_response
from api.workers.scheduling import QueryPriority
from domain.access import Caller, Permission
from domain.errors import INTERNAL_CODE, ForbiddenError, InvalidInputError, RefusalError, UnavailableError
from domain.events.lazy_json import parse_json
from domain.keys import key_of
from persistence.editing.answers import Attempt

_NO_OPERATION = 'The body must be JSON such as {"query": "…"}'
_GRAPHQL_RESPONSE = "application/graphql-response+json"
_QUALITY = re.compile(r";\s*q\s*=\s*(\d(?:\.\d*)?)")
_LONGEST_KEY = 255
# For an operation that gave no data. An unknown hash gets 200, or clients would stop using persisted queries.
_STATUSES = {ForbiddenError.code: 403, UnavailableError.code: 503, INTERNAL_CODE: 500, UnknownHashError.code: 200}


def has_operation(request: Request) -> bool:
    return request.method == "POST" or "query" in request.query_params or "extensions" in request.query_params


@dataclass
class GraphQLEndpoint:
    authenticator: Authenticator
    operations: Operations
    priority: QueryPriority

    def __post_init__(self) -> None:
        # A preview carries a whole project's events.
        self._bodies = BodyReader(self.operations.limits, "max_query_bytes", lambda start: b"changePreview" in start)

    async def serve(self, request: Request) -> Response:
        has_statuses = _prefers_graphql_response(request.headers.get("accept", ""))
        try:
            response = await self._respond(request, has_statuses)
        except RefusalError as error:
            response = refusal_response(request, error)
        if has_statuses:
            response.headers["Content-Type"] = f"{_GRAPHQL_RESPONSE}; charset=utf-8"
        # An answer is for one caller and one moment, though it came by GET.
        response.headers["Cache-Control"] = "no-store"
        return response

    async def _respond(self, request: Request, has_statuses: bool) -> Response:
        with self.priority.query():
            caller = await self.authenticator.caller(request.headers.get("authorization", ""))
            if request.method != "POST":
                return await self._answer(request, caller, _from_url(request), has_statuses)
            # `fetch` sends this type by default, and the specification refuses it. curl's default is let through.
            if request.headers.get("content-type", "").lower().startswith("text/plain"):
                raise MediaTypeError("Send the header Content-Type: application/json")
            async with self._bodies.read(request) as body:
                check_containers(body)
                return await self._answer(request, caller, parse_json(body, _NO_OPERATION), has_statuses)

    async def _answer(self, request: Request, caller: Caller, sent: object, has_statuses: bool) -> Response:
        batch = self._operations_in(sent if isinstance(sent, list) else [sent])
        with self.operations.budget() as budget:
            call = Call(caller, budget, None, _attempt(request, caller, batch), is_get=request.method != "POST")
            if isinstance(sent, list):
                return json_response([_body(each) for each in await self._run_batch(call, batch)])
            result = await self._run(call, batch[0])
        # An error with a path comes from a field, so the operation did run.
        if has_statuses and result.data is None and result.errors and not any(each.path for each in result.errors):
            body = _body(PreExecutionError(None, result.errors))
            return json_response(body, _STATUSES.get(body["errors"][0]["extensions"]["code"], 400))
        return json_response(_body(result))

    def _operations_in(self, batch: list[object]) -> list[Operation]:
        if not batch:
            raise InvalidInputError(f"{_NO_OPERATION}: the batch is empty")
        if isinstance(batch[0], dict) and "eventTime" in batch[0]:
            raise InvalidInputError("This is an OpenLineage event. Send it to /api/v1/lineage")
        self.operations.limits.check("max_batch_operations", len(batch), "The number of operations in the batch")
        return [Operation.of(each, _NO_OPERATION) for each in batch]

    async def _run(self, call: Call, operation: Operation) -> ExecutionResult:
        (result,) = [each async for each in self.operations.results(call, operation)]
        return result

    async def _run_batch(self, call: Call, batch: list[Operation]) -> list[ExecutionResult]:
        results = []
        for position, operation in enumerate(batch):
            attempt = call.attempt and call.attempt._replace(position=position)
            try:
                results.append(await self._run(replace(call, attempt=attempt), operation))
            except Exception as error:
                # An earlier operation may have saved something, so the request as a whole must not fail.
                results.append(not_run(error))
        return results


def _from_url(request: Request) -> dict[str, object]:
    given = request.query_params
    encoded = (name for name in ("variables", "extensions") if given.get(name))
    decoded = {name: parse_json(given[name].encode(), f"{name} must be JSON") for name in encoded}
    return {name: given.get(name) for name in ("query", "operationName")} | decoded


def _attempt(request: Request, caller: Caller, batch: list[Operation]) -> Attempt | None:
    key = request.headers.get("idempotency-key")
    # Keeping an answer is a write, which is not for viewers.
    if key is None or Permission.EDIT_VIRTUAL not in caller.permissions:
        return None
    if not 0 < len(key) <= _LONGEST_KEY:
        raise InvalidInputError(f"Idempotency-Key takes 1 to {_LONGEST_KEY} characters")
    sent = json.dumps([each.essence for each in batch], sort_keys=True)
    return Attempt(key_of(caller.identities[0], key), key_of(sent))


def _prefers_graphql_response(accept: str) -> bool:
    """With that media type, an operation that cannot run gets a failed status. With plain JSON it gets 200."""
    qualities = {
        each.partition(";")[0].strip(): float(found[1]) if (found := _QUALITY.search(each)) else 1
        for each in accept.lower().split(",")
    }
    return 0 < qualities.get(_GRAPHQL_RESPONSE, 0) >= qualities.get("application/json", 0)


def _body(result: ExecutionResult) -> dict[str, Any]:
    data = {} if isinstance(result, PreExecutionError) else {"data": result.data}
    return data | ({"errors": [error.formatted for error in result.errors]} if result.errors else {})
