"""POST /graphql."""

import json
from dataclasses import dataclass

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from strawberry.types.execution import PreExecutionError

from api.auth.authenticator import Authenticator
from api.graphql.transport.operations import Operation, Operations
from api.http.bodies import check_containers, read_body
from api.http.responses import json_response
from api.workers.scheduling import QueryPriority
from domain.errors import InvalidInputError
from domain.limits import Limits


@dataclass
class GraphQLEndpoint:
    authenticator: Authenticator
    operations: Operations
    limits: Limits
    priority: QueryPriority

    async def post(self, request: Request) -> Response:
        with self.priority.query():
            caller = await self.authenticator.caller(request.headers.get("authorization", ""))
            operation = _operation(await read_body(request, self.limits, "max_query_bytes"))
            (result,) = [each async for each in self.operations.results(caller, operation)]
        data = {} if isinstance(result, PreExecutionError) else {"data": result.data}
        errors = {"errors": [error.formatted for error in result.errors]} if result.errors else {}
        return json_response(data | errors)


def _operation(body: bytes) -> Operation:
    check_containers(body)
    try:
        return msgspec.convert(json.loads(body), Operation)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InvalidInputError(f'The body must be JSON such as {{"query": "…"}}: {error}') from None
