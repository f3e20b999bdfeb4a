from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from api.auth import Authenticator
from api.background import working_off
from api.graphql.endpoint import GraphQLEndpoint
from api.http import error_body, json_response, refusal_response
from api.intake.endpoints import IntakeEndpoints
from api.intake.writer import Writer
from api.settings import Settings
from api.telemetry.endpoint import MetricsEndpoint
from api.telemetry.middleware import Telemetry
from domain.errors import RefusalError
from persistence.database import Database


def create_app(settings: Settings) -> Starlette:
    database = Database(settings.database)
    writer = Writer(database, settings)
    authenticator = Authenticator(database, settings)
    intake = IntakeEndpoints(authenticator, writer, settings)
    graphql = GraphQLEndpoint(authenticator, database, settings)
    metrics = MetricsEndpoint(authenticator, database)
    graphiql = StaticFiles(packages=[("catchment_graphiql", "static")])

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            await database.migrate()
            async with working_off(database):
                yield
        finally:
            await writer.drain()
            await database.close()

    async def page(request: Request) -> Response:
        if "query" in request.query_params:
            return json_response(error_body("Send operations by POST", "BAD_USER_INPUT"), 405, {"Allow": "POST"})
        return await graphiql.get_response("index.html", request.scope)

    async def alive(_request: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(request: Request) -> Response:
        async with database.reading():
            return await alive(request)

    app = Starlette(
        routes=[
            Route("/", RedirectResponse("graphql")),
            Route("/graphql", graphql.post, methods=["POST"]),
            Route("/graphql", page),
            Mount("/graphiql", graphiql),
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
                allow_methods=["POST"],
                allow_headers=["*"],
                expose_headers=["X-Request-Id"],
            ),
        ],
        exception_handlers={RefusalError: refusal_response},
        lifespan=lifespan,
    )
    app.state.database = database
    return app
