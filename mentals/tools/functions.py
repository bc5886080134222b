"""This module makes tools of the Python functions that a caller of the library passes."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from mentals.base.errors import UsageError
from mentals.base.signatures import Parameter, Signature
from mentals.base.text import as_text
from mentals.config.load import Config
from mentals.core.ports import Outcome, Tool
from mentals.lang.names import is_name
from mentals.tools.calling import as_tool, is_for_flow, result_limit, within_limit

Function = Callable[..., Any]
_DEEPEST_REFERENCE = 5


def signature_of(function: Function) -> Signature:
    """Describe a function by its name, docstring and annotations. Raises UsageError."""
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
    """Replace the references in a JSON Schema, which would dangle inside another schema.

    A reference that is circular, too deep or external becomes a schema that allows any value.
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
        target = definitions.get(name)
        if not isinstance(target, dict) or name in within or len(within) > _DEEPEST_REFERENCE:
            target = {}
        own = {key: value for key, value in node.items() if key != "$ref"}
        return inline(target | own, (*within, name))

    return dict(inline(schema, ()))


def function_tool(function: Function, config: Config) -> Tool:
    """Make a tool of a function. One that is not async runs in a thread."""

    @functools.wraps(function)  # for its annotations
    async def perform(**arguments: Any) -> Outcome:
        if inspect.iscoroutinefunction(function):
            value = await function(**arguments)
        else:
            value = await asyncio.to_thread(function, **arguments)
        if value is None:
            return Outcome("" if is_for_flow() else "done")
        text = as_text(msgspec.to_builtins(value, enc_hook=str))
        return within_limit(text, result_limit(config.limits.tool_output))

    return as_tool(signature_of(function), perform, config.secrets, config.limits.tool_timeout)
