from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute

from api.auth.authenticator import Authenticator
from api.graphql.transport.endpoint import GraphQLEndpoint, has_operation
from api.graphql.transport.operations import Operations
from api.graphql.transport.sockets import GraphQLSockets
from api.http.explorer import Explorer
from api.http.metrics import MetricsEndpoint
from api.http.responses import json_response, refusal_response
from api.http.telemetry import Telemetry
from api.intake.endpoints import IntakeEndpoints
from api.intake.storing import EventStore
from api.settings import Settings
from api.workers.backlog import Backlog
from api.workers.listeners import Listeners
from api.workers.rereading import work_off_rereading
from domain.errors import InvalidInputError, RefusalError
from domain.events.decoder import Decoder
from persistence.database import Database

# The lowest level packs answers almost as well as the others, in a fraction of the time.
_COMPRESSED = [Middleware(GZipMiddleware, minimum_size=2_000, compresslevel=1)]


def create_app(settings: Settings, *, warm_up: bool = False) -> Starlette:
    """`warm_up` starts the processes that analyse SQL before any has come."""
    database = Database(settings.database)
    backlog = Backlog(database, settings)
    events = EventStore(database, settings, backlog)
    authenticator = Authenticator(database, settings)
    intake = IntakeEndpoints(authenticator, events, Decoder(settings))
    operations, listeners = Operations(database, settings), Listeners(database)
    graphql = GraphQLEndpoint(authenticator, operations, events.priority)
    sockets = GraphQLSockets(authenticator, operations, listeners, settings.cors_origins)
    metrics = MetricsEndpoint(authenticator, database)
    graphiql = Explorer()

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            await database.migrate()
            async with backlog:
                if warm_up:
                    backlog.warm_up()
                backlog.keep_working()
                backlog.repeat(partial(work_off_rereading, database, settings))
                yield
        finally:
            await listeners.aclose()
            await operations.aclose()
            await events.writer.drain()
            await database.close()

    async def alive(_request: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(request: Request) -> Response:
        await database.check()
        return await alive(request)

    async def answer_or_explore(request: Request) -> Response:
        return await (graphql.serve if has_operation(request) else graphiql.page)(request)

    app = Starlette(
        routes=[
            Route("/", _root, methods=["GET", "POST"]),
            Route("/graphql", answer_or_explore, methods=["GET", "POST"], middleware=_COMPRESSED),
            # Starlette's own redirect is absolute, and would lose a proxy's scheme and path.
            Route("/graphql/", _without_slash, methods=["GET", "POST"]),
            WebSocketRoute("/graphql", sockets.serve),
            Mount("/graphiql", graphiql, middleware=_COMPRESSED),
            Route("/api/v1/lineage", intake.post_event, methods=["POST"]),
            Route("/api/v1/lineage/batch", intake.post_batch, methods=["POST"]),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Route("/metrics", metrics.get),
        ],
        middleware=[
            Middleware(Telemetry),
            Middleware(
                CORSMiddleware,
                allow_origins=settings.cors_origins,
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
                expose_headers=["X-Request-Id"],
            ),
        ],
        exception_handlers={RefusalError: refusal_response},
        lifespan=lifespan,
    )
    app.state.database, app.state.backlog = database, backlog
    return app


async def _root(request: Request) -> Response:
    if request.method == "POST":
        # OpenLineage's Java client adds the usual path only to a URL that has none, and a slash counts as one.
        raise InvalidInputError(
            "Nothing is posted to /. Events go to /api/v1/lineage: take the last slash off the producer's URL, "
            "or set its endpoint to that path. GraphQL goes to /graphql"
        )
    return RedirectResponse("graphql")


async def _without_slash(request: Request) -> Response:
    return RedirectResponse(f"../graphql?{request.url.query}".removesuffix("?"))
