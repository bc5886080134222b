"""The HTTP server: its routes, its errors, its start and its end."""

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
from mentals.server import agent_protocol, chat, memory, views
from mentals.server.guard import guarded
from mentals.server.refusals import http_status
from mentals.server.service import Service
from mentals.server.wire import BODY_BYTES, refusal, with_named_limits

_PAGE = Path(__file__).with_name("page")
_ROUTERS = agent_protocol.routes, chat.routes, views.routes, memory.routes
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
        return refusal(http_status(type(error)), message, error.status)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        faults = (f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())
        return refusal(422, "; ".join(faults))

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        response = refusal(error.status_code, str(error.detail))
        if error.status_code == 405:
            response.headers["Allow"] = ", ".join(_methods_at(request.url.path)) or "GET"
        return response

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, error: ClientDisconnect) -> Response:
        return refusal(400, "the request broke off")

    return app


def _methods_at(path: str) -> Iterator[str]:
    """The framework names only those of the first route."""
    for route in (route for router in _ROUTERS for route in router.routes):
        if isinstance(route, APIRoute) and route.path_regex.match(path):
            yield from route.methods or ()


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        hint = "choose another --host or --port; with --port 0 the system picks one"
        raise UsageError(
            f"cannot listen on {host}:{port}: {cause.partition(' (')[0]}", hint
        ) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command has its own handlers, which cancel `serve`."""
        yield


async def serve(
    service: Service,
    listener: socket.socket,
    token: str,
    host: str,
    names: Collection[str],
    ready: Callable[[], None],
) -> None:
    """Until it is cancelled. The steps under way then stay open, for the next start."""
    allow_many_files()
    config = uvicorn.Config(
        guarded(with_named_limits(application(service)), token, host, names),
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
    keeping = asyncio.create_task(service.look_after())
    try:
        ready()
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        keeping.cancel()
        await service.aclose()
        await serving
