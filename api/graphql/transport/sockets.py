"""/graphql as a websocket. Strawberry speaks the protocol; the operations take the same way as those over HTTP."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect
from strawberry.asgi import GraphQL
from strawberry.http.exceptions import WebSocketDisconnected
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.types.execution import ExecutionResult

from api.auth.authenticator import Authenticator
from api.graphql.runtime.context import Call
from api.graphql.transport.operations import Operations, not_run
from api.graphql.transport.requests import Operation
from api.lanes import Turnstile
from api.workers.listeners import Listeners
from domain.access import Caller, Permission
from domain.errors import RefusalError, UnavailableError

_RECHECK_SECONDS, _RESULT_SECONDS = 1, 0.02
_FORBIDDEN, _TRY_AGAIN_LATER = 4403, 1013


@dataclass
class _Socket:
    websocket: WebSocket
    authenticator: Authenticator
    connection_params: dict[str, Any] = field(default_factory=dict)
    guarding: asyncio.Task[None] | None = None

    async def caller(self) -> Caller:
        """Checks the token again, since it can be revoked or expire. If it fails, this closes the socket."""
        given = {name.lower(): value for name, value in self.connection_params.items()}
        authorization = given.get("authorization") or self.websocket.headers.get("authorization", "")
        try:
            caller = await self.authenticator.caller(str(authorization))
            caller.require(Permission.READ)
        except UnavailableError:
            raise
        except RefusalError:
            await self.close(_FORBIDDEN, "Forbidden")
            raise
        return caller

    async def check_again(self, within_seconds: float) -> None:
        """All sockets ask at the same moments, and so share a lookup. Producers' tokens would wait behind thousands."""
        await asyncio.sleep(within_seconds - time.monotonic() % within_seconds)
        with suppress(UnavailableError):
            await self.caller()

    async def guard(self) -> None:
        with suppress(RefusalError):
            while True:
                await self.check_again(_RECHECK_SECONDS)

    async def close(self, code: int, reason: str) -> None:
        # Another task may have closed it already.
        with suppress(RuntimeError, WebSocketDisconnect):
            await self.websocket.close(code, reason)


@dataclass
class _Streams:
    """Takes the schema's place in Strawberry's view, so that a socket's operations run through `Operations` too."""

    operations: Operations
    listeners: Listeners
    starting: Turnstile = field(default_factory=Turnstile)

    async def stream(
        self, query: object, variable_values: object, context_value: _Socket, operation_name: object, **_: object
    ) -> AsyncGenerator[ExecutionResult]:
        return self._results(
            {"query": query, "variables": variable_values, "operationName": operation_name}, context_value
        )

    async def _results(self, payload: object, socket: _Socket) -> AsyncGenerator[ExecutionResult]:
        try:
            listener = await self.listeners.from_now_on()
            caller, operation = await socket.caller(), Operation.of(payload, "The payload is no operation")
            await self.starting.pass_through()
            with self.operations.budget() as budget:
                async with aclosing(self.operations.results(Call(caller, budget, listener), operation)) as results:
                    async for result in results:
                        await socket.check_again(_RESULT_SECONDS)
                        # A client that has stopped reading must not keep others waiting.
                        budget.place.leave()
                        yield result
        except RefusalError as error:
            yield not_run(error)


class GraphQLSockets(GraphQL[_Socket, None]):
    def __init__(
        self, authenticator: Authenticator, operations: Operations, listeners: Listeners, origins: list[str]
    ) -> None:
        super().__init__(
            _Streams(operations, listeners),  # type: ignore[arg-type]
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=timedelta(seconds=10),
            allowed_origins=origins,
        )
        self._authenticator = authenticator

    def encode_json(self, data: object) -> str:
        return json.dumps(data, default=msgspec.to_builtins)

    async def serve(self, websocket: WebSocket) -> None:
        socket = _Socket(websocket, self._authenticator)
        try:
            await self.run(websocket, context=socket)
        finally:
            if socket.guarding:
                socket.guarding.cancel()

    async def on_ws_connect(self, socket: _Socket) -> Any:
        try:
            await socket.caller()
        except RefusalError as error:
            if isinstance(error, UnavailableError):
                await socket.close(_TRY_AGAIN_LATER, "The database is unavailable")
            raise WebSocketDisconnected from None
        socket.guarding = asyncio.create_task(socket.guard())
        return await super().on_ws_connect(socket)
