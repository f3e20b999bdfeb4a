from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from api.background import Backlog
from api.graphql.endpoint import GraphQLEndpoint
from api.graphql.errors import INTERNAL_CODE, INTERNAL_MESSAGE
from api.http import error_body, json_response, refusal_response
from api.intake.endpoints import IntakeEndpoints
from api.intake.writer import Writer
from api.settings import Settings
from domain.errors import RefusalError
from persistence.database import Database


def create_app(settings: Settings) -> Starlette:
    database = Database(settings.database)
    backlog = Backlog(database, settings)
    writer = Writer(database, settings, backlog)
    intake = IntakeEndpoints(database, writer, settings)
    graphql = GraphQLEndpoint(database, settings)
    graphiql = StaticFiles(packages=[("catchment_graphiql", "static")])

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        try:
            await database.migrate()
            async with backlog:
                backlog.keep_working()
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
        ],
        middleware=[
            Middleware(CORSMiddleware, allow_origins=settings.cors_origins, allow_methods=["POST"], allow_headers=["*"])
        ],
        exception_handlers={RefusalError: refusal_response, Exception: _internal_error},
        lifespan=lifespan,
    )
    app.state.database, app.state.backlog = database, backlog
    return app


def _internal_error(_request: Request, _error: Exception) -> Response:
    return json_response(error_body(INTERNAL_MESSAGE, INTERNAL_CODE), 500)
