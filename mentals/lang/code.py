"""This module takes the script or the flow of a `## run:` instruction out of its section."""

import re
from collections.abc import Sequence
from itertools import groupby

import tomli

from mentals.lang.diagnostics import Report
from mentals.lang.flow import read_flow
from mentals.lang.instruction import Code, Flow, Slot, variable_in_code
from mentals.lang.outline import Line
from mentals.lang.parse import Section
from mentals.lang.scope import Scope
from mentals.lang.sources import Read
from mentals.lang.variables import template

FLOW = "flow"
_OPENING = re.compile(r"(?P<indent>[^`~]*)(?P<fence>`+|~+)\s*(?P<tag>\w*).*")
_LANGUAGES = {"bash": "bash", "sh": "bash", "shell": "bash", "python": "python", "py": "python"}
_METADATA, _METADATA_END = "# /// script", "# ///"


def take_code(section: Section, scope: Scope, read: Read) -> tuple[Code | Flow, list[Line]]:
    """Return the code or the flow, and the prose that remains."""
    _, runner, at, _ = section.directives["run"]
    language, report = "python" if runner == FLOW else runner, scope.report
    runs = groupby(section.body, lambda line: line.fence)
    blocks = [list(lines) for fence, lines in runs if fence]
    if len(blocks) > 1:
        blocks = [each for each in blocks if _language(each) == language] or blocks
    if len(blocks) != 1:
        hint = f"put the code in one block that starts with ```{language or 'bash'}"
        report.error(at, f"`{section.name}` has {len(blocks) or 'no'} fenced blocks to run", hint)
        return Flow("") if runner == FLOW else Code(language, ""), section.body
    block = blocks[0]
    lines = _inside(block, report)
    if language and _language(block) not in (None, language):
        message = f"the block is marked as {_language(block)}, but would be run by {language}"
        report.error(block[0].whole(report.file), message, "mend the mark or the `## run:` line")
    for slot in template(block, report.file):
        if isinstance(slot, Slot) and slot.name in scope.syntax.variables:
            hint = f"it is in the environment, as {variable_in_code(slot.name)}"
            hint = f'write variables["{slot.name}"]' if runner == FLOW else hint
            report.warn(slot.position, "no value is inserted into code", hint)
    prose = [line for line in section.body if line.fence != block[0].fence]
    if runner == FLOW:
        return read_flow(lines, len(_opening(block)["indent"]), scope.id, read, report), prose
    text = "".join(f"{line.text}\n" for line in lines)
    dependencies, python = _script_metadata(lines, report) if language == "python" else ((), "")
    return Code(language, text, dependencies, python), prose


def _opening(block: Sequence[Line]) -> re.Match[str]:
    match = _OPENING.fullmatch(block[0].text)
    assert match is not None
    return match


def _language(block: Sequence[Line]) -> str | None:
    return _LANGUAGES.get(_opening(block)["tag"].lower().removesuffix("3"))


def _inside(block: Sequence[Line], report: Report) -> list[Line]:
    """Return the lines between the fences, without the opening fence's indent."""
    indent, fence = _opening(block).group("indent", "fence")
    closing = block[-1].text.strip()
    if len(block) < 2 or not closing.startswith(fence) or closing.strip(fence[0]):
        message = "code is not run unless its fence is closed"
        report.error(block[0].whole(report.file), message, "it may have been cut short")
    margin = re.compile(f"^ {{0,{len(indent)}}}")
    return [line._replace(text=margin.sub("", line.text)) for line in block[1:-1]]


def _script_metadata(lines: Sequence[Line], report: Report) -> tuple[tuple[str, ...], str]:
    """Return the `dependencies` and `requires-python` of a PEP 723 block."""
    texts = [line.text.rstrip() for line in lines]
    if _METADATA not in texts:
        return (), ""
    from packaging.requirements import Requirement
    from packaging.specifiers import SpecifierSet

    start = texts.index(_METADATA)
    try:
        if _METADATA_END not in texts[start:]:
            raise ValueError(f"no line `{_METADATA_END}` ends it")
        inner = texts[start + 1 : texts.index(_METADATA_END, start)]
        if not all(text.startswith("#") for text in inner):
            raise ValueError("each of its lines must be a comment")
        table = tomli.loads("\n".join(text[1:].removeprefix(" ") for text in inner))
        if unknown := table.keys() - {"dependencies", "requires-python", "tool"}:
            raise ValueError(f"unknown key `{min(unknown)}`")
        names, python = table.get("dependencies", []), table.get("requires-python", "")
        if not (isinstance(names, list) and all(type(each) is str for each in [*names, python])):
            raise ValueError("`dependencies` is a list of strings, and `requires-python` a string")
        return tuple(str(Requirement(name)) for name in names), str(SpecifierSet(python))
    except (ValueError, RecursionError) as error:
        message = "bad script metadata: " + str(error).partition("\n")[0]
        report.error(lines[start].whole(report.file), message, "see PEP 723")
        return (), ""
