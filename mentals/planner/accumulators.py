"""This module starts the counters and lists that a script adds to and never sets up.

The model codes one sentence at a time, so it may first learn of a total when the loop has begun.
"""

import ast
from collections.abc import Iterator

from mentals.lang.flow import parse_python
from mentals.lang.instruction import INPUT


def with_accumulators_started(script: str) -> str:
    """Return the script with a line such as `total = 0` for each of them. Raises SyntaxError."""
    tree, lines = parse_python(script), script.split("\n")
    starts = []
    for name, (first, empty) in _unstarted(tree).items():
        statement = _outermost_user(tree.body, name, first)
        starts.append((statement.lineno - 1, f"{' ' * statement.col_offset}{name} = {empty}"))
    for index, line in sorted(starts, reverse=True):
        lines.insert(index, line)
    return "\n".join(lines)


def _unstarted(tree: ast.Module) -> dict[str, tuple[ast.Name, str]]:
    """Return each name whose first mention adds to it, with the empty value that it needs."""
    first: dict[str, ast.Name] = {}
    for name in sorted(_names(tree), key=lambda each: (each.lineno, each.col_offset)):
        first.setdefault(name.id, name)
    added = dict(_additions(tree))
    return {id: (it, added[it]) for id, it in first.items() if it in added and id != INPUT}


def _additions(tree: ast.Module) -> Iterator[tuple[ast.Name, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.AugAssign(ast.Name() as name, ast.Add(), ast.List()):
                yield name, "[]"
            case ast.AugAssign(
                ast.Name() as name, ast.Add(), ast.JoinedStr() | ast.Constant(str())
            ):
                yield name, '""'
            case ast.AugAssign(ast.Name() as name, ast.Add()):
                yield name, "0"
            case ast.Call(ast.Attribute(ast.Name() as name, "append" | "extend")):
                yield name, "[]"
            case ast.Call(ast.Attribute(ast.Name() as name, "add")):
                yield name, "set()"
            case ast.Assign([ast.Subscript(ast.Name() as name)]):
                yield name, "{}"


def _names(node: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Name))


def _outermost_user(block: list[ast.stmt], name: str, first: ast.Name) -> ast.stmt:
    """Return the statement before which the name starts.

    A total that an inner loop builds and only the outer loop reads starts anew in each round.
    """
    users = [each for each in block if any(it.id == name for it in _names(each))]
    if len(users) == 1 and isinstance(users[0], ast.For):
        loops = (each for each in users[0].body if isinstance(each, ast.For | ast.While))
        if any(first in _names(loop) for loop in loops):
            return _outermost_user(users[0].body, name, first)
    return users[0]
