"""Find the <<CALL>> or <<RETURN>> that ends a reply, among those that are only its text."""

import re

from mentals.models.protocols.quoting import is_mid_sentence, stands_alone, without_quotations
from mentals.models.protocols.thinking import without_later_blocks

CALL, RETURN = "<<CALL>>", "<<RETURN>>"
_MARKER = re.compile(f"{CALL}|{RETURN}")
_END_OF_A_CALL = re.compile(r"(?:[}\]]|```|</tool_call>)\s*\Z")
_LONGEST_GAP = 40  # characters, between a call and its marker


def find_marker(text: str) -> re.Match[str] | None:
    """Return the marker at which the reply ends.

    That is the first that has its own line or follows a call, or else one at the very end,
    or else the first that stands between sentences.
    """
    markers = _unquoted_markers(text)
    for marker in markers:
        if stands_alone(text, marker) or _follows_a_call(text, marker):
            return marker
    if markers and text[markers[-1].end() :].strip() in ("", "."):
        return markers[-1]
    return next((marker for marker in markers if not is_mid_sentence(text, marker)), None)


def without_final_return(text: str) -> str:
    """Take off the marker that a model writes from habit, in a protocol that has none."""
    text = text.rstrip()
    if not text.endswith(RETURN):
        return text
    markers = _unquoted_markers(text)
    if markers and markers[-1].end() == len(text) and not is_mid_sentence(text, markers[-1]):
        return text.removesuffix(RETURN)
    return text


def _unquoted_markers(text: str) -> list[re.Match[str]]:
    if "<<" not in text:
        return []
    return list(_MARKER.finditer(without_quotations(without_later_blocks(text))))


def _follows_a_call(text: str, marker: re.Match[str]) -> bool:
    before = text[max(0, marker.start() - _LONGEST_GAP) : marker.start()]
    return marker[0] == CALL and bool(_END_OF_A_CALL.search(before))
