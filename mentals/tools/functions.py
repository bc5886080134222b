"""The Python functions that a program passes as tools."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

import msgspec

from mentals.base.errors import UsageError
from mentals.base.signatures import Parameter, Signature
from mentals.base.text import as_text, shorten
from mentals.core.ports import Outcome
from mentals.lang.names import is_name

Function = Callable[..., Any]
_DEEPEST_REFERENCE = 5


def signature_of(function: Function) -> Signature:
    """From a function's name, docstring and annotations."""
    name = getattr(function, "__name__", "")
    if not is_name(name):
        raise UsageError(f"{function!r} has no name that an agent could use", "define it with def")
    parameters = []
    try:
        hints = get_type_hints(function)
        for each in inspect.signature(function).parameters.values():
            if each.kind is each.POSITIONAL_ONLY:
                raise TypeError(f"`{each.name}` cannot be passed by name")
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                hint = hints.get(each.name, Any)
                shown = "any value" if hint is Any else inspect.formatannotation(hint)
                schema = inlined(msgspec.json.schema(hint))
                parameters.append(Parameter(each.name, shown, schema, each.default is each.empty))
    except (TypeError, NameError, ValueError, RecursionError) as error:
        raise UsageError(f"`{name}` cannot be a tool: {error}") from None
    return Signature(name, " ".join((inspect.getdoc(function) or "").split()), tuple(parameters))


def inlined(schema: dict[str, Any]) -> dict[str, Any]:
    """Without references, which would dangle once the schema stands inside another.

    One that leads back to itself, too deep or elsewhere becomes any value.
    """
    definitions = schema.pop("definitions", {}) | schema.pop("$defs", {})

    def inline(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(node.get("$ref"), str):
            return {key: inline(value, within) for key, value in node.items()}
        name = node["$ref"].rpartition("/")[2]
        target = None if name in within or within[_DEEPEST_REFERENCE:] else definitions.get(name)
        own = {key: value for key, value in node.items() if key != "$ref"}
        return inline((target if isinstance(target, dict) else {}) | own, (*within, name))

    return dict(inline(schema, ()))


def returning_outcome(function: Function, output_limit: int) -> Callable[..., Awaitable[Outcome]]:
    async def perform(**arguments: Any) -> Outcome:
        if inspect.iscoroutinefunction(function):
            value = await function(**arguments)
        else:
            value = await asyncio.to_thread(function, **arguments)
        text = "done" if value is None else as_text(msgspec.to_builtins(value, enc_hook=str))
        return Outcome(shorten(text, output_limit), cut=len(text) > output_limit)

    return perform
