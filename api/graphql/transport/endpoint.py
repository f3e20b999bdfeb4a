"""POST /graphql.

Strawberry's view is not used: it needs a Content-Type, reads a body of any size, and refuses in text without a code.
"""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from strawberry.types.execution import PreExecutionError

from api.auth.authenticator import Authenticator
from api.graphql.transport.operations import Operation, Operations
from api.http.bodies import check_containers, read_body
from api.http.responses import json_response
from api.workers.scheduling import QueryPriority
from domain.events.lazy_json import parse_json
from domain.limits import Limits

_NO_OPERATION = 'The body must be JSON such as {"query": "…"}'


@dataclass
class GraphQLEndpoint:
    authenticator: Authenticator
    operations: Operations
    limits: Limits
    priority: QueryPriority

    async def post(self, request: Request) -> Response:
        with self.priority.query():
            caller = await self.authenticator.caller(request.headers.get("authorization", ""))
            # A preview carries a whole project's events.
            body = await read_body(request, self.limits, "max_query_bytes", lambda start: b"changePreview" in start)
            check_containers(body)
            operation = Operation.of(parse_json(body, _NO_OPERATION), _NO_OPERATION)
            (result,) = [each async for each in self.operations.results(caller, operation)]
        data = {} if isinstance(result, PreExecutionError) else {"data": result.data}
        errors = {"errors": [error.formatted for error in result.errors]} if result.errors else {}
        return json_response(data | errors)
