"""This module finds a test that looks for a text at the start of a line, where it never is.

Such a script finds nothing, and two of them would agree on that.
"""

import ast
import re
from collections.abc import Iterator
from typing import Any

from mentals.planner.faults import Fault
from mentals.planner.procedure import Procedure
from mentals.planner.script_facts import ScriptFacts

_AT_THE_START = re.compile(r"(?i)\b(start|begin|prefix|first (word|letter|character))")
_ANYWHERE = "A word may stand anywhere in a line, so test for it with `in`."


def misplaced_tests(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    lines_of, facts = _lines_by_variable(tree, procedure), ScriptFacts(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, [ast.Eq()], [ast.Constant(str(text))]) if len(text) > 1:
                match facts.value_of(left):
                    case ast.Subscript(ast.Name(name), ast.Constant(int())) if name in lines_of:
                        yield Fault(f"it compares one character with `{text}`", _ANYWHERE)
            case ast.Call(ast.Attribute(ast.Name(name), "startswith"), [ast.Constant(str(text))]):
                having = [line for line in lines_of.get(name, ()) if text in line]
                is_never_first = having and not any(it.lstrip().startswith(text) for it in having)
                is_a_word = len(text) > 2 and not _AT_THE_START.search(procedure.text)
                if is_never_first and is_a_word:
                    yield Fault(f"it looks for `{text}` only at the start of a line", _ANYWHERE)


def _lines_by_variable(tree: ast.Module, procedure: Procedure) -> dict[str, list[Any]]:
    """Return the lines that each loop's variable goes through, unless it is also set otherwise."""
    files = (each for each in procedure.sources if each.suffix is None)
    sources = {each.variable: each.value for each in files if each.layout.kind == "lines"}
    found: dict[str, list[Any]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.For(ast.Name(name), ast.Name(items)) | ast.comprehension(
                ast.Name(name), ast.Name(items)
            ) if items in sources:
                found[name] = [*found.get(name, []), *sources[items]]
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    assigned = {ast.unparse(each.targets[0]) for each in assignments}
    return {name: lines for name, lines in found.items() if name not in assigned}
