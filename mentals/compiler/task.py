"""This module describes one instruction to the model that compiles it."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mentals.base.signatures import Parameter, Signature
from mentals.base.text import one_line, shorten
from mentals.compiler.cases import TrialCase
from mentals.lang.instruction import INPUT, Instruction, Slot, fill
from mentals.lang.program import Program

Callees = Mapping[str, Instruction | Signature]  # by the names that Python can spell
Records = Mapping[str, dict[str, Any]]  # for some tools, a result that a trial has seen
_SAMPLE_CHARACTERS, _FILE_CHARACTERS, _SAMPLE_FILES, _SAMPLE_FIELDS = 600, 200, 3, 40
_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}


def task_for(it: Instruction, program: Program, callees: Callees, records: Records) -> str:
    assert it.prose is not None
    declared = [_declaration(name, callee, records) for name, callee in callees.items()]
    declared += _values(it, program)
    sections = ["\n".join(["Functions:", *declared]), f"Procedure:\n{fill(it.prose.text, {})}"]
    if it.output:
        sections.append(f"Return a value that {it.output.text}")
    return "\n\n".join(sections)


def sample_of(case: TrialCase, hide: Callable[[str], str]) -> str:
    """Show what the data looks like, since a model that has not seen it will guess its layout."""
    given = case.test.case
    texts = {name: hide(text) for name, text in given.files.items() if isinstance(text, str)}
    lines = [f"input = {shorten(hide(given.input), _SAMPLE_CHARACTERS)!r}"] if given.input else []
    for name, text in list(texts.items())[:_SAMPLE_FILES]:
        start = text if len(text) <= _FILE_CHARACTERS else f"{text[:_FILE_CHARACTERS]}…"
        lines.append(f"the file {name} starts with {start!r}")
    return "\n".join(["In one run, for example:", *lines]) if lines else ""


def _declaration(name: str, callee: Instruction | Signature, records: Records) -> str:
    if isinstance(callee, Instruction):
        about = fill(callee.input or (), {})
        fields = callee.input_fields if callee.input_fields[1:] else (INPUT,)
        parameters = "" if callee.input == () else ", ".join(fields)
        result = f" -> {_type_of(callee.output.schema)}" if callee.output else " -> str"
        description = fill(callee.description, {}) + (f" Its input: {about}" if about else "")
    else:
        parameters = ", ".join(
            _parameter(each, callee) for each in callee.without_advanced().parameters
        )
        result = " -> str" if callee.has_result and not callee.origin else ""
        result = f" -> {_layout_of(records[name])}" if name in records else result
        description = " ".join(filter(None, [callee.description, _RESULTS.get(callee.name)]))
    return f"{name}({parameters}){result}  # {one_line(description, 400)}"


# A tool's description is written for a model's call, which gets more than a flow's does.
_RESULTS = {
    "list_files": "It returns one text, with a path on each line.",
    "search_files": "It returns one text, with a match on each line.",
    "execute_bash_command": "It returns stdout, and raises RuntimeError if the status is not 0.",
}


def _parameter(parameter: Parameter, tool: Signature) -> str:
    typed = f"{parameter.name}: {_type_of(parameter.schema)}" if tool.origin else parameter.name
    return typed if parameter.required else f"{typed}=None"


def _type_of(schema: Any) -> str:
    match schema:
        case {"enum": list(choices)}:
            return " | ".join(json.dumps(each, ensure_ascii=False) for each in choices)
        case {"properties": dict(fields)}:
            return "{" + ", ".join(f'"{key}": {_type_of(it)}' for key, it in fields.items()) + "}"
        case {"items": items}:
            return f"[{_type_of(items)}]"
        case {"type": str(kind)}:
            return _TYPES.get(kind, kind)
    return "any"


def _layout_of(value: Any) -> str:
    match value:
        case dict():
            fields = list(value.items())[:_SAMPLE_FIELDS]
            listed = (f"{json.dumps(key)}: {_layout_of(each)}" for key, each in fields)
            return "{" + ", ".join(listed) + "}"
        case [first, *_]:
            return f"[{_layout_of(first)}]"
    return "any" if value is None else type(value).__name__


def _values(it: Instruction, program: Program) -> Iterator[str]:
    assert it.prose is not None
    about = fill(it.input or (), {})
    yield f"{INPUT}  # {'a text: ' + about if about else 'a text, which may be empty'}"
    inserted = {use.name: program.target(use) for use in it.prose.insertions}
    variables = program.variables_by_file[it.key.file]
    for name in dict.fromkeys(part.name for part in it.prose.text if isinstance(part, Slot)):
        if name in inserted:
            about = one_line(fill(inserted[name].description, {}), 200)
            yield f'variables["{name}"]  # a text. {about}'
        elif name != INPUT:
            default = one_line(variables[name].default or "", 80)
            such_as = f", such as {json.dumps(default, ensure_ascii=False)}" if default else ""
            yield f'variables["{name}"]  # a text{such_as}'
