"""The frozen instruction graph that the executor runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mentals.errors import UsageError
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lang.names import fold
from mentals.text import did_you_mean

INPUT = "input"  # the variable that holds the run's input


class Key(NamedTuple):
    file: str
    name: str  # folded


class Slot(NamedTuple):
    """A `{{name}}` in a text."""

    name: str
    position: Position


Template = tuple[str | Slot, ...]


def fill(template: Template, values: Mapping[str, str]) -> str:
    """Insert each value once. A name without a value stays as written."""
    return "".join(
        part if isinstance(part, str) else values.get(part.name, "{{" + part.name + "}}")
        for part in template
    )


def inserts(template: Template, name: str) -> bool:
    return any(isinstance(part, Slot) and part.name == name for part in template)


class Use(NamedTuple):
    """An edge of the graph: to an instruction, or to the tool `name` if `target` is None."""

    name: str
    target: Key | None
    position: Position


class Variable(NamedTuple):
    name: str
    default: str | None  # empty: required; None: inserted somewhere, but never defined
    position: Position


@dataclass(frozen=True, slots=True)
class Instruction:
    key: Key
    name: str
    position: Position
    body: Template
    description: Template
    described: bool  # by `## description:`; otherwise the description is the first paragraph
    uses: tuple[Use, ...]
    input: Template | None  # the prose of `## input:`; empty where the instruction takes none
    keep_context: bool
    max_context: int
    model: str | None
    temperature: float | None
    memory: Template | None  # the collection that is searched for each input


@dataclass(frozen=True, slots=True)
class Program:
    file: str
    help: str
    root: Instruction
    instructions: Mapping[Key, Instruction]
    variables: Mapping[str, Variable]
    warnings: tuple[Diagnostic, ...]
    sources: Mapping[str, str]  # the text of each file

    def starting_at(self, name: str) -> "Program":
        """With that instruction in root's place. Raises UsageError if there is none."""
        if (start := self.instructions.get(Key(self.file, fold(name)))) is None:
            hint = did_you_mean(name, (each.name for each in self.instructions.values()))
            raise UsageError(f"{self.file} has no instruction `{name}`", hint)
        return replace(self, root=start)

    def reachable(self) -> list[Instruction]:
        return reachable_from(self.root, self.instructions)

    def tools(self) -> list[str]:
        """The names of the tools that a run can reach."""
        uses = (use for instruction in self.reachable() for use in instruction.uses)
        return list(dict.fromkeys(use.name for use in uses if use.target is None))

    def needs_input(self) -> bool:
        return bool(self.root.input)

    def takes_input(self) -> bool:
        return self.needs_input() or any(inserts(each.body, INPUT) for each in self.reachable())

    def values(self, given: Mapping[str, str]) -> dict[str, str]:
        """The value of each variable in a run. Raises UsageError for a wrong or missing one."""
        for name in given:
            if name not in self.variables:
                known = ", ".join(self.variables) or "none"
                hint = did_you_mean(name, self.variables) or f"its variables: {known}"
                raise UsageError(f"{self.file} has no variable `{name}`", hint)
        defaults = {v.name: v.default for v in self.variables.values() if v.default is not None}
        values = {**defaults, **given}
        if missing := [name for name in defaults if not defaults[name] and not values[name]]:
            raise UsageError(
                f"{self.file} needs a value for {', '.join(f'`{name}`' for name in missing)}",
                "pass " + " ".join(f"--var {name}=VALUE" for name in missing),
            )
        return values


def reachable_from(root: Instruction, instructions: Mapping[Key, Instruction]) -> list[Instruction]:
    found, seen = [root], {root.key}
    for instruction in found:
        for use in instruction.uses:
            if use.target is not None and use.target not in seen:
                seen.add(use.target)
                found.append(instructions[use.target])
    return found
