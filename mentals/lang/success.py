"""This module reads `## success:`, a condition on root's answer that sets the exit status.

Prompts have such headings too, so a line is a condition only if it speaks of the answer.
"""

import ast
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from mentals.base.text import closest
from mentals.lang.diagnostics import Report
from mentals.lang.flow import parse_python, python_name
from mentals.lang.instruction import Condition
from mentals.lang.outline import Line
from mentals.lang.output import Output

KEY, ANSWER = "success", "answer"
_HEADING = re.compile(r" {0,3}##\s*(?P<key>[A-Za-z]{5,9})\s*:\s*(?P<value>.*?)\s*")
_COMPARISON = re.compile(r"(?P<name>\w+)\s*(==?|!=|<|>|\[|\.\w+\()")
_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS = {"abs", "all", "any", "bool", "float", "int", "len", "max", "min", "round", "set"}
_FUNCTIONS |= {"isinstance", "list", "sorted", "str", "sum"}


def take_condition(
    lines: Sequence[Line], output: Output | None, is_root: bool, is_flow: bool, report: Report
) -> tuple[Condition | None, list[Line]]:
    """Return the condition among a body's lines, and the lines that remain."""
    found, remaining = None, []
    for line in lines:
        condition = _condition_on(line, _known_names(output), is_root, is_flow, report)
        if condition and found:
            message = f"`{KEY}` is already set on line {found.position.line}"
            report.refuse(condition.position, message, "join the two with `and`")
        if condition is None:
            remaining.append(line)
        found = found or condition
    return found, remaining


def names_for(answer: str, output: Output | None) -> dict[str, Any]:
    """Return what each name in a condition stands for. A field that is left out is None."""
    value = json.loads(answer) if output else answer
    fields = {
        python_name(key): value.get(key) for key in _fields(output) if isinstance(value, dict)
    }
    return {**_CONSTANTS, ANSWER: value, **fields}


def _fields(output: Output | None) -> list[str]:
    return list(output.schema.get("properties", ())) if output else []


def _known_names(output: Output | None) -> set[str]:
    return {ANSWER, *map(python_name, _fields(output))}


def _condition_on(
    line: Line, known: Collection[str], is_root: bool, is_flow: bool, report: Report
) -> Condition | None:
    match = None if line.fence else _HEADING.fullmatch(line.text)
    if match is None or not closest(match["key"].lower(), [KEY], cutoff=0.85):
        return None
    text = match["value"].removeprefix("`").removesuffix("`")
    position = line.position(report.file, match.start("value"), len(match["value"]))
    names = _names_in(text)
    unknown = sorted((names or set()) - {*known, *_CONSTANTS, *_FUNCTIONS})
    if names and names & set(known) and not unknown:
        if match["key"] != KEY:
            report.refuse(position, "this condition would be body text", f"write `## {KEY}:`")
        elif not is_root:
            report.refuse(
                position, f"`{KEY}` holds only on root", "to check an answer, use `verify`"
            )
        else:
            return Condition(text, position)
    elif match["key"] == KEY:
        comparison = _COMPARISON.match(text)
        meant = closest(comparison["name"], known, cutoff=0.7) if comparison else None
        has_fields = len(known) > 1
        if has_fields and len(unknown) == 1:  # such as a lone `pased`
            meant = meant or closest(unknown[0], known, cutoff=0.8)
        is_like_one = names and not text.isidentifier() and (comparison or names & set(known))
        # No model reads a flow's prose, so a comparison there cannot be meant for one.
        if is_root and (meant or (is_like_one and (has_fields or is_flow))):
            hint = report.suggest(unknown[0], known) if unknown else ""
            cause = f"the answer has no field `{unknown[0]}`" if unknown else "it is not Python"
            hint = hint or f'compare with ==, and put a text in quotes, as in {ANSWER} == "yes"'
            report.refuse(position, f"bad value for `{KEY}`: {cause}", hint)
        else:
            message = "this is no condition on root's answer, so the line is body text"
            hint = f"a condition is Python, over {', '.join(f'`{each}`' for each in sorted(known))}"
            report.warn(position, message, hint if is_root else "", is_serious=is_root)
    return None


def _names_in(text: str) -> set[str] | None:
    """Return the names that an expression needs from outside, or None if it is no expression."""
    try:
        tree = parse_python(text, "eval")
    except SyntaxError:
        return None
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return {name.id for name in names} - bound
