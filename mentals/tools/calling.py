"""Every tool call passes through here: arguments are converted, and errors become results."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, get_args, get_type_hints

import msgspec

from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE
from mentals.base.errors import BadRequest, MentalsError
from mentals.base.signatures import Signature
from mentals.base.text import as_text, shorten
from mentals.config.secrets import Secrets
from mentals.core.ports import Outcome, Tool

Perform = Callable[..., Awaitable[Outcome]]
FLOW_RESULT_LIMIT = INPUT_MEGABYTES * MEGABYTE
_for_flow = ContextVar("for_flow", default=False)


class ToolError(Exception):
    """The call has failed. The model is told the message, and can try something else."""


def as_tool(signature: Signature, run: Perform, secrets: Secrets, seconds: float | None) -> Tool:
    """Make a tool of a coroutine function, whose annotations give the types of its arguments."""
    hints = get_type_hints(run)

    async def call(arguments: Mapping[str, Any]) -> Outcome:
        converted = {}
        for name in (parameter.name for parameter in signature.parameters):
            value, hint = arguments.get(name), hints.get(name, Any)
            is_absent = value is None or (value == "" and type(None) in get_args(hint))
            if not is_absent:
                converted[name] = _convert(name, value, hint)
        return await run(**converted)

    async def guarded_call(arguments: Mapping[str, Any], for_flow: bool) -> Outcome:
        outcome = await guarded(call(arguments), secrets, seconds, for_flow)
        is_receipt = for_flow and not signature.has_result and not outcome.failed
        return msgspec.structs.replace(outcome, text="") if is_receipt else outcome

    return Tool(signature, guarded_call)


def is_for_flow() -> bool:
    """Tell whether a flow has made the call that is under way, and not a model."""
    return _for_flow.get()


def result_limit(for_model: int) -> int:
    """Return how many characters the result of the call that is under way may have."""
    return FLOW_RESULT_LIMIT if is_for_flow() else for_model


async def guarded(
    work: Awaitable[Outcome], secrets: Secrets, seconds: float | None, for_flow: bool
) -> Outcome:
    """Return the outcome of a tool's work, as a model or a flow may see it."""
    token = _for_flow.set(for_flow)
    try:
        outcome = await outcome_of(work, seconds)
    finally:
        _for_flow.reset(token)
    if not for_flow or outcome.failed:
        return masked(outcome, secrets)
    if outcome.cut:  # code would take the part for the whole
        text = f"its result cannot be read whole; the limit is {INPUT_MEGABYTES} MB"
        return Outcome(text, failed=True)
    if outcome.images:
        return Outcome("its result holds an image, which only a model can be shown", failed=True)
    stderr, note = secrets.clean(outcome.stderr), secrets.mask(outcome.note)
    return msgspec.structs.replace(outcome, stderr=stderr, note=note, excerpt=None)


async def outcome_of(work: Awaitable[Outcome], seconds: float | None) -> Outcome:
    """Wait for the work, and turn a timeout or an error that is not fatal into a failure."""
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            return await work
    except BadRequest as error:
        return Outcome("; ".join(filter(None, [error.message, error.hint])), failed=True)
    except MentalsError:
        raise
    except Exception as error:
        cause = f"timed out after {seconds:g} s" if deadline.expired() else _cause(error)
        return Outcome(cause, failed=True)


def within_limit(text: str, limit: int) -> Outcome:
    """Return a successful outcome, with the middle cut out of a text that is too long."""
    return Outcome(shorten(text, limit), cut=len(text) > limit)


def masked(outcome: Outcome, secrets: Secrets) -> Outcome:
    text, stderr = secrets.clean(outcome.text), secrets.clean(outcome.stderr)
    return msgspec.structs.replace(outcome, text=text, stderr=stderr)


def _convert(name: str, value: object, hint: Any) -> object:
    try:
        return msgspec.convert(as_text(value) if hint is str else value, hint, strict=False)
    except msgspec.ValidationError as error:
        raise ToolError(f"bad value for `{name}`: {error}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
