"""A program is the frozen graph of instructions that the executor runs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mentals.base.errors import MissingVariable, UsageError
from mentals.base.text import did_you_mean
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lang.instruction import INPUT, Code, Flow, Instruction, Key, Prose, Use
from mentals.lang.names import fold
from mentals.lang.sources import MAIN, Sources, flows_name, parse_mcp_name

Values = Mapping[str, Mapping[str, str]]  # by file, then by variable


class Variable(NamedTuple):
    """A variable is a named text that a file defines or inserts, and that a run may set."""

    name: str
    default: str | None  # empty: required; None: inserted somewhere, but never defined
    position: Position


@dataclass(frozen=True, slots=True)
class Program:
    """A program is an agent's file and all that it imports, free of source errors."""

    file: str
    folder: str  # that file's, after following links
    help: str
    root: Instruction
    instructions: Mapping[Key, Instruction]
    variables_by_file: Mapping[str, Mapping[str, Variable]]
    warnings: tuple[Diagnostic, ...]
    sources: Sources
    is_local: bool = True  # otherwise its paths are only what a journal's file or a queue claims

    @property
    def variables(self) -> dict[str, Variable]:
        """Return those that a run can set: the file's own, and those its imports leave open."""
        found: dict[str, Variable] = {}
        for file, variables in self.variables_by_file.items():
            for each in variables.values():
                if file == MAIN or not each.default:
                    found.setdefault(each.name, each)
        return found

    def target(self, use: Use) -> Instruction:
        assert use.target is not None
        return self.instructions[use.target]

    def starting_at(self, name: str) -> "Program":
        """Return the program with that instruction in root's place, or raise UsageError."""
        if (start := self.instructions.get(Key(MAIN, fold(name)))) is None:
            hint = did_you_mean(name, (key.name for key in self.instructions if key.file == MAIN))
            raise UsageError(f"{self.file} has no instruction `{name}`", hint)
        return replace(self, root=start)

    def reachable(self) -> list[Instruction]:
        return reachable_from([self.root], self.instructions)

    def tools(self) -> list[str]:
        """Return the names of the tools that a run can reach."""
        uses = (use for instruction in self.reachable() for use in instruction.uses)
        return list(dict.fromkeys(use.name for use in uses if use.target is None))

    def servers(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (parse_mcp_name(name)[0] for name in self.tools()))))

    def folder_of(self, it: Instruction) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.dirname(it.key.file)))

    def files(self) -> list[str]:
        """Return the path of each file that the program was read from."""
        main = os.path.basename(os.path.realpath(self.file))
        return [os.path.join(self.folder, id or main) for id in self.sources.texts]

    def flows_files(self) -> list[str]:
        """Return each path at which a compiled flow could take the place of the program's prose."""
        paths = dict(zip(self.sources.texts, self.files(), strict=True))
        with_prose = dict.fromkeys(key.file for key, it in self.instructions.items() if it.prose)
        return [flows_name(paths[id]) for id in with_prose]

    def line_at(self, position: Position) -> str:
        files = (k.file for k, it in self.instructions.items() if it.position.file == position.file)
        return self.sources.texts[next(files)].split("\n")[position.line - 1]

    def models(self) -> list[str | None]:
        """Return the models that a run can ask. None stands for the configured one."""
        bodies = [each.body for each in self.reachable()]
        return [
            body.model
            for body in bodies
            if isinstance(body, Prose) or (isinstance(body, Flow) and body.asks)
        ]

    def code(self) -> list[Code]:
        """Return the scripts that a run can reach."""
        return [each.body for each in self.reachable() if isinstance(each.body, Code)]

    def flows(self) -> list[Flow]:
        """Return the flows that a run can reach."""
        return [each.body for each in self.reachable() if isinstance(each.body, Flow)]

    def computes(self) -> bool:
        """Tell whether a run can reach a script or a flow, which need real secrets."""
        return bool(self.code() or self.flows())

    def needs_input(self) -> bool:
        return bool(self.root.input)

    def takes_input(self) -> bool:
        body = self.root.body
        if isinstance(body, Flow) and INPUT in body.names and not self.root.is_compiled:
            return self.root.input != ()
        return self.needs_input() or any(each.inserts_input() for each in self.reachable())

    def values(self, given: Mapping[str, str], input: str = "") -> Values:
        """Return each variable's value in a run. Raise UsageError for a wrong or missing one."""
        known = self.variables
        for name in given:
            if name not in known:
                hint = did_you_mean(name, known) or f"its variables: {', '.join(known) or 'none'}"
                raise UsageError(f"{self.file} has no variable `{name}`", hint)
        values = {file: {INPUT: input} for file in self.variables_by_file}
        missing: dict[str, None] = {}
        for file, variables in self.variables_by_file.items():
            for name, default, _ in variables.values():
                value = given.get(name, default) if file == MAIN or not default else default
                if value == default == "":
                    missing[name] = None
                elif value is not None:
                    values[file][name] = value
        if missing:
            raise MissingVariable(
                f"{self.file} needs a value for {', '.join(f'`{name}`' for name in missing)}",
                "pass " + " ".join(f"--var {name}=VALUE" for name in missing),
            )
        return values


def reachable_from(
    starts: Iterable[Instruction], instructions: Mapping[Key, Instruction]
) -> list[Instruction]:
    """Return the starts and all that they can reach, breadth first."""
    found = list(starts)
    seen = {each.key for each in found}
    for instruction in found:
        for use in instruction.edges():
            if use.target is not None and use.target not in seen:
                seen.add(use.target)
                found.append(instructions[use.target])
    return found
