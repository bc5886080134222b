"""A program is the frozen graph of instructions that the executor runs."""

import os
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal, NamedTuple

from mentals.base.errors import MissingVariable, UsageError
from mentals.base.text import did_you_mean, one_line
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lang.instruction import INPUT, Code, Flow, Instruction, Key, Prose, Use
from mentals.lang.names import fold
from mentals.lang.sources import (
    LOCK_NAME,
    MAIN,
    Sources,
    flows_name,
    parse_mcp_name,
    path_of,
    top_of,
)

Values = Mapping[str, Mapping[str, str]]  # by file, then by variable


VariableType = Literal["string", "integer", "number", "boolean"]
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), "true"),
    **dict.fromkeys(("false", "no", "off", "0"), "false"),
}
_NUMBERS = {
    "integer": (re.compile(r"[-+]?[0-9]+"), "a whole number"),
    "number": (re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"), "a number"),
}


class Variable(NamedTuple):
    """A variable is a named text that a file defines or inserts, and that a run may set."""

    name: str
    default: str | None  # None: it is inserted somewhere, but never defined
    position: Position
    type: VariableType = "string"  # of the texts that it takes
    choices: tuple[str, ...] = ()
    is_positional: bool = False
    is_optional: bool = False  # even if its default is empty

    @property
    def is_required(self) -> bool:
        return self.default == "" and not self.is_optional

    def as_json(self, text: str) -> object:
        """Return a valid value as JSON holds it."""
        if self.type == "boolean":
            return self.checked(text) == "true"
        return {"integer": int, "number": float, "string": str}[self.type](text)

    def checked(self, text: str) -> str:
        """Return the value in its usual spelling. Raises ValueError if it does not fit."""
        word = text.strip()
        if self.choices:
            alike = [each for each in self.choices if fold(each) == fold(word)]
            found = word if word in alike else next(iter(alike), None)
            expected = f"one of {', '.join(self.choices)}"
        elif self.type == "boolean":
            found, expected = _SWITCHES.get(word.lower()), "true or false"
        elif self.type in _NUMBERS:
            pattern, expected = _NUMBERS[self.type]
            found = word if pattern.fullmatch(word) else None
        else:
            return text
        if found is None:
            raise ValueError(f"`{self.name}` is {expected}, and not `{one_line(text, 40)}`")
        return found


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
    is_prompt: bool = False  # its file has no `# root`, and so cannot say that it takes an input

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
        return path_of(self.folder, os.path.dirname(it.key.file))

    def files(self) -> list[str]:
        """Return the path of each file that the program was read from."""
        main = os.path.basename(os.path.realpath(self.file))
        return [path_of(self.folder, id or main) for id in self.sources.texts]

    def flows_files(self) -> list[str]:
        """Return each path at which a compiled flow could take the place of the program's prose."""
        paths = dict(zip(self.sources.texts, self.files(), strict=True))
        with_prose = dict.fromkeys(key.file for key, it in self.instructions.items() if it.prose)
        return [flows_name(paths[id]) for id in with_prose]

    def lock_files(self) -> list[str]:
        """Return each path at which a lock file could choose what the program imports."""
        places = [str(each / LOCK_NAME) for each in PurePath(self.folder, LOCK_NAME).parents]
        return places if any(map(top_of, self.sources.texts)) else []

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
        if self.is_prompt:
            return True
        if isinstance(body, Flow) and INPUT in body.names and not self.root.is_compiled:
            return self.root.input != ()
        return self.needs_input() or any(each.inserts_input() for each in self.reachable())

    def values(
        self, given: Mapping[str, str], input: str = "", set_later: Container[str] = ()
    ) -> Values:
        """Return each variable's value in a run. Raise UsageError for a wrong or missing one."""
        known = self.variables
        for name in given:
            if name not in known:
                hint = did_you_mean(name, known) or f"its variables: {', '.join(known) or 'none'}"
                raise UsageError(f"{self.file} has no variable `{name}`", hint)
        values = {file: {INPUT: input} for file in self.variables_by_file}
        missing: dict[str, None] = {}
        for file, variables in self.variables_by_file.items():
            for name, variable in variables.items():
                default = variable.default
                value = given.get(name, default) if file == MAIN or not default else default
                if not value and variable.is_required and name not in set_later:
                    missing[name] = None
                elif value is not None:
                    values[file][name] = _checked(variable, value)
        if missing:
            raise MissingVariable(
                f"{self.file} needs a value for {', '.join(f'`{name}`' for name in missing)}",
                "pass " + " ".join(_way_to_pass(known[name]) for name in missing),
            )
        return values


def _checked(variable: Variable, text: str) -> str:
    """An empty value, as from an empty cell, leaves a typed variable at its default."""
    if not text and (variable.choices or variable.type != "string"):
        return variable.default or ""
    try:
        return variable.checked(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _way_to_pass(variable: Variable) -> str:
    return variable.name.upper() if variable.is_positional else f"--var {variable.name}=VALUE"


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
