"""This module rewrites a draft's `with open(...)` blocks as calls of the file tools.

A small model keeps writing them however often it is told not to. A block whose meaning could
change is left alone, and so goes back to the model as a fault.
"""

import ast
import re
from collections.abc import Collection
from textwrap import dedent, indent

from mentals.lang.flow import bound_names, names_in, parse_python

_TOOLS = {"r": "read_file", "w": "write_file", "a": "append_file"}


def with_file_tools(code: str, functions: Collection[str]) -> str:
    """`functions` are those that the flow may call. Raises SyntaxError."""
    tree = parse_python(code)
    blocks = [node for node in ast.walk(tree) if isinstance(node, ast.With)]
    outside = set(ast.walk(tree)).difference(node for each in blocks for node in ast.walk(each))
    read_outside = {
        it.id for it in outside if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load)
    }
    if any(getattr(each.items[0].optional_vars, "id", "") in read_outside for each in blocks):
        return code
    return _rewritten(code, functions)


def _rewritten(code: str, functions: Collection[str]) -> str:
    """Rewrite the last block that can be, and then the others, whose lines may have moved."""
    blocks = (node for node in ast.walk(parse_python(code)) if isinstance(node, ast.With))
    for block in sorted(blocks, key=lambda each: -each.lineno):
        lines = code.split("\n")
        header, *body = lines[block.lineno - 1 : block.end_lineno]
        if header.rstrip().endswith(":") and (new := _in_place_of(block, code, body, functions)):
            lines[block.lineno - 1 : block.end_lineno] = [indent(new, " " * block.col_offset)]
            return _rewritten("\n".join(lines), functions)
    return code


def _in_place_of(block: ast.With, code: str, lines: list[str], functions: Collection[str]) -> str:
    match block.items:
        case [ast.withitem(ast.Call(ast.Name("open"), [file, *rest], keywords), ast.Name(name))]:
            modes = [*rest, *(each.value for each in keywords if each.arg == "mode")]
            tool = _TOOLS.get(getattr(modes[0], "value", "") if modes else "r")
        case _:
            return ""
    body, path = dedent("\n".join(lines)), ast.get_source_segment(code, file)
    if tool not in functions or '"""' in body or "'''" in body:  # their indentation is text
        return ""
    uses = sum(isinstance(it, ast.Name) and it.id == name for it in ast.walk(block)) - 1
    if tool == _TOOLS["r"]:
        return _reading(body, name, f"{tool}({path})", uses)
    changes_its_path = bound_names(block) & names_in(file)
    adds_part_of_a_line = tool == _TOOLS["a"] and "\\n" not in body  # the tool starts a new one
    if _may_leave(block) or changes_its_path or adds_part_of_a_line:
        return ""
    return _writing(body, name, f"{tool}({path}, ", uses)


def _may_leave(block: ast.With) -> bool:
    """Tell whether the block can be left before its end, where its file would be written."""
    loops = [node for node in ast.walk(block) if isinstance(node, ast.For | ast.While)]
    in_loops = {node for loop in loops for node in ast.walk(loop)}
    return any(
        isinstance(node, ast.Return | ast.Raise)
        or (isinstance(node, ast.Break | ast.Continue) and node not in in_loops)
        for node in ast.walk(block)
    )


def _reading(body: str, name: str, text: str, uses: int) -> str:
    if uses == 1:
        for old, new in (
            (f"{name}.read()", text),
            (f"{name}.readlines()", f"{text}.splitlines(True)"),
            (f"json.load({name})", f"json.loads({text})"),
        ):
            if body.count(old) == 1 and old in body.partition("\n")[0]:
                return body.replace(old, new)
    return (
        "" if re.search(rf"\b{name}\.", body) else f"{name} = iter({text}.splitlines(True))\n{body}"
    )


def _writing(body: str, name: str, call: str, uses: int) -> str:
    if uses == 1 and body.startswith(f"{name}.write(") and "\n" not in body:
        return call + body.removeprefix(f"{name}.write(")
    body, writes = re.subn(rf"\b{name}\.write\(", f"{name}.append(", body)
    body, lists = re.subn(rf"\b{name}\.writelines\(", f"{name}.extend(", body)
    if writes + lists != uses:
        return ""
    return f'{name} = []\n{body}\n{call}"".join({name}))'
