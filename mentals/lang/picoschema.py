"""This module turns the schema of a `.prompt` file, in Picoschema, into JSON Schema."""

import re
from typing import Any

_SCALARS = ("string", "number", "integer", "boolean", "null")
_KEY = re.compile(r"(?P<name>[^?(]*?)(?P<optional>\?)?\s*(\((?P<kind>[^,]*)(,(?P<about>.*))?\))?")


def as_json_schema(written: object) -> dict[str, Any]:
    """A schema that is JSON Schema already stays as it is. Raises ValueError."""
    if isinstance(written, str):
        kind, _, about = (each.strip() for each in written.partition(","))
        if kind not in (*_SCALARS, "any"):
            raise ValueError(f"the type `{kind}` is not defined in this file")
        return _described({} if kind == "any" else {"type": kind}, about)
    if not isinstance(written, dict):
        raise ValueError("a type or a table of fields is expected")
    describes_a_field = str(written.get("description")).partition(",")[0] in _SCALARS
    is_json_schema = written.get("type") in ("object", "array") or (
        written.get("type") in _SCALARS
        and written.keys() <= {"type", "description", "enum"}
        and not describes_a_field
    )
    if is_json_schema:
        return written
    return (
        {"type": "object", **written}
        if isinstance(written.get("properties"), dict)
        else _object(written)
    )


def _object(fields: dict[Any, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {
        "type": "object",
        "properties": {},
        "required": [],
        "additionalProperties": False,
    }
    for key, value in fields.items():
        if not (match := _KEY.fullmatch(str(key).strip())):
            raise ValueError(f"`{key}` is no field")
        if match["kind"] == "*":
            schema["additionalProperties"] = as_json_schema(value)
            continue
        field = _field((match["kind"] or "").strip(), value)
        if match["optional"]:
            field = {"anyOf": [field, {"type": "null"}]}
        else:
            schema["required"].append(match["name"])
        schema["properties"][match["name"]] = _described(field, match["about"] or "")
    return schema


def _field(kind: str, value: object) -> dict[str, Any]:
    if kind == "array":
        return {"type": "array", "items": as_json_schema(value)}
    if kind == "enum" and isinstance(value, list):
        return {"enum": value}
    if kind not in ("", "object"):
        raise ValueError(f"a field cannot be `({kind})` with that value")
    return _object(value) if kind and isinstance(value, dict) else as_json_schema(value)


def _described(schema: dict[str, Any], about: str) -> dict[str, Any]:
    return schema | {"description": about.strip()} if about.strip() else schema
