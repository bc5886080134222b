"""A wording is a text that the prose quotes for a message, a line or an answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mentals.lang.sentences import PLACEHOLDER, outside_quotations
from mentals.planner.procedure import Procedure

# These stand for a value, whereas ALERT or TOTAL may be meant as they are.
_VALUE_WORDS = ("name", "amount", "number", "item", "value", "id", *"kmnxy")
_WORD = re.compile(r"(?<![\w'’])[A-Z]?[a-z_]+(?![\w'’])")
_POSSIBLE_SLOT = re.compile(rf"{PLACEHOLDER.pattern}|{_WORD.pattern}|(?<![\w.])\d+(?:[.:]\d+)?")
_REAL_VALUES = re.compile(r"(?i)\b(real|actual|right|correct) (number|value|figure|count|amount)")


class Slot(NamedTuple):
    """This is a word of a quotation that stands for a value, or may do so."""

    word: str
    may_stay: bool


def parts_of(quotation: str, procedure: Procedure) -> list[str | Slot]:
    """Split a quotation into its fixed texts and its slots."""
    parts: list[str | Slot] = []
    end = 0
    for match, may_stay in _slots(quotation, procedure):
        parts += [quotation[end : match.start()], Slot(match[0], may_stay)]
        end = match.end()
    return [part for part in (*parts, quotation[end:]) if part]


def _slots(quotation: str, procedure: Procedure) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield each slot, and whether it may be meant as it stands."""
    values = {*_VALUE_WORDS, *map(str.lower, procedure.fields)} - {"total"}
    placeholders = PLACEHOLDER.findall(quotation)
    certain = [each for each in placeholders if each[0] in "<{"]
    certain = certain or [each for each in placeholders if each.lower() in values]
    certain = certain or [each for each in placeholders if _is_a_thing(each, quotation, procedure)]
    words = set() if certain else _words_for_values(quotation, procedure, values)
    has_samples = bool(placeholders or words or _REAL_VALUES.search(procedure.text))
    for match in _POSSIBLE_SLOT.finditer(quotation):
        if match[0] in placeholders or match[0] in words or (has_samples and match[0][0].isdigit()):
            yield match, match[0] not in certain


def _is_a_thing(word: str, quotation: str, procedure: Procedure) -> bool:
    """Tell CODE in "SWAP CODE" from a label, by prose that speaks of a code or of its code."""
    as_a_noun = rf"(\b(an?|its|their|each)|['’]s) {re.escape(word.lower())}\b"
    return not quotation.startswith(word) and bool(re.search(as_a_noun, procedure.text))


def _words_for_values(quotation: str, procedure: Procedure, values: set[str]) -> set[str]:
    """Ordinary words may name the values too, as in "name: average"."""
    words = set(_WORD.findall(quotation))
    if not re.search(r"\W", quotation.rstrip(".!")):
        return set()
    known = {*_WORD.findall(outside_quotations(procedure.text).lower()), *values}
    if quotation.islower() and (len(words) == 1 or words & known):
        return words
    return {it for it in words if it in known or it.lower() in values or len(it) == 1}


def pattern_for(quotation: str, procedure: Procedure) -> str:
    """Return a regular expression for the lines that fill in the quotation."""
    parts = parts_of(quotation.strip().removesuffix("."), procedure)
    return "".join(re.escape(part) if isinstance(part, str) else ".*" for part in parts)
