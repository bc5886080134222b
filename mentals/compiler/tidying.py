"""This module mends the slips in a draft that have only one meaning, which saves a request."""

import ast
import re
from collections.abc import Collection

from mentals.compiler.file_access import with_file_tools
from mentals.lang.flow import calls_of, parse_python
from mentals.lang.instruction import INPUT

_MODULES = ("csv", "json", "math", "re")
# Python would give such a loop the characters of the text.
_LOOP_OVER_A_FILE = re.compile(r"\bfor line in read_file\([^()\n]+\)(?=[:)\]]| if )")


def tidied(code: str, functions: Collection[str]) -> str:
    """Return the code with its slips mended, or as it is if it cannot be parsed.

    `functions` are the names of those that the flow is given.
    """
    code = _LOOP_OVER_A_FILE.sub(r"\g<0>.splitlines()", code)
    try:
        code = with_file_tools(_without_definitions_of(functions, code), functions)
        if "user_input" not in functions:  # or `input()` may be a question
            code = _with_input_as_a_value(code)
        return _with_imports(_without_idle_lookups(_with_last_print_returned(code)))
    except SyntaxError:
        return code


def _names(tree: ast.Module) -> list[ast.Name]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name)]


def _without_definitions_of(functions: Collection[str], code: str) -> str:
    """A model may take the declaration of a function for a request to write it."""
    lines = code.split("\n")
    for statement in reversed(parse_python(code).body):
        if isinstance(statement, ast.FunctionDef) and statement.name in functions:
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "\n".join(lines).strip("\n")


def _with_input_as_a_value(code: str) -> str:
    """A model may call `input` as Python has it."""
    lines = code.encode().split(b"\n")  # a node's columns count bytes
    calls = [each for each in calls_of(parse_python(code), INPUT) if not each.args]
    for call in sorted(calls, key=lambda each: -each.col_offset):
        line, start = lines[call.lineno - 1], call.col_offset
        lines[call.lineno - 1] = line[:start] + line[start:].replace(b"()", b"", 1)
    return b"\n".join(lines).decode()


def _with_last_print_returned(code: str) -> str:
    """A script whose last line is its only `print` means that as its answer."""
    before, _, last = code.rpartition("\n")
    if last.startswith("print(") and "print(" not in before:
        match parse_python(last).body:
            case [ast.Expr(ast.Call(_, [answer], []))]:
                return f"{before}\nreturn {ast.get_source_segment(last, answer)}".lstrip("\n")
    return code


def _without_idle_lookups(code: str) -> str:
    """Drop each line that takes a field which nothing reads, since it can only crash."""
    tree, lines = parse_python(code), code.split("\n")
    read = {name.id for name in _names(tree) if isinstance(name.ctx, ast.Load)}
    for statement in reversed(tree.body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Subscript(ast.Name(), ast.Constant())):
                line = lines[statement.lineno - 1]
                if name not in read and line == ast.get_source_segment(code, statement):
                    del lines[statement.lineno - 1]
    return "\n".join(lines)


def _with_imports(code: str) -> str:
    tree = parse_python(code)
    bound = {name.id for name in _names(tree) if isinstance(name.ctx, ast.Store)}
    bound |= {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    used = {name.id for name in _names(tree)} - bound
    imports = "".join(f"import {each}\n" for each in _MODULES if each in used)
    return f"{imports}\n{code}" if imports else code
