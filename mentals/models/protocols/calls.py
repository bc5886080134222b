"""Calls as JSON objects: how they are taught and how they are read."""

import json
from collections.abc import Sequence
from typing import Any

from mentals.base.signatures import Signature
from mentals.core.turns import Call, Flaw
from mentals.lang.names import fold
from mentals.models.completion import Completion, Json
from mentals.models.protocols.scan import load_json

_NESTING_KEYS = ("arguments", "parameters")


def is_nested(signature: Signature) -> bool:
    """An argument named like a key of the call itself cannot stand beside those keys."""
    return any(each.name in ("name", *_NESTING_KEYS) for each in signature.parameters)


def as_object(name: str, arguments: Json, nested: bool = False) -> str:
    call = {"name": name, "arguments": arguments} if nested else {"name": name, **arguments}
    return json.dumps(call, ensure_ascii=False)


def arguments_schema(signature: Signature) -> Json:
    return {
        "type": "object",
        "properties": {
            each.name: {**each.schema, "description": each.description}
            for each in signature.parameters
        },
        "required": [each.name for each in signature.parameters if each.required],
    }


def read_calls(
    text: str, callables: Sequence[Signature], ignored: str | None = None
) -> tuple[Call, ...] | Flaw:
    """The calls in one JSON object, or in an array of them. The key `ignored` is no argument."""
    try:
        value = load_json(text)
    except ValueError as error:
        return Flaw("unreadable", f"not valid JSON: {error}")
    objects: list[Any] = value if isinstance(value, list) else [value]
    if not objects or not all(type(o) is dict and type(o.get("name")) is str for o in objects):
        return Flaw("unreadable", 'each call is an object with a "name"')
    return tuple(_call(each, callables, ignored) for each in objects)


def _call(written: Json, callables: Sequence[Signature], ignored: str | None) -> Call:
    name = written["name"].strip()
    arguments = {key: value for key, value in written.items() if key not in ("name", ignored)}
    signature = next((each for each in callables if fold(each.name) == fold(name)), None)
    own = {each.name for each in signature.parameters} if signature else set()
    for key in _NESTING_KEYS:
        nested = arguments.get(key)
        if key in arguments and key not in own:
            nested = _object_in(nested)
        if isinstance(nested, dict):
            del arguments[key]
            return Call(name, arguments | nested)
    return Call(name, arguments)


def _object_in(value: Any) -> Any:
    try:
        return {} if value in (None, "") else load_json(value) if type(value) is str else value
    except ValueError:
        return value


def read_native_calls(completion: Completion) -> tuple[Call, ...] | Flaw:
    """The calls that came through the provider's function calling."""
    calls = []
    for each in completion.tool_calls:
        try:
            arguments = load_json(each["function"]["arguments"].strip() or "{}")
        except ValueError as error:
            cut = completion.ending == "cut"
            return Flaw("cut_off") if cut else Flaw("unreadable", f"not valid JSON: {error}")
        if not isinstance(arguments, dict | None):
            return Flaw("unreadable", "its arguments are not an object")
        opaque = {key: value for key, value in each.items() if key != "function"}
        calls.append(Call(each["function"]["name"], arguments or {}, opaque))
    return tuple(calls)
