"""A wording is a text that the prose quotes for a message, a line or an answer."""

import re
from typing import NamedTuple

from mentals.lang.sentences import PLACEHOLDER, outside_quotations
from mentals.planner.procedure import Procedure

# These stand for a value, whereas ALERT or TOTAL may be meant as they are.
_VALUE_WORDS = ("name", "amount", "number", "item", "value", "id", *"kmnxy")
_WORD = re.compile(r"[a-z_]+")


class Slot(NamedTuple):
    """This is a word of a quotation that stands for a value, or may do so."""

    word: str
    may_stay: bool


def parts_of(quotation: str, procedure: Procedure) -> list[str | Slot]:
    """Split a quotation into its fixed texts and its slots."""
    values = {*_VALUE_WORDS, *map(str.lower, procedure.fields)} - {"total"}
    parts: list[str | Slot] = []
    end = 0
    for match in _slots(quotation, procedure, values):
        word = match[0]
        is_a_label = word.isupper() and word.lower() not in values
        may_stay = is_a_label or bool(_WORD.fullmatch(word))
        parts += [quotation[end : match.start()], Slot(word, may_stay)]
        end = match.end()
    return [part for part in (*parts, quotation[end:]) if part]


def _slots(quotation: str, procedure: Procedure, values: set[str]) -> list[re.Match[str]]:
    """Without placeholders, lower-case words may name the values, as in "name: average"."""
    if found := list(PLACEHOLDER.finditer(quotation)):
        return found
    words = list(_WORD.finditer(quotation))
    known = {*_WORD.findall(outside_quotations(procedure.text).lower()), *values}
    is_a_form = quotation.islower() and len(words) > 1 and any(it[0] in known for it in words)
    return words if is_a_form else []


def pattern_for(quotation: str, procedure: Procedure) -> str:
    """Return a regular expression for the lines that fill in the quotation."""
    parts = parts_of(quotation.strip().removesuffix("."), procedure)
    return "".join(re.escape(part) if isinstance(part, str) else ".*" for part in parts)
