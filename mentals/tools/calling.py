"""Any tool's call: arguments converted on the way in, faults caught on the way out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, get_args

import msgspec

from mentals.base.errors import BadRequest, MentalsError
from mentals.base.signatures import Signature
from mentals.base.text import as_text
from mentals.config.secrets import Secrets
from mentals.core.ports import Outcome, Tool


class ToolError(Exception):
    """A failure that the model can mend."""


def as_tool(
    signature: Signature,
    perform: Callable[..., Awaitable[Outcome]],
    hints: Mapping[str, Any],
    secrets: Secrets,
    seconds: float | None,
) -> Tool:
    async def call(arguments: Mapping[str, Any]) -> Outcome:
        return await perform(**_converted(arguments, signature, hints))

    return Tool(signature, lambda arguments: guarded(call(arguments), secrets, seconds))


async def guarded(work: Awaitable[Outcome], secrets: Secrets, seconds: float | None) -> Outcome:
    """Return the outcome of a tool's work as the model may see it."""
    return masked(await outcome_of(work, seconds), secrets)


async def outcome_of(work: Awaitable[Outcome], seconds: float | None) -> Outcome:
    """Wait for the work, and turn a timeout or a fault that the model can mend into a failure."""
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            return await work
    except BadRequest as error:
        return Outcome("; ".join(filter(None, [error.message, error.hint])), failed=True)
    except MentalsError:
        raise
    except Exception as error:
        late = deadline.expired()
        return Outcome(f"timed out after {seconds:g} s" if late else _cause(error), failed=True)


def masked(outcome: Outcome, secrets: Secrets) -> Outcome:
    text, stderr = secrets.clean(outcome.text), secrets.clean(outcome.stderr)
    return msgspec.structs.replace(outcome, text=text, stderr=stderr)


def _converted(
    arguments: Mapping[str, Any], signature: Signature, hints: Mapping[str, Any]
) -> dict[str, Any]:
    converted = {}
    for name in (each.name for each in signature.parameters):
        value, hint = arguments.get(name), hints.get(name, Any)
        if value is None or (value == "" and type(None) in get_args(hint)):
            continue
        try:
            converted[name] = msgspec.convert(
                as_text(value) if hint is str else value, hint, strict=False
            )
        except msgspec.ValidationError as error:
            raise ToolError(f"bad value for `{name}`: {error}") from None
    return converted


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
