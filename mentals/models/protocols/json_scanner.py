"""Find the JSON values in a reply, in one pass, and read them."""

import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mentals.base.text import well_formed

_START = re.compile(
    r"""\[\s{0,200}"|(?:\[\s{0,200})?\{\s{0,200}(?:"[^"\n]{0,200}"\s{0,20}:|["']?name["']?\s?:)"""
)
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_INSIDE = re.compile(rf'{_STRING}|["{{}}\[\]]|```|<<CALL>>|<<RETURN>>|</think', re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|\".*)|,(?=\s*+[}}\]])", re.DOTALL)


class JsonSpan(NamedTuple):
    """Where a value stands. It is `json` if it closes, `broken` if it stops, or else `cut` off."""

    kind: Literal["json", "broken", "cut"]
    start: int
    end: int


def json_values(text: str) -> Iterator[JsonSpan]:
    at = 0
    while match := _START.search(text, at):
        value = _value(text, match.start())
        yield value
        if value.kind == "cut":  # no string can follow
            return
        at = value.end


def _value(text: str, start: int) -> JsonSpan:
    depth = 0
    for match in _INSIDE.finditer(text, start):
        token = match[0]
        if token == '"':  # a string that never ends: what follows it is read as prose
            return JsonSpan("cut", start, match.end())
        if token in ("{", "["):
            depth += 1
        elif token in ("}", "]"):
            depth -= 1
            if depth == 0:
                return JsonSpan("json", start, match.end())
        elif not token.startswith('"'):
            return JsonSpan("broken", start, match.start())
    return JsonSpan("cut", start, len(text))


def load_json(text: str) -> object:
    """Parse JSON. Allow a raw newline in a string and a trailing comma, but guess at nothing.

    Raises ValueError.
    """
    try:
        value = json.loads(_TRAILING_COMMA.sub(lambda match: match[1] or "", text), strict=False)
        if "\\ud" in text or "\\uD" in text:
            value = json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value
