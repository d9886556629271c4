"""Builds the FastAPI application from its routes and middleware."""

import secrets

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from api import dashboard, errors, operations
from api.gate import AuthMiddleware
from api.routes import all_routers
from api.wire import JsonResponse
from lorewright import __version__
from worker.engine.engine import Engine


def create_app(engine: Engine) -> FastAPI:
    app = FastAPI(
        title="Lorewright",
        summary="A memory for long SillyTavern stories. Positions count from 0 and ranges are inclusive.",
        version=__version__,
        default_response_class=JsonResponse,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.state.instance = secrets.token_hex(8)
    errors.install(app)
    for router in all_routers():
        app.router.routes += router.routes  # `include_router` would build each of them a second time

    @app.get("/healthz", tags=["service"])
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": __version__, "instance": app.state.instance}

    operations.install(app, engine)
    dashboard.install(app)
    app.add_middleware(AuthMiddleware, engine=engine)
    # Any origin is safe by default: there are no cookies, so a page that lacks the token can do nothing.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=[origin.strip() for origin in engine.config.cors_origins.split(",")],
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["ETag"],
        max_age=7200,
    )
    return app
