"""Find the markers, thinking tags and JSON values in a reply, in one pass.

Whatever stands inside a JSON string is data, and is never reported as a piece.
"""

import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mentals.text import well_formed

CALL, RETURN = "<<CALL>>", "<<RETURN>>"
_PIECE = re.compile(
    r"(?P<quoted>(?<!`)`(?:<<CALL>>|<<RETURN>>|</?think(?:ing)?>)`(?!`))"
    r"|(?P<call><<CALL>>)|(?P<return><<RETURN>>)"
    # A tag with a space on both sides, or an opening one within a line, is only spoken of.
    r"|(?P<think>^[ \t]{0,8}<think(?:ing)?>)"
    r"|(?P<thought>(?<! )</think(?:ing)?>|</think(?:ing)?>(?! ))"
    r"""|(?P<json>\[\s{0,200}"|(?:\[\s{0,200})?\{\s{0,200}"""
    r"""(?:"[^"\n]{0,200}"\s{0,20}:|["']?name["']?\s?:))""",
    re.MULTILINE,
)
_AFTER_A_CUT = re.compile(
    r"(?P<call><<CALL>>)|(?P<return><<RETURN>>)|(?P<thought></think(?:ing)?>)"
)
_END_OF_THINKING = re.compile(r"</think(?:ing)?>")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_INSIDE = re.compile(rf'{_STRING}|["{{}}\[\]]|```|<<CALL>>|<<RETURN>>|</think', re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|\".*)|,(?=\s*+[}}\]])", re.DOTALL)


class Piece(NamedTuple):
    """`json` is a value whose brackets close; `broken` one that stops; `cut` one that runs out."""

    kind: Literal["call", "return", "think", "thought", "json", "broken", "cut"]
    start: int
    end: int


def pieces(text: str) -> Iterator[Piece]:
    at, pattern = 0, _PIECE
    while match := pattern.search(text, at):
        if match.lastgroup == "quoted":
            at = match.end()
            continue
        if match.lastgroup == "json":
            piece = _value(text, match.start())
            pattern = _AFTER_A_CUT if piece.kind == "cut" else pattern  # no string can follow
        elif match.lastgroup == "think":
            closing = _END_OF_THINKING.search(text, match.end())
            piece = Piece("think", match.start(), closing.end() if closing else len(text))
        else:
            piece = Piece(match.lastgroup, *match.span())  # type: ignore[arg-type]
        yield piece
        at = piece.end


def _value(text: str, start: int) -> Piece:
    depth = 0
    for match in _INSIDE.finditer(text, start):
        token = match[0]
        if token == '"':  # a string that never ends: what follows it is read as prose
            return Piece("cut", start, match.end())
        if token in ("{", "["):
            depth += 1
        elif token in ("}", "]"):
            depth -= 1
            if depth == 0:
                return Piece("json", start, match.end())
        elif not token.startswith('"'):
            return Piece("broken", start, match.start())
    return Piece("cut", start, len(text))


def without_thinking(text: str) -> str:
    """Where the template supplies the opening tag, all before a lone closing tag is thinking."""
    if "think" not in text:
        return text
    kept: list[str] = []
    at = 0
    for piece in pieces(text):
        if piece.kind == "think":
            kept.append(text[at : piece.start])
            at = piece.end
        elif piece.kind == "thought":
            kept, at = [], piece.end
    visible = "".join([*kept, text[at:]])
    return visible.lstrip(" ") if at else visible


def load_json(text: str) -> object:
    """Allows a raw newline in a string and a trailing comma, but guesses at nothing.

    Raises ValueError.
    """
    try:
        value = json.loads(_TRAILING_COMMA.sub(lambda match: match[1] or "", text), strict=False)
        if "\\ud" in text or "\\uD" in text:
            value = json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value
