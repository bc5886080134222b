"""A wording is a text that the prose quotes for a message, a line or an answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mentals.lang.demands import WRITING
from mentals.lang.sentences import (
    AN_EXAMPLE,
    PLACEHOLDER,
    QUOTATION,
    outside_quotations,
    quoted_text,
)
from mentals.planner.procedure import Procedure

# These stand for a value, whereas ALERT or TOTAL may be meant as they are.
_VALUE_WORDS = ("name", "amount", "number", "item", "value", "id", *"kmnxy")
_NUMBER_WORDS = ("amount", "count", "sum", "total", *"kmn")
_WORD = re.compile(r"(?<![\w'’])[A-Z]?[a-z_]+(?![\w'’])")
_POSSIBLE_SLOT = re.compile(rf"{PLACEHOLDER.pattern}|{_WORD.pattern}|(?<![\w.])\d+(?:[.:]\d+)?")
_LONE_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w-])")
_RUN_OF_WORDS = re.compile(r"\w(?:[\w.'’@/ -]*\w)?")
_SEARCHING = re.compile(r"(?i)\b(contain|mention|start|begin|skip|ignor|that (ha|look))")
# As in "KEPT addresses kept, LEFT to check", where the prose explains neither word.
_COUNTS = re.compile(r"^[A-Z]{4,}(?: [a-z]+)+, [A-Z]{4,}(?: [a-z]+)+\.?$")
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
    if placeholders == ["TOTAL"] and not re.search("TOTAL:|^TOTAL", quotation):
        certain = placeholders
    certain = [*certain, *(it for it in placeholders if _is_explained(it, quotation, procedure))]
    words = set() if certain else _words_for_values(quotation, procedure, values)
    has_samples = bool(placeholders or words or _REAL_VALUES.search(procedure.text))
    for match in _POSSIBLE_SLOT.finditer(quotation):
        if match[0] in placeholders or match[0] in words or (has_samples and match[0][0].isdigit()):
            yield match, match[0] not in certain


def _is_a_thing(word: str, quotation: str, procedure: Procedure) -> bool:
    """Tell CODE in "SWAP CODE" from a label, by prose that speaks of a code or of its code."""
    as_a_noun = rf"(\b(an?|its|their|each)|['’]s) {re.escape(word.lower())}\b"
    return not quotation.startswith(word) and bool(re.search(as_a_noun, procedure.text))


def _is_explained(word: str, quotation: str, procedure: Procedure) -> bool:
    """Find a value by the word after it, as in "L low" or "GOOD out of N", or by "FEE being"."""
    name = re.escape(word)
    same = rf"{name.lower()}[a-z]+" if len(word) == 1 and word not in "AI" else name.lower()
    is_defined = re.search(rf"\b(where {name} is|{name} (being|stands for))\b", procedure.text)
    is_in_a_formula = len(word) == 1 and re.search(r"\b[A-Z] [x+*/=-] [A-Z]\b", quotation)
    is_told = re.search(rf"\b{name} ({same}\b|out of [A-Z])", quotation)
    is_a_count = (
        len(word) > 3 and _COUNTS.search(quotation) and re.search(rf"(^|, ){name} [a-z]", quotation)
    )
    return bool(is_defined or is_in_a_formula or is_told or is_a_count)


def _words_for_values(quotation: str, procedure: Procedure, values: set[str]) -> set[str]:
    """Ordinary words may name the values too, as in "name: average"."""
    words = set(_WORD.findall(quotation))
    if not re.search(r"\W", quotation.rstrip(".!")):
        return set()
    known = {*_WORD.findall(outside_quotations(procedure.text).lower()), *values}
    if quotation.islower() and (len(words) == 1 or words & known):
        return words
    return {it for it in words if it in known or it.lower() in values or len(it) == 1}


def sample_lines(procedure: Procedure) -> Iterator[tuple[str, str]]:
    """Yield each file whose format the prose shows by a line such as "Ann: 7", with that line."""
    for sentence in procedure.sentences:
        before, *rest = AN_EXAMPLE.split(sentence.text, maxsplit=1)
        shown = [quoted_text(each) for each in QUOTATION.finditer(rest[-1])] if rest else []
        giving = sentence.demands_to(*WRITING, "send", "answer", "tell")
        if len(shown) == len(giving) == 1 and giving[0].target and not giving[0].texts:
            is_of_the_output = giving[0].target in before and not _SEARCHING.search(before)
            if is_of_the_output and len(shown[0].split()) > 1:
                yield giving[0].target, shown[0]


def pattern_like(sample: str) -> re.Pattern[str]:
    """Return a pattern for the lines that have numbers where the sample has them."""
    pieces = _LONE_NUMBER.split(sample.strip().removesuffix("."))
    between = (".+".join(map(re.escape, _RUN_OF_WORDS.split(it))) for it in pieces)
    return re.compile(r"[-+$€£]{0,2}\d[\d.,]*%?".join(between) + r"\.?$")


def pattern_for(quotation: str, procedure: Procedure, wants_numbers: bool = False) -> str:
    """Return a regular expression for the lines that fill in the quotation.

    With `wants_numbers`, a slot such as N takes only a value that has a digit.
    """

    def for_slot(slot: Slot) -> str:
        is_a_number = wants_numbers and slot.word.strip("<>{}[]").lower() in _NUMBER_WORDS
        return rf"(\D*\d.*|{re.escape(slot.word)})" if is_a_number else ".*"

    parts = parts_of(quotation.strip().removesuffix("."), procedure)
    return "".join(re.escape(part) if isinstance(part, str) else for_slot(part) for part in parts)
