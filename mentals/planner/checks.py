"""This module finds what is wrong with a script from its text alone."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from mentals.config.secrets import HIDDEN
from mentals.flows.word_searches import searches_for_meaning
from mentals.lang.demands import WRITING
from mentals.lang.flow import calls_of, parse_python
from mentals.lang.sentences import FILE, QUOTATION, outside_quotations, quoted_text
from mentals.planner.procedure import Procedure
from mentals.planner.statements import Statements, without_comments
from mentals.planner.templates import gives

_NUMBER = re.compile(r"(?<![\w.,-])(\d+(?:\.\d+)?)(?![\w-]|[.,]\d)( ?%| percent)?")
_EITHER_OR = re.compile(r'judge\(f?"Is [\w ]+ an? [\w ]+ or an? [\w ]+\?"')
_ASKING = ("judge", "choose", "generate", "confirm", "user_input")


class Fault(NamedTuple):
    """Why a script must not run, and the line from which it should be written again."""

    text: str
    line: int = 0
    lacks_judgement: bool = False


def faults_in(script: str, procedure: Procedure) -> Iterator[Fault]:
    """Raises SyntaxError."""
    tree = parse_python(script)
    code = without_comments(script)
    if HIDDEN in code:
        yield Fault("it would need a secret")
    for text in searches_for_meaning(tree, f"{procedure.text} {_data_as_quotations(procedure)}"):
        line = _line_with(script, text)
        yield Fault(
            f"it searches for `{text}` to tell what a text means", line, lacks_judgement=True
        )
    yield from _guessed_lines(tree, procedure)
    yield from _missing_texts(script, code, procedure)
    yield from _missing_signs(script, tree, procedure)
    yield from _missing_numbers(script, tree, procedure)
    yield from _unused_data(tree, procedure)
    yield from _idle_counters(tree)
    if question := _EITHER_OR.search(script):
        line = script[: question.start()].count("\n") + 1
        yield Fault("it takes a yes for the answer to an either-or question", line)


def _guessed_lines(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """A list of words that the prose does not quote is a guess at which lines are of some kind."""
    is_plain = all(each.layout.kind == "lines" for each in procedure.sources)
    has_replies = procedure.helpers or procedure.can("ask") or procedure.can("run")
    if not is_plain or has_replies or any(calls_of(tree, "choose")):
        return
    quoted = " ".join(each[0] for each in QUOTATION.finditer(procedure.text))
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ast.Name(), [ast.In()], [ast.List([ast.Constant(str(word)), *_])]):
                if word.isalpha() and word not in quoted:
                    text = f"it lists `{word}` to tell what a text means"
                    yield Fault(text, node.lineno, lacks_judgement=True)


def _data_as_quotations(procedure: Procedure) -> str:
    return " ".join(f'"{field}"' for field in procedure.fields)


def _line_with(script: str, text: str) -> int:
    lines = enumerate(script.split("\n"), 1)
    return next((n for n, line in lines if f'"{text}"' in line and "# " not in line), 0)


def _line_of_comment(script: str, sentence: str) -> int:
    return script[: script.find(f"# {sentence}")].count("\n") + 1


def _missing_texts(script: str, code: str, procedure: Procedure) -> Iterator[Fault]:
    for index, sentence in enumerate(procedure.sentences):
        if next(Statements(procedure, index, script).requirements(), None):
            yield Fault(f"it leaves out: {sentence.text}", _line_of_comment(script, sentence.text))
        for demand in sentence.demands_to(*WRITING, "send", "answer", "tell"):
            texts = set(demand.texts) - set(procedure.headers.values())
            if procedure.can(demand.action) and not gives(code, texts):
                wanted = " or ".join(f"`{text}`" for text in demand.texts)
                yield Fault(f"it never gives {wanted}", _line_of_comment(script, sentence.text))


def _missing_signs(script: str, tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Where a format is shown by an example, its punctuation must be in the code."""
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    texts = " ".join(each for each in constants if isinstance(each, str))
    for sentence in procedure.sentences:
        giving = sentence.demands_to(*WRITING, "send", "answer", "tell")
        for example in QUOTATION.finditer(sentence.text) if giving else ():
            text = quoted_text(example)
            is_a_form = not (giving[-1].texts or FILE.search(text) or text in procedure.commands)
            if is_a_form and any(signs not in texts for signs in re.findall(r"[^\w\s.]+", text)):
                line = _line_of_comment(script, sentence.text)
                yield Fault(f"it does not keep to the form of `{text}`", line)


def _missing_numbers(script: str, tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """A threshold, a price or a count of tries must be in the code, or else one more or less."""
    constants = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    numbers = {each for each in constants if isinstance(each, int | float)}
    texts = " ".join(each for each in constants if isinstance(each, str))
    for sentence in procedure.sentences:
        for digits, percent in _NUMBER.findall(FILE.sub("", outside_quotations(sentence.text))):
            number = float(digits)
            shares = [number / 100, 1 + number / 100, 1 - number / 100] if percent else []
            spellings = [number - 1, number, number + 1, *shares]
            is_there = any(abs(it - each) < 1e-9 for it in spellings for each in numbers)
            if number > 2 and not is_there and digits not in texts:
                yield Fault(f"it leaves out {digits}", _line_of_comment(script, sentence.text))


def _unused_data(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    for source in procedure.sources:
        is_read_again = texts.count(source.path) > source.is_preloaded
        if source.variable and source.variable not in read and not is_read_again:
            yield Fault(f"it never uses {source.path or source.variable}")
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(function))):
                if name not in read and function in _ASKING:
                    yield Fault(f"it never uses `{name}`", node.lineno)


def _idle_counters(tree: ast.Module) -> Iterator[Fault]:
    """A counter or a list that is read and never added to gives a wrong result quietly."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    owners = (
        node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Subscript)
    )
    changed = {getattr(each, "id", "") for each in owners}

    def is_set_once_and_read(name: str) -> bool:
        mentions = [type(each.ctx) for each in names if each.id == name]
        return mentions.count(ast.Store) == 1 and ast.Load in mentions

    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(0) | ast.List([]) | ast.Dict([])):
                if is_set_once_and_read(name) and name not in changed:
                    yield Fault(f"it never adds to `{name}`")
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("len"), [ast.Name(items)])):
                later = [it for it in _lines_that_append(tree, items) if it > statement.lineno]
                if later and is_set_once_and_read(name):
                    yield Fault(f"it adds to `{items}`, and never to `{name}`", later[0])


def _lines_that_append(tree: ast.Module, name: str) -> Iterator[int]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), "append") if owner == name:
                yield node.lineno
