"""This module shows how an agent differs from the one that was recorded, in its author's terms.

Both are read by this release, so a change in mentals' prompts makes no difference.
"""

import ast
import difflib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from mentals.base.text import as_text, shorten
from mentals.journal.recorded_run import RecordedRun
from mentals.lang.flow import VARIABLES, parse_python
from mentals.lang.instruction import (
    INPUT,
    Code,
    Flow,
    Instruction,
    Prose,
    Skill,
    fill,
    model_directives,
)
from mentals.lang.names import fold
from mentals.lang.program import Program, Values
from mentals.lang.sources import MAIN

_MOST_LINES, _LONGEST_LINE = 40, 400


class Problem(NamedTuple):
    """A problem is one reason why a test does not pass."""

    text: str  # one line, with any details on the lines under it
    is_diff: bool = False  # the details are a unified diff


def differences(
    title: str, old: str, new: str, labels: tuple[str, str] = ("recorded", "now")
) -> list[Problem]:
    """Return one problem with the diff of two texts, or none if they are equal."""
    diff = difflib.unified_diff(old.split("\n"), new.split("\n"), *labels, n=2, lineterm="")
    lines = [shorten(line, _LONGEST_LINE) for line in islice(diff, _MOST_LINES + 1)]
    if len(lines) > _MOST_LINES:
        lines[-1] = "…"
    return [Problem("\n".join([title, *lines]), is_diff=True)] if lines else []


def agent_changes(
    recording: RecordedRun, program: Program, values: Values, hide: Callable[[str], str]
) -> Iterator[Problem]:
    """Yield the changes to what the model saw.

    An instruction that asked the model counts in full. One that was only offered to the model
    counts as it was described.
    """
    recorded = recording.program()
    before = recording.values(recorded)
    if recorded.root.key.name != program.root.key.name:
        old_root, new_root = recorded.root, program.root
        yield Problem(f"it was recorded for `{old_root.name}`, and now tests `{new_root.name}`")
        return
    if not program.root.inserts_input():
        yield from differences("the input has changed", before[MAIN][INPUT], values[MAIN][INPUT])
    steps = recording.steps.values()
    asked = {
        s.name for s in steps if s.kind == "plan" or (s.kind == "ask" and s.result.usage.steps)
    }
    callers = [each for each in recorded.reachable() if each.name in asked]
    offered = {use.target for each in callers for use in each.uses}
    by_name = {fold(each.name): each for each in program.reachable()}  # a file may have moved
    for was in recorded.reachable():
        now = program.instructions.get(was.key) or by_name.get(fold(was.name))
        if now and isinstance(was.body, Flow) and _may_ask(was, recorded):
            old_flow, new_flow = _flow(was, before[was.key.file]), _flow(now, values[now.key.file])
            yield from differences(f"`{now.name}` has changed", hide(old_flow), hide(new_flow))
        if now and (was.name in asked or was.key in offered):
            view = _in_full if was.name in asked else _as_offered
            old_text, new_text = view(was, before[was.key.file]), view(now, values[now.key.file])
            yield from differences(f"`{now.name}` has changed", hide(old_text), hide(new_text))


def _may_ask(flow: Instruction, program: Program) -> bool:
    return bool(replace(program, root=flow).models())


def _flow(it: Instruction, values: Mapping[str, str]) -> str:
    """Return all that decides what a flow gives to a model, without comments and layout."""
    if not isinstance(it.body, Flow):
        return _in_full(it, values)
    variables = {name: value for name, value in values.items() if name != INPUT}
    for_model = model_directives(it.body).items()
    directives = {
        **{key: as_text(value) for key, value in for_model if value is not None},
        "variables": VARIABLES in it.body.names and as_text(variables),
        "schemas": as_text(it.body.schemas) if it.body.schemas else "",
    }
    return _section(it, directives, ast.unparse(parse_python(it.body.text)))


def _in_full(it: Instruction, values: Mapping[str, str]) -> str:
    body = it.body if isinstance(it.body, Prose) else Prose()
    directives = {
        "use": ", ".join(use.name for use in it.uses),
        "input": _input(it, values),
        "description": it.described and fill(it.description, values),
        "output": it.output and it.output.text,
        "verify": it.verifier and it.verifier.name,
        "run": it.body.language if isinstance(it.body, Code) else it.is_compiled and "compiled",
    }
    for key, default in Prose._field_defaults.items():
        value = getattr(body, key)
        if key not in ("text", "insertions") and value != default:
            directives[key] = fill(value, values) if isinstance(value, tuple) else as_text(value)
    return _section(it, directives, fill(body.text, values))


def _as_offered(it: Instruction, values: Mapping[str, str]) -> str:
    text = fill(it.description, values)
    directives = {"input": _input(it, values), "description": it.described and text}
    if isinstance(it.body, Skill):
        return _section(it, directives, it.body.text)
    return _section(it, directives, "" if it.described else text)


def _input(it: Instruction, values: Mapping[str, str]) -> str:
    return "nothing" if it.input == () else fill(it.input or (), values)


def _section(it: Instruction, directives: Mapping[str, object], body: str) -> str:
    lines = [f"## {key}: {value}" for key, value in directives.items() if value]
    return "\n".join([f"# {it.name}", *lines, "", body])
