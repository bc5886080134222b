"""This module compares a flow with its prose, and finds what no test case needs to show."""

import ast
import re
from collections.abc import Collection, Iterator

from mentals.base.signatures import FAIL
from mentals.base.text import one_line
from mentals.flows.commands import BASH, PYTHON
from mentals.flows.word_searches import WORD, searches_for_meaning, texts_in
from mentals.lang.flow import ASK, python_name
from mentals.lang.instruction import INPUT, Flow, Instruction, Slot

_TAKE_OWN_WORDS = {BASH, PYTHON, FAIL, "user_input", "web_search", "find_in_collection"}


def departures(
    flow: Flow, tree: ast.Module, it: Instruction, words: str, callees: Collection[str]
) -> Iterator[str]:
    """Yield each way in which the flow departs from the prose, worded for the model.

    `words` is all that the model was told of the instruction and its `callees`.
    """
    if "print" in flow.names:
        yield "there is no print(); give the answer with `return`"
    statements = [each for each in tree.body if not isinstance(each, ast.Import | ast.ImportFrom)]
    if all(isinstance(each, ast.FunctionDef) for each in statements):
        yield "nothing is run; write the steps themselves, and not only a function"
    yield from _omissions(flow, it, callees)
    for text in searches_for_meaning(tree, words):
        yield (
            f"searching for `{one_line(text, 40)}` cannot tell what a text means; "
            f'put that condition to {ASK}(question, text, "bool")'
        )
    known = set(WORD.findall(words.casefold()))
    for text in _fixed_arguments(tree, set(callees) - _TAKE_OWN_WORDS):
        own = WORD.findall(text.casefold())
        if " " in text and sum(word not in known for word in own) > max(1, len(own) / 2):
            yield f"the procedure does not give `{one_line(text, 40)}`; have {ASK}() write it"


def _omissions(flow: Flow, it: Instruction, callees: Collection[str]) -> Iterator[str]:
    """Yield each value and each callee that the prose names, and the flow leaves out."""
    assert it.prose is not None
    read = {slot.name for slot, _ in flow.variables}
    slots = dict.fromkeys(part.name for part in it.prose.text if isinstance(part, Slot))
    for name in (each for each in slots if each != INPUT and each not in read):
        yield f'{{{{{name}}}}} differs from run to run; read variables["{name}"]'
    if (INPUT in slots or it.input) and INPUT not in flow.names:
        yield "the input differs from run to run; read `input`"
    text = "".join(part for part in it.prose.text if isinstance(part, str))
    for name in dict.fromkeys(map(python_name, re.findall(r"\w[\w-]*", text))):
        is_plain_word = name in (FAIL, "memory")
        is_forbidden = re.search(rf"(?i)(not|n't|never) (call|use) `?{name}", text)
        if name in callees and name not in flow.names and not (is_plain_word or is_forbidden):
            yield f"the procedure names {name}, and the script never calls it"


def _fixed_arguments(tree: ast.Module, callees: Collection[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in callees:
            for argument in [*node.args, *(each.value for each in node.keywords)]:
                yield from texts_in(argument, tree)
