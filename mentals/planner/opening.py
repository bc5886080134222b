"""This module writes the lines that every draft of a script starts with."""

import re

from mentals.base.text import one_line
from mentals.lang.flow import python_name
from mentals.lang.instruction import Instruction, fill
from mentals.lang.sentences import FILE
from mentals.planner.paths import SPEAKS_OF_AN_INPUT
from mentals.planner.procedure import EDIT, SEARCH, Procedure

_ABOUT_TOOLS = {
    SEARCH: '# search_files(text, folder) gives the files that have it: [{"path": "a/b.txt", '
    '"file_name": "b.txt", "lines": [...]}, ...]',
    EDIT: "# edit_file(path, old, new) changes a text in a file.",
}
_PASSING = re.compile(r"(?i)\b(pass|giv|hand|send|(?<!answer )with\b|about\b|for\b|on\b)")
_ABOUT_A_HELPER = 100  # characters


def opening_of(procedure: Procedure) -> str:
    """Return the first lines of the script, which load the data and describe the helpers."""
    lines = [] if procedure.sources else ["# There is nothing to load."]
    for it in procedure.sources:
        if not it.expression:
            lines.append(f"# {it.variable} is {it.sample}")
        elif it.is_preloaded:
            lines.append(f"{it.variable} = {it.expression}  # {it.sample}")
        else:
            lines.append(f"# {it.expression} gives {it.sample}")
        lines += [f"# {each}" for each in it.values_named_in(procedure.text)]
    lines += [line for tool, line in _ABOUT_TOOLS.items() if tool in procedure.tools]
    for name, helper in procedure.helpers.items():
        lines.append(f"# {_declaration(name, helper, _gets_an_input(name, helper, procedure))}")
    if procedure.output and procedure.output.form:
        lines.append(f"# The answer is {procedure.output.form}")
    if procedure.most_tries:
        lines.append(f"max_tries = {procedure.most_tries}")
    # Without the empty line, the model goes on to load files that it has only imagined.
    return "".join(f"{line}\n" for line in [*lines, ""])


def _gets_an_input(name: str, helper: Instruction, procedure: Procedure) -> bool:
    """Tell whether a helper may get an input. One with files of its own often gets none."""
    if helper.input is not None or helper.prose is None:
        return helper.input != ()
    text = fill(helper.prose.text, {})
    has_own_data = bool(FILE.search(text)) and not SPEAKS_OF_AN_INPUT.search(text)
    calling = (it.text for it in procedure.sentences if name in it.text.replace("-", "_"))
    has_loop = any(each.has_loop for each in procedure.sentences)
    has_values = procedure.sources or has_loop or procedure.can("ask") or procedure.can("run")
    return bool(not has_own_data or has_values or any(map(_PASSING.search, calling)))


def _declaration(name: str, helper: Instruction, has_input: bool) -> str:
    about = one_line(fill(helper.input or (), {}), _ABOUT_A_HELPER)
    fields = helper.input_fields if helper.input_fields[1:] else (about or "text",)
    call = f"{python_name(name)}({', '.join(fields) if has_input else ''})"
    if helper.output:
        return f"{call} gives {helper.output.form}"
    task = one_line(fill(helper.description, {}), 10 * _ABOUT_A_HELPER)
    answering = re.search(r"(?i)(?<!the )\b(answer|reply|respond|return|give|say|output)\b.*", task)
    return f"{call} is a helper: {one_line(answering[0] if answering else task, _ABOUT_A_HELPER)}"
