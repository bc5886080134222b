"""These types make up the frozen graph of instructions that the executor runs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from mentals.base.errors import MissingVariable, UsageError
from mentals.base.text import did_you_mean
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lang.names import fold
from mentals.lang.shorthand import BadType, parse_type
from mentals.lang.sources import MAIN, Sources, flows_name, parse_mcp_name

if TYPE_CHECKING:
    from mentals.lang.output import Output

ROOT = "root"
INPUT = "input"  # the variable that holds the run's input
Values = Mapping[str, Mapping[str, str]]  # by file, then by variable


class Key(NamedTuple):
    """A key identifies an instruction among all the files of a program."""

    file: str  # its id
    name: str  # folded


class Slot(NamedTuple):
    """A slot is a `{{name}}` in a text, where a value is inserted."""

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
    """A use is an edge of the graph: to an instruction, or to a tool if `target` is None."""

    name: str
    target: Key | None
    position: Position

    @property
    def server(self) -> str:
        """Return the MCP server if the name is `mcp:SERVER` or `mcp:SERVER/tool`."""
        return parse_mcp_name(self.name)[0]


class Variable(NamedTuple):
    """A variable is a named text that a file defines or inserts, and that a run may set."""

    name: str
    default: str | None  # empty: required; None: inserted somewhere, but never defined
    position: Position


class Prose(NamedTuple):
    """A model carries out this kind of body. It also holds the directives for that model."""

    text: Template = ()
    insertions: tuple[Use, ...] = ()  # the code instructions in its slots
    keep_context: bool = True
    max_context: int = 0
    model: str | None = None
    temperature: float | None = None
    memory: Template | None = None  # the collection that is searched for each input
    is_question: bool = False  # a flow's `ask` has made it


class Code(NamedTuple):
    """This kind of body is run as a script, with no model."""

    language: str
    text: str
    dependencies: tuple[str, ...] = ()
    python: str = ""  # the versions that it needs


class Flow(NamedTuple):
    """This kind of body is Python that calls tools and instructions, and reaches nothing else."""

    text: str
    line_numbers: tuple[int, ...] = ()  # of each of its lines in the file
    indent: int = 0  # of its block in the file
    names: frozenset[str] = frozenset()  # all that its code reads
    variables: tuple[tuple[Slot, bool], ...] = ()  # each that it reads, and whether it needs it
    schemas: Mapping[str, "Output"] = {}  # for `ask`, by the name of their file
    model: str | None = None  # for `ask`, like the next
    temperature: float | None = None
    prose: Prose | None = None  # what it was compiled from
    file: str = ""  # which holds it, if it was compiled
    reached: set[int] | None = None  # in a trial, this collects the lines that have run

    @property
    def asks(self) -> bool:
        return "ask" in self.names

    def line_in_file(self, line: int | None) -> int | None:
        """Translate a line of the code, counted from 1."""
        if line is None or not self.line_numbers:
            return None
        return self.line_numbers[max(1, min(line, len(self.line_numbers))) - 1]

    def position(self, file: str, line: int, column: int, width: int = 1) -> Position:
        return Position(file, self.line_in_file(line) or 1, column + self.indent, width)


class Skill(NamedTuple):
    """This is the body of an Agent Skill. A call only returns its text."""

    text: str


Body = Prose | Code | Flow | Skill


class Condition(NamedTuple):
    """A condition is a Python expression over root's answer."""

    text: str
    position: Position


def variable_in_code(name: str, prefix: str = "VAR_") -> str:
    """Return the variable's name in a script's environment, in a form that a shell can spell."""
    return prefix + re.sub(r"[^\w\x80-\U0010ffff]", "_", name)


@dataclass(frozen=True, slots=True)
class Instruction:
    """An instruction is one `# name` section, with every name in it resolved."""

    key: Key
    name: str
    position: Position
    body: Body
    description: Template = ()
    described: bool = False  # otherwise the description is the first paragraph of the body
    uses: tuple[Use, ...] = ()
    input: Template | None = None  # the text of `## input:`; empty where it takes none
    output: "Output | None" = None
    verifier: Use | None = None  # of `## verify:`
    parallel: bool = False
    confirm: tuple[tuple[str, Position], ...] = ()  # what a person must approve, here and below
    success: Condition | None = None

    @property
    def prose(self) -> Prose | None:
        """Return its prose, whether a model carries that out or a compiled flow does."""
        if isinstance(self.body, Flow):
            return self.body.prose
        return self.body if isinstance(self.body, Prose) else None

    @property
    def is_compiled(self) -> bool:
        return isinstance(self.body, Flow) and self.body.prose is not None

    @property
    def file_of_body(self) -> str:
        return (
            self.body.file if isinstance(self.body, Flow) and self.body.file else self.position.file
        )

    @property
    def keeps_context(self) -> bool:
        return isinstance(self.body, Prose) and self.body.keep_context

    @property
    def is_question(self) -> bool:
        return isinstance(self.body, Prose) and self.body.is_question

    @property
    def has_checked_answer(self) -> bool:
        """Tell whether its answer must fit a type or pass a verifier."""
        return self.output is not None or self.verifier is not None

    @property
    def input_fields(self) -> tuple[str, ...]:
        """Return the keys of an `## input:` line such as `{ file: str, line: int }`."""
        with suppress(BadType):
            if (text := fill(self.input or (), {})).startswith("{"):
                return tuple(parse_type(text).schema.get("properties", ()))
        return ()

    def inserts_input(self) -> bool:
        return self.prose is not None and inserts(self.prose.text, INPUT)

    def named_values(self, values: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that its code names, under the names that the code uses."""
        code = self.body.text if isinstance(self.body, Code) else ""
        named = {variable_in_code(name): value for name, value in values.items()}
        return {name: value for name, value in named.items() if name in code}

    def named_edges(self) -> Iterator[tuple[str, Use]]:
        """Yield each edge that leaves it, with its kind: `use`, `insert` or `verify`."""
        yield from (("use", use) for use in self.uses)
        if self.prose:
            yield from (("insert", use) for use in self.prose.insertions)
        if self.verifier:
            yield "verify", self.verifier

    def edges(self) -> tuple[Use, ...]:
        return tuple(use for _, use in self.named_edges())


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
