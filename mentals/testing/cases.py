"""The format of NAME.test.toml: one table for each test."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean
from mentals.lang.names import fold
from mentals.lang.output import validate_answer
from mentals.lang.program import Code, Instruction, Program, Skill

Texts = str | list[str]
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*?)`(.*)", re.DOTALL)


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


class _Table(Struct, forbid_unknown_fields=True):
    """A mistyped key must not turn into a check that cannot fail."""


class Pattern(_Table):
    """What a text must be like. A plain string in its place must equal the text."""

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
    name: str
    arguments: dict[str, str | int | float | bool | Pattern] = {}


class Expect(_Table):
    exit: int = 0
    output: str | Pattern | None = None
    error: str | Pattern | None = None
    files: dict[str, str | Pattern | bool] = {}  # a boolean: whether it exists
    calls: list[str | ExpectedCall] = []  # in this order, among any others
    call_counts: dict[str, Annotated[int, Meta(ge=0)]] = {}

    def ordered_calls(self) -> list[ExpectedCall]:
        return [ExpectedCall(each) if isinstance(each, str) else each for each in self.calls]


class Copy(_Table):
    source: str = field(name="from")  # a file or a folder, from the test file's folder


class Failure(_Table):
    fails: str


class Case(_Table):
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
    """Raises UsageError, also for a name that the agent does not have."""
    if not isinstance(table, dict):
        raise UsageError("it is no table", "start each test with a line such as [its_name]")
    try:
        case = msgspec.convert(table, Case)
    except msgspec.ValidationError as error:
        raise _explained(str(error)) from None
    program = program.starting_at(case.instruction)
    if not program.servers():  # whose tools only a run can tell
        check_names(case, program, program.tools())
    for name, results in case.results_by_name().items():
        if name == program.root.key.name:
            raise UsageError(f"`{name}` is what is tested, and cannot have a stand-in")
        for it in (each for each in program.reachable() if fold(each.name) == name):
            if isinstance(it.body, Skill):
                raise UsageError(
                    f"`{name}` is a skill, which only gives its text, and has no stand-in"
                )
            for result in () if isinstance(it.body, Code) else results:
                _check_answer(it, result)
    return case


def check_names(case: Case, program: Program, tools: Iterable[str]) -> None:
    names = {fold(name): name for name in [*tools, *(each.name for each in program.reachable())]}
    for name in _names_in(case):
        if fold(name) not in names:
            hint = did_you_mean(name, names.values()) or f"it reaches: {', '.join(names.values())}"
            raise UsageError(f"`{program.root.name}` can never call `{name}`", hint)


def _check_answer(it: Instruction, stand_in: str | Failure) -> None:
    if isinstance(stand_in, Failure):
        raise UsageError(
            f"`{it.name}` asks a model, and only a stand-in for a tool or code `fails`"
        )
    try:
        if it.output:
            validate_answer(stand_in, it.output)
    except ValueError as fault:
        raise UsageError(
            f"the stand-in for `{it.name}` does not fit its `output`: {fault}"
        ) from None


def _names_in(case: Case) -> Iterator[str]:
    yield from case.stand_ins
    yield from case.expect.call_counts
    yield from (call.name for call in case.expect.ordered_calls())


def _explained(fault: str) -> UsageError:
    fault = fault.replace("`$.", "`").replace("[...]", ".*")
    if not (unknown := _UNKNOWN_KEY.fullmatch(fault)):
        return UsageError(fault[0].lower() + fault[1:])
    key, place = unknown.groups()
    if not place and key in Expect.__struct_fields__:
        return UsageError(f"unknown key `{key}`", f"did you mean `expect.{key}`?")
    keys = [each for table in _Table.__subclasses__() for each in table.__struct_encode_fields__]
    hint = did_you_mean(key, (each for each in keys if each != key))
    return UsageError(f"unknown key `{key}`{place}", hint)
