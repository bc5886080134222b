"""From sections to a `Program`: look up every name, and report what is wrong or suspect."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain, takewhile
from types import MappingProxyType
from typing import Any

from mentals.lang.diagnostics import Position, Report
from mentals.lang.names import fold, is_name
from mentals.lang.outline import Line
from mentals.lang.parse import Section, Syntax, heading_name
from mentals.lang.program import (
    INPUT,
    Instruction,
    Key,
    Program,
    Slot,
    Template,
    Use,
    Variable,
    reachable_from,
)
from mentals.lang.variables import template

ROOT = "root"
_NO_INPUT = ("null", "none", "nothing")
_ALMOST_ROOT = re.compile(r"\W*root\W*", re.IGNORECASE)
# `memory` and `fail` are everyday words, so a word counts only with an underscore or in backticks.
_TOOL_MENTION = re.compile(r"(?<=`)\w+(?=`)|\b[^\W_]+_\w+")


def resolve(syntax: Syntax, tools: Iterable[str], report: Report) -> Program:
    """Raises SourceError with all that parsing and resolving have found."""
    resolver = _Resolver(syntax, tools, report)
    instructions = {each.key: each for each in map(resolver.instruction, syntax.sections)}
    root = instructions.get(Key(report.file, ROOT))
    if root is None:
        resolver.report_missing_root()
    else:
        for key in instructions.keys() - {each.key for each in reachable_from(root, instructions)}:
            unreached = instructions[key]
            hint = "name it in a `## use:` line, or remove it"
            report.warn(unreached.position, f"nothing reaches `{unreached.name}`", hint)
    variables = _with_undefined(syntax.variables, instructions.values(), report)
    warnings = report.close()
    assert root is not None
    return Program(
        report.file,
        syntax.help,
        root,
        MappingProxyType(instructions),
        MappingProxyType(variables),
        warnings,
        {report.file: report.text},
    )


class _Resolver:
    def __init__(self, syntax: Syntax, tools: Iterable[str], report: Report) -> None:
        self._lines = syntax.lines
        self._report = report
        self._tools = {fold(name): name for name in tools}
        self._sections: dict[str, Section] = {}
        for section in syntax.sections:
            first = self._sections.setdefault(fold(section.name), section)
            if first is not section:
                message = f"`{section.name}` is already defined on line {first.position.line}"
                report.error(section.position, message, "rename one of them")
            elif fold(section.name) in self._tools:
                message = f"`{section.name}` hides the tool of that name in this file"
                report.warn(section.position, message, "rename it to use the tool as well")

    def instruction(self, section: Section) -> Instruction:
        file = self._report.file
        uses: dict[str, Use] = {}
        for name, position in section.uses:
            if use := self._use(name, position):
                uses.setdefault(use.name, use)
        self._warn_of_unlisted_tools(section, uses)
        values: dict[str, Any] = {key: each.value for key, each in section.directives.items()}
        takes_none = (values.get("input") or "").strip("`\"'.").lower() in _NO_INPUT
        first_paragraph = takewhile(lambda line: line.text.strip(), section.body)
        return Instruction(
            key=Key(file, fold(section.name)),
            name=section.name,
            position=section.position,
            body=template(section.body, file),
            description=_prose(section, "description") or template(first_paragraph, file),
            described="description" in values,
            uses=tuple(uses.values()),
            input=() if takes_none else _prose(section, "input"),
            keep_context=values.get("keep_context", True),
            max_context=values.get("max_context", 0),
            model=values.get("model"),
            temperature=values.get("temperature"),
            memory=_prose(section, "memory"),
        )

    def report_missing_root(self) -> None:
        position, hint = Position(self._report.file, 1, 1), "start one with the line `# root`"
        almost = (line for line in self._lines if _ALMOST_ROOT.fullmatch(line.text))
        if line := next(almost, None):
            position = Position(self._report.file, line.number, 1, len(line.text))
            hint = self._hidden_by_fence(ROOT) or "write exactly `# root`"
        elif section := next(iter(self._sections.values()), None):
            position, hint = section.position, "the run starts at `# root`: rename this, or add it"
        self._report.error(position, "there is no `root` instruction", hint)

    def _use(self, name: str, position: Position) -> Use | None:
        if section := self._sections.get(fold(name)):
            return Use(section.name, Key(self._report.file, fold(name)), position)
        if tool := self._tools.get(fold(name)):
            return Use(tool, None, position)
        if is_name(name):
            choices = chain((each.name for each in self._sections.values()), self._tools.values())
            hint = (
                self._hidden_by_fence(name)
                or self._report.suggest(name, choices)
                or f"define `# {name}`, or name a tool: {', '.join(self._tools.values())}"
            )
            self._report.error(position, f"unknown name `{name}` in `use`", hint)
        else:
            hint = "expected names of one word each, separated by commas"
            self._report.error(position, "bad value for `use`", hint)
        return None

    @cached_property
    def _fenced_headings(self) -> dict[str, Line]:
        return {fold(heading_name(line)): line for line in self._lines if line.fence}

    def _hidden_by_fence(self, name: str) -> str:
        line = self._fenced_headings.get(fold(name))
        return f"line {line.number} is inside the code fence of line {line.fence}" if line else ""

    def _warn_of_unlisted_tools(self, section: Section, uses: Mapping[str, Use]) -> None:
        listed = set(uses)
        for line in section.body:
            for match in () if line.fence else _TOOL_MENTION.finditer(line.text):
                tool = self._tools.get(fold(match[0]))
                if tool and tool not in listed and fold(tool) not in self._sections:
                    listed.add(tool)
                    at = Position(self._report.file, line.number, match.start() + 1, len(tool))
                    message = f"`{section.name}` names `{tool}` but may not call it"
                    self._report.warn(at, message, f"add `## use: {tool}`")


def _prose(section: Section, key: str) -> Template | None:
    directive = section.directives.get(key)
    if directive is None or directive.value is None:
        return None
    file, line, column, _ = directive.position
    return template([Line(line, directive.value)], file, column)


def _with_undefined(
    defined: Mapping[str, Variable], instructions: Iterable[Instruction], report: Report
) -> dict[str, Variable]:
    """Add the names that are inserted but not defined: `--var` can still give them a value."""
    variables = dict(defined)
    for instruction in instructions:
        optional = chain(instruction.input or (), instruction.memory or ())
        for slot in chain(instruction.body, instruction.description, optional):
            if isinstance(slot, Slot) and slot.name != INPUT and slot.name not in variables:
                variables[slot.name] = Variable(slot.name, None, slot.position)
                hint = report.suggest(slot.name, chain(defined, [INPUT]))
                report.warn(
                    slot.position,
                    f"unknown variable `{slot.name}` stays as written",
                    hint or f"define it, or pass --var {slot.name}=VALUE",
                )
    return variables
