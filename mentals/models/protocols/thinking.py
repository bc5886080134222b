"""Take a model's thinking out of its reply, and leave alone the tags that belong to an answer."""

import re

from mentals.models.chat import ChatResponse
from mentals.models.protocols.json_scanner import JsonSpan, json_values
from mentals.models.protocols.quoting import (
    blanked,
    is_mid_sentence,
    stands_alone,
    without_quotations,
)

_LEADING = re.compile(r"\s*+<think(?:ing)?>")
_CLOSING = re.compile(r"</think(?:ing)?>")
_TAG = re.compile(r"<(?P<closes>/)?think(?:ing)?>")
_BLOCK = re.compile(r"^[ \t]{0,8}<think(?:ing)?>.*?(?P<end></think(?:ing)?>|\Z)", re.M | re.S)
_MOST_BLOCKS = 4  # in a row; each costs a pass over the reply


def without_thinking(response: ChatResponse) -> str:
    """Return the content after a leading block, or after the tag that closes a template's own."""
    text = response.text
    if response.reasoning.strip() or "think" not in text:
        return text
    if not _LEADING.match(text):
        end = _end_of_unopened_block(text)
        return text[end:].lstrip(" ") if end else text
    for _ in range(_MOST_BLOCKS):
        text = text[_end_of_leading_block(text) :].lstrip(" ")
        if not _LEADING.match(text):
            return text
    return ""


def has_lone_closing_tag(response: ChatResponse) -> bool:
    return not _LEADING.match(response.text) and without_thinking(response) != response.text


def doubtful_thinking(response: ChatResponse) -> str:
    """Return the text before a lone closing tag, unless the tag has its line to itself."""
    if not has_lone_closing_tag(response):
        return ""
    text = response.text
    *_, tag = _CLOSING.finditer(text, endpos=_end_of_unopened_block(text))
    return "" if stands_alone(text, tag) else text[: tag.start()].strip()


def values_to_act_on(text: str) -> list[JsonSpan]:
    """Return the JSON values, but for those in a block of thinking further down in the text."""
    blocks = [block.span() for block in _later_blocks(text)]
    return list(json_values(blanked(text, blocks)))


def without_later_blocks(text: str) -> str:
    """Return a text of the same length, with the closed blocks of thinking blanked."""
    return blanked(text, [block.span() for block in _later_blocks(text) if block["end"]])


def _later_blocks(text: str) -> list[re.Match[str]]:
    return list(_BLOCK.finditer(without_quotations(text))) if "<think" in text else []


def _end_of_leading_block(text: str) -> int:
    """Return where the block ends. It may speak of its closing tag, or may never close."""
    unquoted = list(_CLOSING.finditer(without_quotations(text)))
    closings = [
        tag for tag in unquoted if _ends_a_word(text, tag) or not is_mid_sentence(text, tag)
    ]
    # A quotation that the thinking left open can seem to hold the real tag.
    closings = closings or [tag for tag in _CLOSING.finditer(text) if stands_alone(text, tag)]
    closings = closings or unquoted
    return closings[0].end() if closings else len(text)


def _ends_a_word(text: str, tag: re.Match[str]) -> bool:
    return text[tag.start() - 1].isalnum()


def _end_of_unopened_block(text: str) -> int:
    """Return where the thinking ends that the chat template opened, or 0 if there is none."""
    opening = None
    for tag in _TAG.finditer(without_quotations(_without_open_string(text))):
        if not tag["closes"]:
            opening = tag
        elif opening and not (is_mid_sentence(text, opening) and stands_alone(text, tag)):
            opening = None  # the two are a pair within the text
        elif not is_mid_sentence(text, tag):
            return tag.end()
    return 0


def _without_open_string(text: str) -> str:
    """Blank the rest of the line on which a JSON value is cut off."""
    for value in json_values(text):
        if value.kind == "cut":
            line = text[value.end :].partition("\n")[0]
            return blanked(text, [(value.end, value.end + len(line))])
    return text
