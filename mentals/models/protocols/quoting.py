"""Tell whether a reply uses a marker such as <<RETURN>> or <think>, or only mentions it."""

import re

from mentals.models.protocols.json_scanner import json_values

_FILLER = "_"
_BLOCK_EDGE = re.compile(
    r"""^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$|\"{3}|'{3}""", re.M
)
# The bounds keep the search linear where many quotations open and none closes.
_QUOTATION = re.compile(
    r"(?<!`)(`{1,3})(?!`)[^\n]{1,500}?(?<!`)\1(?!`)"  # in backticks
    r'|(?<!\\)"(?:[^"\\\n]|\\.)*+"'  # in double quotes
    # In single quotes, which an apostrophe does not close:
    r"|(?<![\w\\])[rbfu]{0,2}'(?:[^'\\\n]|\\.|(?<=\w)'(?:[stdm]|re|ve|ll)\b){0,500}+'(?!\w)"
    r"|“[^“”\n]*+”|‘[^‘’\n]*+’|«[^«»\n]*+»|「[^「」\n]*+」"
)
_NEARBY = 200  # characters on either side of a marker that are looked at
_WITHIN_BEFORE = re.compile(
    r"(?:[^\s.!?。！？][ \t]+"  # a word and a space
    r"|[(\[{/=|,+^\\#-]|\.[*+]\??"  # an operator, or the wildcard of a pattern
    r"|(?<!\S)[*_]+|<\w+>|^\s*\d+\. +)\Z"  # markup
)
_END_OF_A_SENTENCE = re.compile(r"\w[.!?。！？]\Z")
_WITHIN_AFTER = re.compile(r"[)\]},;:/|]|\.[ \t]*\S|[ \t]+[a-z]")


def without_quotations(text: str) -> str:
    """Return a text of the same length, with all JSON, fenced code and quotations blanked."""
    text = _without_json(text)
    blocks, _ = _blocks(text)
    return _QUOTATION.sub(lambda match: _FILLER * len(match[0]), blanked(text, blocks))


def ends_in_a_block(text: str) -> bool:
    """Return whether a fence or a triple-quoted string is still open where the text ends."""
    _, is_open = _blocks(_without_json(text))
    return is_open


def blanked(text: str, spans: list[tuple[int, int]]) -> str:
    """Overwrite the spans, which are in order, and leave all else where it is."""
    kept = []
    at = 0
    for start, end in spans:
        kept += [text[at:start], _FILLER * (end - start)]
        at = end
    return "".join([*kept, text[at:]])


def stands_alone(text: str, match: re.Match[str]) -> bool:
    """Return whether the match has its line to itself, and is not indented like code."""
    before, after = _neighbours(text, match)
    return before in ("", " ", "  ", "   ") and not after.strip()


def is_mid_sentence(text: str, match: re.Match[str]) -> bool:
    """Return whether the match is part of a sentence or of a line of code."""
    before, after = _neighbours(text, match)
    if _END_OF_A_SENTENCE.search(before):
        return False
    if before.strip() and before.endswith(" ") and after.startswith(" ") and after.strip():
        return True
    is_indented = before.isspace() and not stands_alone(text, match)
    return is_indented or bool(_WITHIN_BEFORE.search(before) or _WITHIN_AFTER.match(after))


def _neighbours(text: str, match: re.Match[str]) -> tuple[str, str]:
    before = text[max(0, match.start() - _NEARBY) : match.start()]
    after = text[match.end() : match.end() + _NEARBY]
    return before.rpartition("\n")[2], after.partition("\n")[0]


def _without_json(text: str) -> str:
    return blanked(text, [(value.start, value.end) for value in json_values(text)])


def _blocks(text: str) -> tuple[list[tuple[int, int]], bool]:
    """Return the spans of the blocks that close, and whether a last one stays open."""
    spans = []
    opening = None
    for edge in _BLOCK_EDGE.finditer(text):
        if opening is None:
            opening = edge
        elif _closes(edge, opening):
            spans.append((opening.start(), edge.end("fence") if edge["fence"] else edge.end()))
            opening = None
    return spans, opening is not None


def _closes(edge: re.Match[str], opening: re.Match[str]) -> bool:
    if not (opening["fence"] and edge["fence"]):
        return edge[0] == opening[0]
    rest = edge["info"].strip()  # a marker may follow a fence on its line
    return edge["fence"].startswith(opening["fence"]) and (not rest or rest.startswith("<"))
