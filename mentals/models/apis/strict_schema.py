"""Providers enforce only a part of JSON Schema. This module fits an answer's type into that part.

What is left out, such as a minimum, is still in the prompt and still checked by the run.
"""

import json
from contextlib import suppress
from typing import Any

from mentals.base.text import Json
from mentals.models.chat import ChatRequest, NamedSchema

_Place = tuple[str | None, ...]  # the keys that lead to a value, with None for a list's item
_DEEPEST = 10
_MOST_NODES = 2000
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_UNSUPPORTED = {
    *("allOf", "if", "not", "prefixItems", "patternProperties", "propertyNames"),
    *("minProperties", "dependentSchemas", "dependentRequired", "unevaluatedProperties"),
}
_SHAPING = {"properties", "required", "items"}


class _Unsupported(Exception):
    """Some answers that the type allows could not be written under a strict schema."""


class StrictSchema:
    """A strict schema requires every field, so an optional one may be null instead."""

    def __init__(self, named: NamedSchema) -> None:
        self._root, self._nodes = named.schema, 0
        self._optional: set[_Place] = set()
        self._nullable: set[_Place] = set()
        self.schema = self._strict(named.schema, ())
        if self.schema.get("type") != "object":
            raise _Unsupported

    @classmethod
    def of(cls, request: ChatRequest) -> "StrictSchema | None":
        """Return the strict form of the request's schema, if it has one."""
        with suppress(_Unsupported, LookupError, TypeError):
            return cls(request.schema) if request.schema else None
        return None

    def restored(self, text: str) -> str:
        """Take the nulls out of an answer that only stand for a field that is left out."""
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            if (restored := self._without_nulls(value, ())) != value:
                return json.dumps(restored, ensure_ascii=False)
        return text

    def _without_nulls(self, value: Any, place: _Place) -> Any:
        if isinstance(value, list):
            return [self._without_nulls(each, (*place, None)) for each in value]
        if not isinstance(value, dict):
            return value
        return {
            key: self._without_nulls(each, (*place, key))
            for key, each in value.items()
            if each is not None
            or (*place, key) not in self._optional
            or (*place, key) in self._nullable
        }

    def _strict(self, node: object, place: _Place, references: int = 0) -> Json:
        self._nodes += 1
        is_too_large = max(len(place), references) > _DEEPEST or self._nodes > _MOST_NODES
        if is_too_large or not isinstance(node, dict) or node.keys() & _UNSUPPORTED:
            raise _Unsupported
        about = {key: node[key] for key in ("description",) if key in node}
        if node.keys() & {"$ref", "anyOf", "oneOf"} and node.keys() & _SHAPING:
            raise _Unsupported
        if "$ref" in node:
            return self._strict(self._target(node["$ref"]), place, references + 1) | about
        if choices := node.get("anyOf") or node.get("oneOf"):
            return {
                "anyOf": [self._strict(each, place, references + 1) for each in choices]
            } | about
        values = [node["const"]] if "const" in node else node.get("enum")
        written = [_TYPE_OF[type(each)] for each in values] if values else node["type"]
        kinds = [written] if isinstance(written, str) else list(dict.fromkeys(written))
        members = [self._of_one_type(kind, node, values, place) for kind in kinds]
        return (members[0] if len(members) == 1 else {"anyOf": members}) | about

    def _of_one_type(self, kind: str, node: Json, values: list[Any] | None, place: _Place) -> Json:
        if kind == "null":
            self._nullable.add(place)
        elif values:
            return {"type": kind, "enum": [v for v in values if _TYPE_OF[type(v)] == kind]}
        elif kind == "array":
            return {"type": kind, "items": self._strict(node["items"], (*place, None))}
        elif kind == "object":
            return self._object(node, place)
        return {"type": kind}

    def _object(self, node: Json, place: _Place) -> Json:
        declared, required = node["properties"], set(node.get("required", ()))
        # An object that declares fields is taken to want just those, unless it says otherwise.
        is_open = node.get("additionalProperties", not declared) is not False
        if is_open or required - declared.keys():
            raise _Unsupported
        properties = {}
        for key, each in declared.items():
            strict = self._strict(each, (*place, key))
            if key not in required:
                self._optional.add((*place, key))
                members = [m for m in strict.get("anyOf", [strict]) if m != {"type": "null"}]
                strict = {"anyOf": [*members, {"type": "null"}]}
            properties[key] = strict
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    def _target(self, reference: str) -> object:
        if not reference.startswith("#/"):
            raise _Unsupported
        node: Any = self._root
        for key in reference.split("/")[1:]:
            node = node[key]
        return node
