"""This module turns an agent's text into a tree of elements, which the page builds as it is.

A node is a text, or a list of a tag, its attributes and its children. No markup is made anywhere.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import mistune
import msgspec
from mistune.plugins import formatting, table, url

from mentals.server.highlighting import Node, code_block

LONGEST = 200_000  # characters; a longer text is shown as it is
_Token = dict[str, Any]
_TAGS = {
    "paragraph": "p",
    "block_text": "p",
    "block_quote": "blockquote",
    "list_item": "li",
    "emphasis": "em",
    "strong": "strong",
    "strikethrough": "del",
    "table": "table",
    "table_body": "tbody",
    "table_row": "tr",
}
# These keep `>= 7`, `>>> 1 + 1` and a lone `=` from being taken for a quote or a heading.
_STRICTER = {"block_quote": r"(?= {0,3}>(?:\s|$))", "setex_heading": r"(?= {0,3}[=-]{3})"}
_OPENING_STARS = re.compile(r"""(?<![^\s(\["'“‘~])\*+(?=[^\s*/.])""")
_CLOSING_STARS = re.compile(r"""(?<=[^\s/])\*+(?![^\s.,;:!?)\]"'”’~—])""")


class _Inlines(mistune.InlineParser):
    """Leaves alone what only looks like Markdown, as in 2**3, __init__.py, *.txt and C:\\*."""

    def parse_emphasis(self, m: re.Match[str], state: mistune.InlineState) -> int:
        places = (each.match(m.string, m.start()) for each in (_OPENING_STARS, _CLOSING_STARS))
        self.process_text(m[0], state, parse_emphasis="_" not in m[0] and any(places))
        return m.end()

    def parse_link(self, m: re.Match[str], state: mistune.InlineState) -> int | None:
        is_index = m.string[m.start() - 1 : m.start()].isalnum()  # as in handlers[0](event)
        return self.parse_escape(m, state) if is_index else super().parse_link(m, state)

    def parse_escape(self, m: re.Match[str], state: mistune.InlineState) -> int:
        self.process_text(m[0], state, parse_emphasis=False)
        return m.end()


def _parser(*without: str) -> mistune.Markdown:
    plugins = [table.table, table.table_in_list, table.table_in_quote, formatting.strikethrough]
    parser = mistune.Markdown(inline=_Inlines(hard_wrap=True), plugins=[*plugins, url.url])
    block = parser.block
    for rule, condition in _STRICTER.items():
        block.specification[rule] = condition + block.specification[rule]
    for rules in (block.rules, block.list_rules, block.block_quote_rules, parser.inline.rules):
        rules[:] = [each for each in rules if each not in ("ref_link", "raw_html", *without)]
    return parser


@lru_cache(256)  # the page asks for a whole task again and again
def rendered(text: str) -> list[Node]:
    """Render Markdown or JSON. Every letter and digit of Markdown is shown, in its order."""
    if len(text) <= LONGEST:
        if as_data := _json_nodes(text):
            return as_data
        # A list renumbers its items, and a link respells its address.
        for without in ((), ("link",), ("list",), ("link", "list")):
            tokens, _ = _parser(*without).parse(text)
            assert isinstance(tokens, list)
            if _shows_all_words(nodes := _nodes(tokens), text):
                return nodes
    return [["p", {}, text]]


def _shows_all_words(nodes: list[Node], text: str) -> bool:
    shown = iter("".join(_texts(nodes)))
    return all(sign in shown for sign in text if sign.isalnum())


def _texts(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
        else:
            _, attributes, *children = node
            yield str(attributes.get("value", ""))  # a list item's number
            yield from _texts(children)


def _nodes(tokens: Iterable[_Token]) -> list[Node]:
    return [_node(token) for token in tokens if token["type"] != "blank_line"]


def _node(token: _Token) -> Node:
    attributes, children = token.get("attrs", {}), _nodes(token.get("children", ()))
    match kind := token["type"]:
        case "linebreak" | "softbreak":
            return "\n"
        case "codespan":
            return ["code", {}, token["raw"]]
        case "block_code":
            return code_block(token["raw"].removesuffix("\n"), attributes.get("info", ""))
        case "thematic_break":
            return ["hr", {}]
        case "heading":
            return [f"h{min(attributes['level'] + 2, 6)}", {}, *children]
        case "list" if attributes["ordered"]:
            numbered = enumerate(children, attributes.get("start", 1))
            return ["ol", {}, *(["li", {"value": at}, *item[2:]] for at, item in numbered)]
        case "list":
            return ["ul", {"data-bullet": token["bullet"]}, *children]
        case "table_head":
            return ["thead", {}, ["tr", {}, *children]]
        case "table_cell":
            tag = "th" if attributes["head"] else "td"
            return [tag, {"data-align": attributes["align"]}, *children]
        case "link" | "image":
            return _link(children, attributes["url"], attributes.get("title"))
    return [_TAGS[kind], {}, *children] if kind in _TAGS else str(token.get("raw", ""))


def _link(label: list[Node], address: str, title: str | None) -> Node:
    """Only the address can be clicked, since a label could hide where data would go."""
    is_web = address.lower().startswith(("http://", "https://"))
    opening = {"href": address, "target": "_blank", "rel": "noopener noreferrer"}
    shown: Node = ["a", opening, address] if is_web else address
    if "".join(_texts(label)) in ("", address) and not title:
        return shown
    return ["span", {}, *label, " (", shown, f" {title})" if title else ")"]


class _Fields(list[tuple[str, Any]]):
    """These are the pairs of a JSON object, with any key that is repeated."""


def _json_nodes(text: str) -> list[Node]:
    """Show rows of like objects as a table, and other JSON indented. No number is respelled."""
    if not text.lstrip().startswith(("[", "{")):
        return []
    try:
        indented = msgspec.json.format(text)
        rows = json.loads(text, object_pairs_hook=_Fields, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return []
    if not _is_table(rows):
        return [code_block(indented, "json")]
    head = ["thead", {}, ["tr", {}, *(["th", {}, key] for key, _ in rows[0])]]
    body = (["tr", {}, *(["td", {}, _cell(value)] for _, value in row)] for row in rows)
    return [["table", {}, head, ["tbody", {}, *body]]]


def _is_table(rows: list[Any]) -> bool:
    if not rows or not all(isinstance(row, _Fields) and row for row in rows):
        return False
    is_flat = not any(isinstance(value, list) for row in rows for _, value in row)
    return is_flat and len({tuple(key for key, _ in row) for row in rows}) == 1


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
