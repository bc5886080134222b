"""This module finds what the prose demands and a script leaves out."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from mentals.flows.commands import BASH
from mentals.lang.demands import WRITING, Demand, Sentence
from mentals.lang.flow import python_name
from mentals.lang.sentences import (
    AN_EXAMPLE,
    FILE,
    PLACEHOLDER,
    QUOTATION,
    outside_quotations,
    quoted_text,
)
from mentals.planner.edits import editing_sentences
from mentals.planner.faults import Fault
from mentals.planner.procedure import APPEND, EDIT, QUESTION, SEND, WRITE, Procedure
from mentals.planner.script_facts import constant_texts
from mentals.planner.wordings import Slot, parts_of

_RETURN = "return"
# An action is taken by one of these.
_FUNCTIONS_FOR = {
    **dict.fromkeys(WRITING, (WRITE, APPEND, EDIT)),
    "send": (SEND,),
    "answer": (_RETURN,),
    "tell": (SEND, _RETURN),
    "ask": (QUESTION, "confirm"),
    "run": ("run", BASH),
    "fail": ("fail",),
}
_NUMBER = re.compile(
    r"(?<![\w.,-])(\d+(?:\.\d+)?)(?![\w-]|[.,]\d)(?: ?(%|percent|cents|pence|hours|minutes))?"
)
# The numbers in an aside, a format, a reference or a time of day need not be in the code.
_NO_AMOUNT = re.compile(
    r"\((?![^()]*\b(above|below|over|under|than|least|most|more|less)\b)[^()]*\)"
    r"|\b((in|of) (the|this) form(at)?\b|as [A-Z]).*"
    r"|\b(?i:step|question|section|rule|clause) \d+|\bat \d+\.[0-5]\d\b(?! (per|an?|each)\b)"
    r"|\b\d+:[0-5]\d"
)
_A_RATE = r"\b(costs?|earns?|pays?|charges?|fine is|worth|by|times) (?!1\b)"
_SORTING, _REVERSING = {"sort", "sorted", "most_common"}, {"reverse", "reversed", "insert"}
_IN_TIME = re.compile(r"(?i)\b(earliest|latest|oldest|newest|most recent)\b")
_JUDGEMENT = re.compile(r"(?i)\b(decide|judge|classify|categori[sz]e)\b")
_EXACT_TEST = re.compile(r"(?i)\b(than|above|below|at (least|most)|exceeds?|exists?)\b")


def strings_in(tree: ast.Module) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [each for each in constants if isinstance(each, str)]


def omissions_in(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Yield a fault for each omission, with its sentence as the reminder."""
    code = _Code(tree, procedure)
    for sentence in procedure.sentences:
        if not (code.sorts_and_judges_as(sentence) and code.tests_a_value_of(sentence)):
            yield Fault(f"it leaves out: {sentence.text}", sentence.text)
        if not all(map(code.takes, sentence.demands)):
            fits_at_end = sentence in procedure.sentences[-2:] or code.has_the_lines_of(sentence)
            line = _place_of_last_steps(tree) if fits_at_end else 0
            yield Fault(f"it leaves out: {sentence.text}", sentence.text, line)
        is_a_sample = re.search(rf"(?i)like this:\s+{re.escape(sentence.text)}", procedure.text)
        numbers = () if is_a_sample else code.missing_numbers(sentence)
        for problem in (*code.wrong_wordings(sentence), *numbers):
            yield Fault(problem, sentence.text)
    edits = editing_sentences(procedure)
    if edits and not code.functions & {EDIT, WRITE}:
        yield Fault(f"it leaves out: {edits[0].text}", edits[0].text)
    if procedure.output and _RETURN not in code.functions:
        yield Fault("it gives no answer")


def _place_of_last_steps(tree: ast.Module) -> int:
    """Return the line at which a script that has merely ended too soon should go on."""
    last = tree.body[-1] if tree.body else ast.Return(lineno=0)
    return last.lineno if isinstance(last, ast.Return) else (last.end_lineno or 0) + 1


def _numbers_in(code: ast.AST) -> set[float]:
    constants = (node.value for node in ast.walk(code) if isinstance(node, ast.Constant))
    return {each for each in constants if isinstance(each, int | float)}


def _is_a_bound(node: ast.AST) -> bool:
    """Tell whether a number in this code may be one more or less than the prose says."""
    match node:
        case ast.Compare() | ast.Subscript() | ast.Call(ast.Name("range")):
            return True
        case ast.Assign(_, ast.Constant()):
            return True
    return False


def _is_a_replacement(call: ast.Call) -> bool:
    return getattr(call.func, "attr", "") == "replace" and bool(call.args)


def _conversions(number: float, unit: str) -> list[float]:
    if unit in ("hours", "minutes"):
        return [number * 60, number / 60]
    share = number / 100
    return [share, 1 + share, 1 - share, 100 + number, 100 - number] if unit else []


