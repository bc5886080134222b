"""This module shows the model each wording as a template: "NAME owes N" as "{name} owes {n}".

A small model tends to take a word in capitals for a label, and then copies it as it stands.
"""

import re
from collections.abc import Callable

from mentals.lang.sentences import FILE, PLACEHOLDER, QUOTATION, outside_quotations, quoted_text
from mentals.planner.edits import editing_sentences
from mentals.planner.procedure import Procedure
from mentals.planner.wordings import Slot, parts_of

_USUAL_VALUES = re.compile(
    r"(TOTAL|SUM|COUNT|AVERAGE|MEAN|DATE|TIME|TITLE|TEXT|FILE|FILENAME|PRICE|COST|SCORE|CODE|WORD"
    r"|PLACE|RANK|REASON|PERCENT|QTY|QUANTITY|BALANCE|[KMNTX])"
)
LABEL = re.compile(
    r"(TOTAL|SUM|COUNT|WARNING|ERROR|ALERT|NOTE|NOTICE|REMINDER)\b|[A-Z]+( [A-Z]+)+(?=:)"
)
_BEFORE_A_NOUN = r"(\b(an?|the|its|their|each|every|per|whose|which|of|many|much)|['’]s)"


def prose_with_templates(procedure: Procedure) -> str:
    """A text that is searched for or compared with, and a header, stay as they are."""
    edits = editing_sentences(procedure)
    giving = (each for it in procedure.sentences if it not in edits for each in it.demands)
    wordings = {text for each in giving for text in each.texts} - {*procedure.headers.values()}
    plain = outside_quotations(procedure.text)

    def is_a_value(word: str, quotation: str) -> bool:
        if quotation not in wordings:
            return False
        if Slot(word, may_stay=False) in parts_of(quotation, procedure):
            return True
        label = LABEL.match(quotation)
        if quotation == word or (label and word in label[0].split()):
            return False
        as_a_noun = rf"(?i){_BEFORE_A_NOUN} {word}(?=s?\b(?! (ones?|items?)\b))"
        return bool(_USUAL_VALUES.fullmatch(word) or re.search(as_a_noun, plain))

    return _with_templates(procedure.text, is_a_value)


def example_with_templates(task: str, script: str) -> str:
    return _with_templates(task, lambda word, _: not re.search(rf"\b{word}\b", script))


def _with_templates(prose: str, is_a_value: Callable[[str, str], bool]) -> str:
    def template(quotation: re.Match[str]) -> str:
        text = quoted_text(quotation)

        def field(placeholder: re.Match[str]) -> str:
            word = placeholder[0]
            is_a_word = word.replace("_", "").isalpha() and len(set(word)) > (len(word) > 1)
            return f"{{{word.lower()}}}" if is_a_word and is_a_value(word, text) else word

        is_a_wording = quotation[0][0] != "`" and not FILE.fullmatch(text)
        return PLACEHOLDER.sub(field, quotation[0]) if is_a_wording else quotation[0]

    return QUOTATION.sub(template, prose)
