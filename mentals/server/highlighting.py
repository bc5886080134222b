"""This module highlights code for the page."""

from itertools import groupby
from typing import Any

from pygments import token
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

Node = str | list[Any]  # a text, or a tag with its attributes and its children
LONGEST = 20_000  # characters; longer code gets no colours
_CLASSES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Tag: "keyword",
    token.String: "string",
    token.Number: "constant",
    token.Generic.Inserted: "string",
    token.Generic.Deleted: "deleted",
}


def code_block(code: str, info: str) -> Node:
    """Return code under its caption, whose first word may name its language."""
    language = "".join(info.split()[:1])
    return ["figure", {}, ["figcaption", {}, info], ["pre", {}, *_pieces(code, language)]]


def _pieces(code: str, language: str) -> list[Node]:
    try:
        lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return [code]
    tokens = list(lexer.get_tokens(code)) if len(code) <= LONGEST else []
    if "".join(text for _, text in tokens) != code:  # some lexers drop an unfinished line
        return [code]
    pieces: list[Node] = []
    for name, alike in groupby(tokens, lambda each: _class_of(each[0])):
        text = "".join(text for _, text in alike)
        pieces.append(["span", {"class": name}, text] if name else text)
    return pieces


def _class_of(kind: Any) -> str:
    return next((name for family, name in _CLASSES.items() if kind in family), "")
