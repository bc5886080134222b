"""This module puts compiled flows in the place of the prose that they were made from."""

import hashlib
import json
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import replace

from mentals.lang.diagnostics import Position, Report
from mentals.lang.flow import python_name, read_flow
from mentals.lang.flows_file import Entry, read_entries
from mentals.lang.instruction import Instruction, Key, Prose, fill, model_directives
from mentals.lang.scope import Scope
from mentals.lang.sources import Read, Source


def function_name(instruction: Instruction) -> str:
    return python_name(instruction.key.name)


def digest_of(instruction: Instruction, instructions: Mapping[Key, Instruction]) -> str:
    """Return a digest of the instruction's words and those of its callees.

    Users' files hold it, so what goes into it must never change within a format version.
    """
    callees = [
        [edge, use.name, use.target and _words(instructions[use.target])]
        for edge, use in instruction.named_edges()
        if edge != "verify"
    ]
    facts = json.dumps([_words(instruction), sorted(callees, key=lambda each: each[:2])])
    return hashlib.sha256(facts.encode()).hexdigest()[:12]


def _words(it: Instruction) -> list[object]:
    body = it.prose or it.body
    text = fill(body.text, {}) if isinstance(body, Prose) else body.text
    return [
        [line.rstrip() for line in text.split("\n") if line.strip()],
        it.input if it.input is None else fill(it.input, {}),
        it.output and it.output.schema,
        fill(it.description, {}) if it.described else None,
        fill(it.prose.memory, {}) if it.prose and it.prose.memory else None,
    ]


class CompiledFile:
    """This is the NAME.flows.py of one of a program's files."""

    def __init__(self, source: Source, scope: Scope, read: Read) -> None:
        self.report, self._scope, self._read = Report(source.name, source.text), scope, read
        self._entries = read_entries(source.text, self.report)

    def compiled(
        self,
        instructions: Mapping[Key, Instruction],
        wanted: Container[Key],
        variables: Collection[str],
    ) -> Iterator[Instruction]:
        """Yield each instruction whose function is current, and warn of every other function."""
        own = [each for each in instructions.values() if each.key.file == self._scope.id]
        by_name = {function_name(each): each for each in own if isinstance(each.body, Prose)}
        for entry in (each for each in self._entries.values() if each.code):
            instruction = by_name.get(entry.name)
            if instruction is None:
                at = Position(self.report.file, entry.line, 1)
                message = f"no instruction in prose is named `{entry.name}`, so this is not used"
                self.report.warn(at, message, "`mentals compile` removes it")
            elif instruction.key not in wanted:
                continue
            elif entry.digest != digest_of(instruction, instructions):
                message = f"`{instruction.name}` or a callee has changed, so it is interpreted"
                hint = f"to compile it again: mentals compile {instruction.position.file}"
                self._scope.report.warn(instruction.position, message, hint)
            else:
                yield self._with_flow(instruction, entry, variables)

    def _with_flow(self, it: Instruction, entry: Entry, variables: Collection[str]) -> Instruction:
        prose = it.body
        assert isinstance(prose, Prose)
        flow = read_flow(entry.code, entry.indent, self._scope.id, self._read, self.report)
        known = [*variables, *(use.name for use in prose.insertions)]
        for (name, position), _ in flow.variables:
            if name not in known:
                hint = self.report.suggest(name, known)
                self.report.error(position, f"the agent has no variable `{name}`", hint)
        flow = flow._replace(**model_directives(prose))
        return replace(it, body=flow._replace(file=self.report.file, prose=prose))
