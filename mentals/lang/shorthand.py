"""This parser turns a short type, such as `{ ok: bool, reasons: [str] }`, into JSON Schema."""

import json
import re
from typing import Any, NamedTuple

from mentals.base.text import did_you_mean

_MAX_DEPTH = 20
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*'|[^\s{}\[\]:,|?"']+|\S""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_SHORT = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "null": "null"}
_TYPES = _SHORT | {name: name for name in _SHORT.values()}
_NAMES = "str, int, float, bool, null, any, [TYPE], { KEY: TYPE }, or choices such as yes | no"


class BadType(ValueError):
    """The text is no valid type. The offset and the width say where it goes wrong."""

    def __init__(self, message: str, offset: int, width: int, hint: str = "") -> None:
        super().__init__(message)
        self.offset, self.width, self.hint = offset, width, hint


class Type(NamedTuple):
    """A type is a JSON Schema, together with the form in which a model is shown it."""

    schema: dict[str, Any]
    text: str  # with its keys and choices quoted, as an answer has them


def parse_type(text: str) -> Type:
    """Parse a whole type, or raise BadType."""
    parser = _Parser(text)
    found = parser.union(0)
    if parser.next:
        raise parser.error("expected the end of the type")
    return found


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [(m[0], m.start()) for m in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0

    @property
    def next(self) -> str:
        return self._tokens[self._at][0]

    def error(self, message: str, hint: str = "", at: int | None = None) -> BadType:
        token, offset = self._tokens[self._at if at is None else at]
        return BadType(message, offset, len(token), hint)

    def union(self, depth: int) -> Type:
        if depth > _MAX_DEPTH:
            raise self.error(f"the type is nested more than {_MAX_DEPTH} deep")
        members: list[Type] = []
        words = []
        while not members or self._take("|"):
            at, token = self._at, self.next
            members.append(member := self._member(depth))
            if member.schema.get("enum") == [token]:
                words.append(at)
        choices = [value for each in members for value in each.schema.get("enum", ())]
        if words and len(choices) == 1:  # far likelier a mistyped type than the only choice
            word = choices[0]
            hint = did_you_mean(word, _SHORT) or f"expected {_NAMES}"
            raise self.error(f"unknown type `{word}`", hint, words[0])
        schemas = [each.schema for each in members if "enum" not in each.schema]
        if choices:
            schemas.insert(0, _one_of(choices))
        text = " | ".join(each.text for each in members)
        return Type(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}, text)

    def _member(self, depth: int) -> Type:
        if self._take("{"):
            return self._object(depth + 1)
        if self._take("["):
            item = self.union(depth + 1)
            self._expect("]")
            return Type({"type": "array", "items": item.schema}, f"[{item.text}]")
        token, word = self.next, self._word("a type")
        if token == "any" or token in _TYPES:
            return Type({} if token == "any" else {"type": _TYPES[token]}, token)
        if token in ("true", "false") or _NUMBER.fullmatch(token):
            return Type({"enum": [json.loads(token)]}, token)
        return Type({"enum": [word]}, _quoted(word))

    def _object(self, depth: int) -> Type:
        properties, required, texts = {}, [], []
        while not self._take("}"):
            at, key = self._at, self._word("a key, or `}`")
            if key in properties:
                raise self.error(f"the key `{key}` stands twice", at=at)
            optional = self._take("?")
            self._expect(":")
            properties[key], text = self.union(depth)
            if not optional:
                required.append(key)
            texts.append(f"{_quoted(key)}{' (optional)' if optional else ''}: {text}")
            if not self._take(",") and self.next != "}":
                hint = "a type stands on one line, and a choice of several words in quotes"
                raise self.error("expected `,` or `}`", hint)
        closed = {"properties": properties, "required": required, "additionalProperties": False}
        return Type({"type": "object", **closed}, "{" + ", ".join(texts) + "}")

    def _word(self, wanted: str) -> str:
        token = self.next
        if len(token) <= 1 and token in "{}[]:,|?\"'":
            raise self.error(f"expected {wanted}")
        try:
            word = json.loads(token) if token[0] == '"' else token.strip("'")
        except ValueError:
            raise self.error("this is not a valid JSON string") from None
        self._at += 1
        return str(word)

    def _take(self, token: str) -> bool:
        found = self.next == token
        if found:
            self._at += 1
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self.error(f"expected `{token}`")


def _one_of(choices: list[Any]) -> dict[str, Any]:
    are_words = all(isinstance(each, str) for each in choices)
    return {"type": "string", "enum": choices} if are_words else {"enum": choices}


def _quoted(word: str) -> str:
    return json.dumps(word, ensure_ascii=False)
