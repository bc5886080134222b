"""These types describe one instruction: its body, its directives and what it calls."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from mentals.config.tables import Effort
from mentals.lang.diagnostics import Position
from mentals.lang.shorthand import BadType, parse_type
from mentals.lang.sources import parse_mcp_name

if TYPE_CHECKING:
    from mentals.lang.output import Output

ROOT = "root"
INPUT = "input"  # the variable that holds the run's input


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


class Prose(NamedTuple):
    """A model carries out this kind of body. It also holds the directives for that model."""

    text: Template = ()
    insertions: tuple[Use, ...] = ()  # the code instructions in its slots
    keep_context: bool = True
    max_context: int = 0
    model: str | None = None
    temperature: float | None = None
    reasoning: Effort | None = None
    max_output: int | None = None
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
    model: str | None = None  # for `ask`, like the next three
    temperature: float | None = None
    reasoning: Effort | None = None
    max_output: int | None = None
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


def model_directives(body: Prose | Flow) -> dict[str, Any]:
    """Return the directives that say which model is asked, and how, by their keys."""
    return {key: getattr(body, key) for key in ("model", "temperature", "reasoning", "max_output")}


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

    def only_reads(self) -> bool:
        """Tell whether it is prose that can at most read files, and so has no effect."""
        readers = ("read_file", "list_files", "search_files")
        return bool(self.prose) and all(not it.target and it.name in readers for it in self.edges())

    def edges(self) -> tuple[Use, ...]:
        return tuple(use for _, use in self.named_edges())
