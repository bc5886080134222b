"""How an agent differs from the one that was recorded, in its author's own terms.

Both are read by this release, so a change in mentals' prompts makes no difference.
"""

import difflib
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from mentals.journal.past import Past
from mentals.lang.names import fold
from mentals.lang.program import INPUT, Instruction, Program, Values, fill, inserts
from mentals.lang.sources import MAIN
from mentals.text import shorten

_MOST_LINES, _LONGEST_LINE = 40, 400


def difference(old: str, new: str, names: tuple[str, str] = ("recorded", "now")) -> str:
    diff = difflib.unified_diff(old.split("\n"), new.split("\n"), *names, n=2, lineterm="")
    lines = [shorten(line, _LONGEST_LINE) for line in islice(diff, _MOST_LINES + 1)]
    return "\n".join([*lines[:_MOST_LINES], *(["…"] if lines[_MOST_LINES:] else [])])


def changes(
    past: Past, program: Program, values: Values, hide: Callable[[str], str]
) -> Iterator[str]:
    """Only what the model saw counts: whom it was asked as, and how the others were described."""
    recorded = past.program()
    before = past.values(recorded)
    if recorded.root.key.name != program.root.key.name:
        yield f"it was recorded for `{recorded.root.name}`, and now tests `{program.root.name}`"
        return
    inputs = before[MAIN][INPUT], values[MAIN][INPUT]
    if not inserts(program.root.body, INPUT) and (diff := difference(*inputs)):
        yield f"the input has changed\n{diff}"
    asked = {s.name for s in past.steps.values() if s.kind == "ask" and s.result.usage.steps}
    old = [each for each in recorded.reachable() if each.name in asked]
    offered = {use.target for each in old for use in each.uses}
    namesakes = {fold(each.name): each for each in program.reachable()}  # a file may have moved
    for was in recorded.reachable():
        now = program.instructions.get(was.key) or namesakes.get(fold(was.name))
        if now and (was.name in asked or was.key in offered):
            view = _in_full if was.name in asked else _as_offered
            old_text, new_text = view(was, before[was.key.file]), view(now, values[now.key.file])
            if diff := difference(hide(old_text), hide(new_text)):
                yield f"`{now.name}` has changed\n{diff}"


def _in_full(it: Instruction, values: Mapping[str, str]) -> str:
    directives = {
        "use": ", ".join(use.name for use in it.uses),
        "input": _input(it, values),
        "description": it.described and fill(it.description, values),
        "keep_context": not it.keep_context and "false",
        "max_context": it.max_context,
        "memory": fill(it.memory or (), values),
        "output": it.output and it.output.text,
        "verify": it.check and it.check.name,
        "run": it.code and it.code.language,
        "model": it.model,
        "temperature": it.temperature is not None and str(it.temperature),
    }
    return _section(it, directives, fill(it.body, values))


def _as_offered(it: Instruction, values: Mapping[str, str]) -> str:
    text = fill(it.description, values)
    directives = {"input": _input(it, values), "description": it.described and text}
    return _section(it, directives, it.skill or ("" if it.described else text))


def _input(it: Instruction, values: Mapping[str, str]) -> str:
    return "nothing" if it.input == () else fill(it.input or (), values)


def _section(it: Instruction, directives: Mapping[str, object], body: str) -> str:
    lines = [f"## {key}: {value}" for key, value in directives.items() if value]
    return "\n".join([f"# {it.name}", *lines, "", body])
