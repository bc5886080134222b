"""This module marks a flow's statements, so that a trial can tell which of them it has run."""

import ast

from mentals.lang.flow import parse_python

# A print needs no pause, so it also works where Monty cannot call the host.
REACH = """
_reached, _print = set(), print

def _reach(line):
    if line not in _reached:
        _reached.add(line)
        _print(line)
"""


def statement_lines(code: str) -> set[int]:
    return {each.lineno for each in _simple_statements(code)}


def with_marks(code: str) -> str:
    """Make each statement print its line the first time that it runs. No line moves."""
    lines = [bytearray(line.encode()) for line in code.split("\n")]
    places = ((each.lineno, each.col_offset) for each in _simple_statements(code))
    for line, column in sorted(places, reverse=True):
        lines[line - 1][column:column] = f"_reach({line}); ".encode()
    return "\n".join(line.decode() for line in lines)


def _simple_statements(code: str) -> list[ast.stmt]:
    statements = (node for node in ast.walk(parse_python(code)) if isinstance(node, ast.stmt))
    return [each for each in statements if not {"body", "cases"} & set(each._fields)]
