"""This module reads and writes the JSON bodies of requests and responses, for all routes."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError
from mentals.models.apis.openai.serving import error_body
from mentals.server.service import Service

T = TypeVar("T")
BODY_BYTES, UPLOAD_BYTES = 5 * MEGABYTE, 100 * MEGABYTE
MAX_DEPTH = 64
_SCALARS = str | int | float | None


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]


async def read_body(request: Request, kind: type[T]) -> T:
    """Decode the body, or raise UsageError. A missing body counts as an empty object."""
    try:
        value = msgspec.json.decode((await request.body()).strip() or b"{}")
        if _is_too_deep(value):
            raise RecursionError
        return msgspec.convert(value, kind)
    except RecursionError:
        raise UsageError(f"the body is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise UsageError(f"bad body: {error}") from None


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [each for held in inner if not isinstance(held, _SCALARS) for each in held]
    return bool(level)


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(msgspec.json.encode(value), status, dict(headers), "application/json")


def error_object(message: str, kind: str) -> dict[str, Any]:
    """Describe an error so that clients of both Agent Protocol and the chat API can read it."""
    return {"message": message, **error_body(message, kind)}


def error_response(status: int, message: str, kind: str = "invalid") -> Response:
    # Left to itself, OpenAI's client repeats a failed request, and with it the agent's effects.
    headers = {"Retry-After": "1"} if status == 429 else {"X-Should-Retry": "false"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return as_json(error_object(message, kind), status, headers)


def with_size_limit_message(app: ASGIApp) -> ASGIApp:
    """Replace FastAPI's own 413 response, which does not say what the limit is."""
    sizes = BODY_BYTES // MEGABYTE, UPLOAD_BYTES // MEGABYTE
    text = "a body may have {} MB, and an upload {} MB".format(*sizes)

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def replacing(message: Message) -> None:
            nonlocal is_replaced
            if message.get("status") == 413:
                is_replaced = True
                await error_response(413, text)(scope, receive, send)
            elif not is_replaced:
                await send(message)

        await app(scope, receive, replacing)

    return wrapped