class _Code:
    """Holds what a script mentions, and compares that with a sentence."""

    def __init__(self, tree: ast.Module, procedure: Procedure) -> None:
        self._procedure = procedure
        nodes = list(ast.walk(tree))
        called = (node.func for node in nodes if isinstance(node, ast.Call))
        self.functions = {getattr(each, "id", getattr(each, "attr", "")) for each in called}
        if any(isinstance(node, ast.Return) and node.value for node in nodes):
            self.functions.add(_RETURN)
        self._strings = strings_in(tree)
        self._texts = "\0".join(self._strings)
        replacing = (it for it in nodes if isinstance(it, ast.Call) and _is_a_replacement(it))
        self._replaced = {text for call in replacing for text in constant_texts(call.args[0])}
        self._numbers = _numbers_in(tree)
        self._bounds = {
            number for node in nodes if _is_a_bound(node) for number in _numbers_in(node)
        }

    def sorts_and_judges_as(self, sentence: Sentence) -> bool:
        # Where the order is one of time, the data may have it already, or its reverse.
        is_reversed = self.functions & _REVERSING and _IN_TIME.search(sentence.text)
        if self._procedure.sorts(sentence) and not (self.functions & _SORTING or is_reversed):
            return False
        return bool(self.functions & {"judge", "choose"}) or not self._calls_for_judgement(sentence)

    def tests_a_value_of(self, sentence: Sentence) -> bool:
        values = self._procedure.values_to_test(sentence)
        return not values or any(each.lower() in self._texts.lower() for each in values)

    def _calls_for_judgement(self, sentence: Sentence) -> bool:
        plain, procedure = outside_quotations(sentence.text), self._procedure
        is_exact = _EXACT_TEST.search(plain) or not procedure.has_text_to_judge
        is_delegated = procedure.helpers or sentence.demands_to("ask", "run")
        return bool(_JUDGEMENT.search(plain)) and not is_exact and not is_delegated

    def takes(self, demand: Demand) -> bool:
        if demand.action == "call":
            return python_name(demand.target) in self.functions
        if not self._procedure.can(demand.action):
            return True
        if not self.functions.intersection(_FUNCTIONS_FOR[demand.action]):
            return demand.action in WRITING and not demand.target  # as in "add a fee"
        if demand.action == "run":
            return all(map(self._mentions, demand.texts))
        return self._mentions(PurePosixPath(demand.target).stem)  # a script may add the suffix

    def has_the_lines_of(self, sentence: Sentence) -> bool:
        """Tell whether the script has made a file's lines, which it then only has to write."""
        texts = [text for each in sentence.demands_to(*WRITING) for text in each.texts]
        return bool(texts) and all(map(self._fills_in, texts)) and "append" in self.functions

    def _mentions(self, quotation: str) -> bool:
        return all(part.strip() in self._texts for part in PLACEHOLDER.split(quotation))

    def wrong_wordings(self, sentence: Sentence) -> Iterator[str]:
        procedure = self._procedure
        giving = sentence.demands_to(*WRITING, "send", "answer", "tell")
        giving = [each for each in giving if procedure.can(each.action)]
        wordings = {text for each in giving for text in each.texts}
        for text in (quoted_text(each) for each in QUOTATION.finditer(sentence.text)):
            is_shown_elsewhere = text in (*procedure.headers.values(), *procedure.commands)
            is_about_the_data = text in self._replaced or f"(`{text}`" in sentence.text
            is_a_path = FILE.fullmatch(text) or text.endswith("/")
            if not giving or is_shown_elsewhere or is_about_the_data or is_a_path:
                continue
            if text in wordings and not self._fills_in(text):
                yield f"it never gives `{text}`"
            # A format that is shown by an example must have its punctuation in the code.
            signs = re.findall(r"[^\w\s.<>{}]+", text)
            if not wordings and any(each not in self._texts for each in signs):
                yield f"it does not keep to the form of `{text}`"

    def _fills_in(self, quotation: str) -> bool:
        """A word of the wording may come from a variable, as in `f"{name}: {verdict}"`."""
        parts = parts_of(quotation, self._procedure)
        fixed = (part.strip() for part in parts if isinstance(part, str))
        slots = {part.word for part in parts if isinstance(part, Slot) and not part.may_stay}
        is_unfilled = any(
            re.search(rf"(?<![\w/]){re.escape(word)}(?![\w/])", self._texts)
            for word in slots.difference(self._procedure.fields)
        )

        def has(text: str) -> bool:
            word = text.strip(" :=,()")
            signs = text.replace(word, " ").split()
            is_in_pieces = word in self._strings and all(each in self._texts for each in signs)
            return text in self._texts or is_in_pieces

        return all(map(has, fixed)) and not is_unfilled

    def missing_numbers(self, sentence: Sentence) -> Iterator[str]:
        """A threshold, a price or a count of tries must be in the code."""
        plain = FILE.sub("", outside_quotations(sentence.text))
        if not any(word.islower() for word in plain.split()):  # a sample line, and no sentence
            return
        plain = _NO_AMOUNT.sub("", AN_EXAMPLE.split(plain)[0])
        for digits, unit in _NUMBER.findall(plain):
            number = float(digits)
            spellings = [number, *_conversions(number, unit)]
            is_there = any(abs(it - each) < 1e-9 for it in spellings for each in self._numbers)
            is_there = is_there or bool(self._bounds & {number - 1, number + 1})
            is_an_amount = number > 2 or re.search(rf"(?i){_A_RATE}{digits}\b", plain)
            if is_an_amount and not is_there and digits not in self._texts:
                yield f"it leaves out {digits}"
