"""This module finds what is wrong with the code of a script, without running it."""

import ast
import builtins
import re
from collections.abc import Iterator

from mentals.config.secrets import HIDDEN
from mentals.flows.word_searches import searches_for_meaning
from mentals.lang.flow import bound_names, calls_of, names_in, parse_python
from mentals.lang.sentences import QUOTATION
from mentals.planner.commands import other_commands, with_data_marked
from mentals.planner.faults import Fault
from mentals.planner.line_tests import misplaced_tests
from mentals.planner.misuse import misused_values
from mentals.planner.omissions import omissions_in, strings_in
from mentals.planner.procedure import APPEND, WRITE, Procedure
from mentals.planner.rewriting import FUNCTIONS

_EITHER_OR = re.compile(r'judge\(f?"Is [\w ]+ an? [\w ]+ or an? [\w ]+\?"')
_ONLY_JUDGE = "No search for words can tell what a text means, so use judge."
_ONLY_SHOWN = "Search only for words that the sample lines above have."
_FORBIDDEN_NAME = re.compile(r"print|open|eval|exec|getattr|locals|globals|_?plan_\w*")
_MODULES = ("json", "math", "re")


def faults_in(script: str, procedure: Procedure) -> Iterator[Fault]:
    """Raises SyntaxError."""
    tree = parse_python(script)
    if any(HIDDEN in text for text in strings_in(tree)):
        yield Fault("it would need a secret")
    yield from _forbidden_code(tree)
    yield from _unknown_variables(tree, procedure)
    yield from other_commands(tree, procedure)
    yield from _other_files(tree, procedure)
    yield from _guessed_words(script, tree, procedure)
    yield from misplaced_tests(tree, procedure)
    yield from omissions_in(tree, procedure)
    yield from misused_values(tree, procedure)
    if _EITHER_OR.search(script):
        yield Fault("it takes a yes for the answer to an either-or question")


def _forbidden_code(tree: ast.Module) -> Iterator[Fault]:
    for statement in tree.body[:-1]:
        if isinstance(statement, ast.Return):
            yield Fault("it answers before its last steps")
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) if _FORBIDDEN_NAME.fullmatch(name):
                yield Fault(f"it uses `{name}`")
            case ast.Call(ast.Name("judge" | "choose"), [ast.Compare() | ast.Call(), *_]):
                yield Fault("it asks for a judgement without a question")
            case ast.Import() | ast.ImportFrom():
                yield Fault("it imports a module")
            case ast.ExceptHandler(kind) if getattr(kind, "id", "") != "ValueError":
                yield Fault("it would hide an error")
            case ast.While(ast.Constant(True)):
                exits = (isinstance(it, ast.Break | ast.Return) for it in ast.walk(node))
                if not any(exits):
                    yield Fault("it has a loop that never ends")


def _unknown_variables(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a variable that is never set, also in a branch that no dry run takes."""
    called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    known = {*dir(builtins), *_MODULES, *procedure.helpers, *called, *FUNCTIONS}
    for name in sorted(names_in(tree) - bound_names(tree) - known):
        yield Fault(f"it uses `{name}`, which it never sets")


def _other_files(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a write to an input, since the dry runs may never reach its line."""
    inputs = {each.path for each in procedure.sources}
    for call in (*calls_of(tree, WRITE), *calls_of(tree, APPEND)):
        path = with_data_marked(call.args[0]) if call.args else ""
        if path in inputs and not procedure.may_write(path, is_input=True, has_text=True):
            yield Fault(f"it writes to {path}, which the prose does not say to do")


def _guessed_words(script: str, tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """A search for words that the prose does not quote is a guess at what a text means."""
    named = set(re.findall(r"\w+", procedure.text))
    cells = [cell for source in procedure.sources for cell in source.cells & named]
    fixed = [word for source in procedure.sources for word in source.fixed_words]
    exact = " ".join(f'"{word}"' for word in (*procedure.fields, *cells, *fixed))
    guessed = [*searches_for_meaning(tree, f"{procedure.text} {exact}")]
    for text in [*guessed, *_listed_words(tree, procedure)]:
        lines = enumerate(script.split("\n"), 1)
        line = next((n for n, code in lines if f'"{text}"' in code and "# " not in code), 0)
        reminder = _ONLY_SHOWN if fixed else _ONLY_JUDGE
        yield Fault(f"it searches for `{text}` to tell what a text means", reminder, line)


def _listed_words(tree: ast.Module, procedure: Procedure) -> Iterator[str]:
    """Yield the first word of each made-up list that plain lines are looked up in."""
    is_plain = all(each.layout.kind == "lines" for each in procedure.sources)
    has_replies = procedure.helpers or procedure.can("ask") or procedure.can("run")
    if not is_plain or has_replies or any(calls_of(tree, "choose")):
        return
    quoted = " ".join(each[0] for each in QUOTATION.finditer(procedure.text))
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ast.Name(), [ast.In()], [ast.List([ast.Constant(str(word)), *_])]):
                if word.isalpha() and word not in quoted:
                    yield word
