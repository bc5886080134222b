"""Write calls as JSON objects, and read them back."""

import json
from collections.abc import Sequence
from typing import Any

from mentals.base.signatures import Signature
from mentals.base.text import Json
from mentals.core.turns import Call, Flaw
from mentals.lang.names import fold
from mentals.models.chat import ChatResponse
from mentals.models.protocols.json_scanner import load_json

_NESTING_KEYS = ("arguments", "parameters")


def is_nested(signature: Signature) -> bool:
    """Tell whether the arguments need their own object, as one is named like a key of a call."""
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
    """Read the calls in one JSON object, or in an array. The key `ignored` is no argument."""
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
    if value in (None, ""):
        return {}
    try:
        return load_json(value) if isinstance(value, str) else value
    except ValueError:
        return value


def read_native_calls(response: ChatResponse) -> tuple[Call, ...] | Flaw:
    """Read the calls that came through the provider's function calling."""
    calls = []
    for each in response.calls:
        try:
            arguments = load_json(each.arguments.strip() or "{}")
        except ValueError as error:
            cut = response.finish == "cut"
            return Flaw("cut_off") if cut else Flaw("unreadable", f"not valid JSON: {error}")
        if not isinstance(arguments, dict | None):
            return Flaw("unreadable", "its arguments are not an object")
        # Servers leave marks of gpt-oss's own format in the name.
        name = each.name.removeprefix("functions.").partition("<|")[0]
        calls.append(Call(name, arguments or {}, each.opaque))
    return tuple(calls)
