"""The short form of a type, such as `{ verdict: pass | fail, reasons: [str] }`, as JSON Schema."""

import json
import re
from typing import Any, NamedTuple

from mentals.base.text import did_you_mean

DEEPEST = 20
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*'|[^\s{}\[\]:,|?"']+|\S""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_SHORT = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "null": "null"}
_TYPES = _SHORT | {name: name for name in _SHORT.values()}
_ANY = "any"
_NAMES = "str, int, float, bool, null, any, [TYPE], { KEY: TYPE }, or choices such as yes | no"


class BadType(ValueError):
    def __init__(self, message: str, offset: int, width: int, hint: str = "") -> None:
        super().__init__(message)
        self.offset, self.width, self.hint = offset, width, hint


class Type(NamedTuple):
    schema: dict[str, Any]
    text: str  # with its keys and choices quoted, as an answer has them


def parse_type(text: str) -> Type:
    """Raises BadType."""
    parser = _Parser(text)
    found = parser.union(0)
    if parser.next:
        raise parser.fault("expected the end of the type")
    return found


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [(m[0], m.start()) for m in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0

    @property
    def next(self) -> str:
        return self._tokens[self._at][0]

    def fault(self, message: str, hint: str = "", at: int | None = None) -> BadType:
        token, offset = self._tokens[self._at if at is None else at]
        return BadType(message, offset, len(token), hint)

    def union(self, depth: int) -> Type:
        if depth > DEEPEST:
            raise self.fault(f"the type is nested more than {DEEPEST} deep")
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
            raise self.fault(f"unknown type `{word}`", hint, words[0])
        schemas = [each.schema for each in members if "enum" not in each.schema]
        schemas[:0] = [_one_of(choices)] if choices else []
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
        if token == _ANY or token in _TYPES:
            return Type({} if token == _ANY else {"type": _TYPES[token]}, token)
        is_json = token in ("true", "false") or _NUMBER.fullmatch(token)
        return Type(
            {"enum": [json.loads(token) if is_json else word]}, token if is_json else _q(word)
        )

    def _object(self, depth: int) -> Type:
        properties, required, texts = {}, [], []
        while not self._take("}"):
            at, key = self._at, self._word("a key, or `}`")
            if key in properties:
                raise self.fault(f"the key `{key}` stands twice", at=at)
            optional = self._take("?")
            self._expect(":")
            properties[key], text = self.union(depth)
            required += [] if optional else [key]
            texts.append(f"{_q(key)}{' (optional)' if optional else ''}: {text}")
            if not self._take(",") and self.next != "}":
                hint = "a type stands on one line, and a choice of several words in quotes"
                raise self.fault("expected `,` or `}`", hint)
        closed = {"properties": properties, "required": required, "additionalProperties": False}
        return Type({"type": "object", **closed}, "{" + ", ".join(texts) + "}")

    def _word(self, wanted: str) -> str:
        token = self.next
        if len(token) <= 1 and token in "{}[]:,|?\"'":
            raise self.fault(f"expected {wanted}")
        try:
            word = json.loads(token) if token[0] == '"' else token.strip("'")
        except ValueError:
            raise self.fault("this is not a valid JSON string") from None
        self._at += 1
        return str(word)

    def _take(self, token: str) -> bool:
        found = self.next == token
        self._at += found
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self.fault(f"expected `{token}`")


def _one_of(choices: list[Any]) -> dict[str, Any]:
    are_words = all(isinstance(each, str) for each in choices)
    return {"type": "string", "enum": choices} if are_words else {"enum": choices}


def _q(word: str) -> str:
    return json.dumps(word, ensure_ascii=False)
