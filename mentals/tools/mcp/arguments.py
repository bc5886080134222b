"""This module checks a call's arguments against its tool's schema, and converts what it can."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from jsonschema import ValidationError
from jsonschema.protocols import Validator

from mentals.base.text import one_line, shorten
from mentals.tools.calling import ToolError
from mentals.tools.mcp.validation import validator_of

_MOST_ROUNDS = 8  # JSON text may hold further values to convert
_MOST_PROBLEMS = 5
_ALTERNATIVES = ("anyOf", "oneOf")
_SHARED_KEYWORDS = ("$schema", "$defs", "definitions")
_JSON_TYPES = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_ABSENT = object()  # stands for a property that is to be left out


def checked_arguments(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments as the schema wants them. Raises ToolError if they do not fit it."""
    converted = dict(arguments)
    problems: list[str] = []
    if whole := _check(schema, converted):
        converted, problems = whole
    elif isinstance(properties := schema.get("properties"), dict):
        # One argument's broken schema need not keep the others from being checked.
        shared = {key: schema[key] for key in _SHARED_KEYWORDS if key in schema}
        for name in (each for each in arguments if each in properties):
            if part := _check({**shared, "properties": {name: properties[name]}}, converted):
                converted = part[0]
                problems += part[1]
    if problems:
        raise ToolError(f"Not run: {'; '.join(list(dict.fromkeys(problems))[:_MOST_PROBLEMS])}")
    return converted


def _check(
    schema: Mapping[str, Any], arguments: dict[str, Any]
) -> tuple[dict[str, Any], list[str]] | None:
    """Return the converted arguments and what is wrong with them, or None for a broken schema."""
    try:
        validator = validator_of(schema)
        converted = _converted(validator, arguments)
        errors = list(validator.iter_errors(converted))
    except Exception:  # jsonschema raises errors of any kind, as for a remote or circular `$ref`
        return None
    return converted, list(map(_describe, errors))


def _converted(validator: Validator, value: Any) -> Any:
    """Return the value, with each part that the schema rejects converted if that is possible."""
    for _ in range(_MOST_ROUNDS):
        before = value
        for error in validator.iter_errors(before):
            for path, replacement in _corrections(validator, error):
                value = _replaced(value, path, replacement)
        if value is before:
            break
    return value


def _corrections(
    validator: Validator, error: ValidationError
) -> Iterator[tuple[list[str | int], Any]]:
    """Yield the places of an error that have only one reading, each with its new value."""
    path, value = list(error.path), error.instance
    if value is None and path and isinstance(path[-1], str):
        required = (
            validator.schema.get("required", ()) if isinstance(validator.schema, dict) else ()
        )
        if len(path) > 1 or path[0] not in required:  # deeper down, the next round finds the lack
            yield path, _ABSENT
    elif error.validator == "additionalProperties" and isinstance(value, dict):
        known = error.schema.get("properties", {}) if isinstance(error.schema, dict) else {}
        nulls = (key for key, each in value.items() if each is None and key not in known)
        yield from (([*path, key], _ABSENT) for key in nulls)
    else:
        readings = {json.dumps(each, sort_keys=True): each for each in _readings(validator, error)}
        if len(readings) == 1:
            yield path, readings.popitem()[1]


def _readings(validator: Validator, error: ValidationError) -> Iterator[Any]:
    """Yield each value that the rejected one may stand for."""
    value = error.instance
    wanted: Any = error.validator_value
    if error.validator in _ALTERNATIVES:
        for branch in (validator.evolve(schema=each) for each in wanted):
            if branch.is_valid(reading := _converted(branch, value)):
                yield reading
    elif type(value) is int:  # a fraction has several spellings, as in version 1.10
        if "string" in _types_wanted(error):
            yield str(value)
    elif isinstance(value, str):
        with suppress(ValueError, RecursionError):
            is_boolean = value.strip().lower() in ("true", "false")
            reading = msgspec.json.decode(value.lower() if is_boolean else value)
            if any(type(reading) in _JSON_TYPES.get(kind, ()) for kind in _types_wanted(error)):
                yield reading


def _types_wanted(error: ValidationError) -> list[str]:
    """Return the JSON types that an error asks for, by name or by listing their values."""
    wanted: Any = error.validator_value
    if error.validator == "type":
        return [wanted] if isinstance(wanted, str) else wanted
    choices = {"enum": wanted, "const": [wanted]}.get(str(error.validator), [])
    present = {type(each) for each in choices}
    if type(error.instance) in present and len(present) == 1:
        return []
    kinds = {"string": (str,), **_JSON_TYPES}
    return [name for name, types in kinds.items() if present.intersection(types)]


def _replaced(value: Any, path: Sequence[str | int], replacement: Any) -> Any:
    """Return a copy of the value, with the replacement at that path if the path still exists."""
    if not path:
        return replacement
    key = path[0]
    if not (key in value if isinstance(value, dict) else isinstance(value, list)):
        return value
    copy = value.copy()
    copy[key] = _replaced(value[key], path[1:], replacement)
    if copy[key] is _ABSENT:
        del copy[key]
    return copy


def _describe(error: ValidationError) -> str:
    """Say which argument is wrong, and what is expected."""
    place = error.json_path.removeprefix("$").removeprefix(".")
    subject = f"bad value for `{one_line(place, 100)}`" if place else "bad arguments"
    causes = error.context or [error]
    if error.context:  # an alternative of the right type tells the most
        nearest = [each for each in causes if each.validator != "type" or each.path]
        if nearest:
            return ", or ".join(list(dict.fromkeys(map(_describe, nearest)))[:_MOST_PROBLEMS])
    elif error.validator != "type":
        return f"{subject}: {' '.join(shorten(error.message, 400).split())}"
    kinds = dict.fromkeys(str(kind) for each in causes for kind in _types_wanted(each))
    given = one_line(json.dumps(error.instance, ensure_ascii=False), 80)
    return f"{subject}: expected {' or '.join(kinds)}, got {given}"
