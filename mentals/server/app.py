"""This module assembles the HTTP server from its routes, and runs it."""

import asyncio
import socket
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mentals.base.errors import MentalsError, UsageError
from mentals.base.open_files import allow_many_files
from mentals.server import agent_protocol, chat_routes, memory_routes, page_routes
from mentals.server.access import with_access_checks
from mentals.server.errors import http_status
from mentals.server.json_http import BODY_BYTES, error_response, with_size_limit_message
from mentals.server.service import Service

_PAGE = Path(__file__).with_name("page")
_ROUTERS = agent_protocol.routes, chat_routes.routes, page_routes.routes, memory_routes.routes
_BACKLOG = 2048
_CLOSING_SECONDS = 1


def application(service: Service) -> FastAPI:
    app = FastAPI(openapi_url=None, max_body_size=BODY_BYTES, redirect_slashes=False)
    app.state.service = service
    for router in _ROUTERS:
        app.include_router(router)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/")
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    @app.exception_handler(MentalsError)
    async def refused(request: Request, error: MentalsError) -> Response:
        message = service.agents.config.secrets.clean(str(error))
        return error_response(http_status(type(error)), message, error.status)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        problems = (f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())
        return error_response(422, "; ".join(problems))

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        response = error_response(error.status_code, str(error.detail))
        if error.status_code == 405:
            response.headers["Allow"] = ", ".join(_methods_at(request.url.path)) or "GET"
        return response

    @app.exception_handler(ClientDisconnect)
    async def disconnected(request: Request, error: ClientDisconnect) -> Response:
        return error_response(400, "the request broke off")

    return app


def _methods_at(path: str) -> Iterator[str]:
    """Yield the methods of all routes at a path. FastAPI names only those of the first."""
    for route in (route for router in _ROUTERS for route in router.routes):
        if isinstance(route, APIRoute) and route.path_regex.match(path):
            yield from route.methods or ()


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (")[0]
        hint = "choose another --host or --port; with --port 0 the system picks one"
        raise UsageError(f"cannot listen on {host}:{port}: {cause}", hint) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the command, whose handlers cancel `serve`."""
        yield


async def serve(
    service: Service,
    listener: socket.socket,
    token: str,
    host: str,
    names: Collection[str],
    ready: Callable[[], None],
) -> None:
    """Serve until cancelled. Running steps then stay open, and the next start recovers them."""
    allow_many_files()
    config = uvicorn.Config(
        with_access_checks(with_size_limit_message(application(service)), token, host, names),
        lifespan="off",
        ws="none",
        log_level="error",
        server_header=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    maintenance = asyncio.create_task(service.maintain())
    try:
        ready()
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        maintenance.cancel()
        await service.aclose()
        await serving
