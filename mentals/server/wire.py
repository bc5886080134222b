"""Requests and responses as JSON, for all routes."""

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
MOST_LEVELS = 64


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]


async def body_of(request: Request, kind: type[T]) -> T:
    """No body at all is an empty object. Raises UsageError."""
    try:
        level = [value := msgspec.json.decode((await request.body()).strip() or b"{}")]
        for _ in range(MOST_LEVELS):
            inner = (each.values() if type(each) is dict else each for each in level)
            level = [each for values in inner if _holds_more(values) for each in values]
        if level:
            raise RecursionError
        return msgspec.convert(value, kind)
    except RecursionError:
        raise UsageError(f"the body is nested more than {MOST_LEVELS} levels deep") from None
    except ValueError as error:
        raise UsageError(f"bad body: {error}") from None


def _holds_more(value: object) -> bool:
    return not isinstance(value, str | int | float | None)


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(encoded(value), status, dict(headers), "application/json")


def encoded(value: Any) -> bytes:
    return msgspec.json.encode(value)


def error_object(message: str, kind: str) -> dict[str, Any]:
    """In the forms of both protocols."""
    return {"message": message, **error_body(message, kind)}


def refusal(status: int, message: str, kind: str = "invalid") -> Response:
    # Left to itself, OpenAI's client repeats a failed request, and with it the agent's effects.
    headers = {"Retry-After": "1"} if status == 429 else {"X-Should-Retry": "false"}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return as_json(error_object(message, kind), status, headers)


def with_named_limits(app: ASGIApp) -> ASGIApp:
    """The framework's own 413 does not say what the limit is."""
    sizes = BODY_BYTES // MEGABYTE, UPLOAD_BYTES // MEGABYTE
    text = "a body may have {} MB, and an upload {} MB".format(*sizes)

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def replacing(message: Message) -> None:
            nonlocal is_replaced
            if message.get("status") == 413:
                is_replaced = True
                await refusal(413, text)(scope, receive, send)
            elif not is_replaced:
                await send(message)

        await app(scope, receive, replacing)

    return wrapped
