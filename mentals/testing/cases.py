"""This module defines the format of NAME.test.toml, which has one table for each test."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean
from mentals.lang.flow import ASK
from mentals.lang.instruction import Code, Flow, Instruction, Skill
from mentals.lang.names import fold
from mentals.lang.output import validate_answer
from mentals.lang.program import Program
from mentals.lang.sources import FLOWS_LINK, MAIN

Texts = str | list[str]
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*?)`(.*)", re.DOTALL)


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


class _Table(Struct, forbid_unknown_fields=True):
    """A mistyped key must not turn into a check that cannot fail."""


class Pattern(_Table):
    """A pattern says what a text must be like. A plain string in its place must equal the text."""

    contains: Texts = []
    lacks: Texts = []
    matches: Texts = []
    never_matches: Texts = []

    def __post_init__(self) -> None:
        texts = [text for each in msgspec.structs.astuple(self) for text in listed(each)]
        if not texts or not all(texts):
            raise ValueError("an empty pattern checks nothing")
        for each in [*listed(self.matches), *listed(self.never_matches)]:
            try:
                re.compile(each)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"bad regular expression `{each}`: {error}") from None


class ExpectedCall(_Table):
    """This is a call that the run must make, with at least these arguments."""

    name: str
    arguments: dict[str, str | int | float | bool | Pattern] = {}


class Expect(_Table):
    """This is a test's `expect` table, which says what must hold after the run."""

    exit: int = 0
    output: str | Pattern | None = None
    error: str | Pattern | None = None
    files: dict[str, str | Pattern | bool] = {}  # a boolean: whether it exists
    calls: list[str | ExpectedCall] = []  # in this order, among any others
    call_counts: dict[str, Annotated[int, Meta(ge=0)]] = {}

    def ordered_calls(self) -> list[ExpectedCall]:
        return [ExpectedCall(each) if isinstance(each, str) else each for each in self.calls]


class Copy(_Table):
    """This is a file or a folder to copy into the scratch folder."""

    source: str = field(name="from")  # a file or a folder, from the test file's folder


class Failure(_Table):
    """This is a stand-in that fails with the given text."""

    fails: str


class Case(_Table):
    """A case is one test as it is written in its file."""

    instruction: str = "root"
    input: str = ""
    variables: dict[str, str | int | float | bool] = {}
    files: dict[str, str | Copy] = {}
    memories: dict[str, list[str]] = {}  # by collection
    answers: list[str] = []
    stand_ins: dict[str, str | Failure | Annotated[list[str | Failure], Meta(min_length=1)]] = {}
    max_steps: Annotated[int, Meta(ge=1)] | None = None
    live_only: bool = False
    expect: Expect = field(default_factory=Expect)

    def __post_init__(self) -> None:
        for name in [*self.files, *self.expect.files]:
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts or "\0" in name:
                raise ValueError(f"the file `{name}` lies outside the scratch folder")

    def results_by_name(self) -> dict[str, list[str | Failure]]:
        return {
            fold(name): results if isinstance(results, list) else [results]
            for name, results in self.stand_ins.items()
        }


def read_case(table: Any, program: Program) -> Case:
    """Check and convert a table. Raises UsageError, also for a name that the agent lacks."""
    if not isinstance(table, dict):
        raise UsageError("it is no table", "start each test with a line such as [its_name]")
    try:
        case = msgspec.convert(table, Case)
    except msgspec.ValidationError as error:
        raise _format_error(str(error)) from None
    program = program.starting_at(case.instruction)
    if not program.servers():  # only a run can tell what tools a server has
        check_names(case, program, program.tools())
    for name, results in case.results_by_name().items():
        if name == program.root.key.name:
            raise UsageError(f"`{name}` is what is tested, and cannot have a stand-in")
        for instruction in program.reachable():
            if fold(instruction.name) != name or isinstance(instruction.body, Code | Flow):
                continue
            if isinstance(instruction.body, Skill):
                message = f"`{name}` is a skill, which only gives its text, and has no stand-in"
                raise UsageError(message)
            for result in results:
                _check_answer(instruction, result)
    return case


def check_names(case: Case, program: Program, tools: Iterable[str]) -> None:
    """Raise UsageError if the case names a tool or an instruction that is out of reach."""
    names = {fold(name): name for name in [*tools, *(each.name for each in program.reachable())]}
    is_compiled = FLOWS_LINK in program.sources.links.get(MAIN, {})  # even if that is out of date
    if is_compiled or any(flow.asks for flow in program.flows()):
        names[ASK] = ASK
    called = [call.name for call in case.expect.ordered_calls()]
    for name in [*case.stand_ins, *case.expect.call_counts, *called]:
        if fold(name) not in names:
            hint = did_you_mean(name, names.values()) or f"it reaches: {', '.join(names.values())}"
            raise UsageError(f"`{program.root.name}` can never call `{name}`", hint)


def _check_answer(instruction: Instruction, stand_in: str | Failure) -> None:
    name = instruction.name
    if isinstance(stand_in, Failure):
        raise UsageError(f"`{name}` asks a model, and only a stand-in for a tool or code `fails`")
    try:
        if instruction.output:
            validate_answer(stand_in, instruction.output)
    except ValueError as error:
        raise UsageError(f"the stand-in for `{name}` does not fit its `output`: {error}") from None


def _format_error(message: str) -> UsageError:
    """Reword an error of msgspec for the author of the test."""
    message = message.replace("`$.", "`").replace("[...]", ".*")
    if not (unknown := _UNKNOWN_KEY.fullmatch(message)):
        return UsageError(message[0].lower() + message[1:])
    key, place = unknown.groups()
    if not place and key in Expect.__struct_fields__:
        return UsageError(f"unknown key `{key}`", f"did you mean `expect.{key}`?")
    keys = [each for table in _Table.__subclasses__() for each in table.__struct_encode_fields__]
    hint = did_you_mean(key, (each for each in keys if each != key))
    return UsageError(f"unknown key `{key}`{place}", hint)
