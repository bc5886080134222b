"""An agent is a command of its own, with its variables as flags and with its own help."""

import os
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

import click

from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import count, one_line
from mentals.cli.options import built_in_flags
from mentals.lang.instruction import ROOT, Code, fill
from mentals.lang.names import is_name
from mentals.lang.program import Program, Variable
from mentals.lang.sources import MAIN

_METAVARS = {"string": "VALUE", "integer": "N", "number": "NUMBER", "boolean": "true|false"}


def load_agent(
    path: Path,
    needs_root: bool = True,
    interpret: bool = False,
    start: str = ROOT,
    is_library: bool = False,
) -> Program:
    from mentals.run.loader import load_program

    return load_program(
        path,
        taken_flags=built_in_flags(),
        needs_root=needs_root,
        interpret=interpret,
        start=start,
        is_library=is_library,
    )


def file_and_start(word: str) -> tuple[Path, str]:
    """Split `FILE#name`, unless a file has that whole name."""
    file, _, name = word.rpartition("#")
    return (
        (Path(file), name)
        if file and is_name(name) and not os.path.exists(word)
        else (Path(word), ROOT)
    )


def take_positionals(
    program: Program, words: Sequence[str], given: Mapping[str, str]
) -> tuple[dict[str, str], Sequence[str]]:
    """Fill the positionals that no option has set, and return the words that are the input."""
    positionals = _positionals(program)
    open_names = [each.name for each in positionals if each.name not in given]
    # A `-` stands for stdin, and so starts the input.
    taken = list(takewhile(lambda word: word != "-", words[: len(open_names)]))
    rest = words[len(taken) :]
    if positionals and rest and rest[0] != "-" and not program.takes_input():
        most = count(len(positionals), "argument")
        message = f"{program.file} takes {most}, so `{rest[0]}` is one too many"
        raise UsageError(message, f"usage: mentals {program.file} {_usage(program)}")
    return {**given, **dict(zip(open_names, taken, strict=False))}, rest


def _positionals(program: Program) -> list[Variable]:
    return [each for each in program.variables_by_file[MAIN].values() if each.is_positional]


def _usage(program: Program) -> str:
    positionals = _positionals(program)
    words = [
        each.name.upper() if each.is_required else f"[{each.name.upper()}]" for each in positionals
    ]
    if program.takes_input() or not positionals:
        words.append("[INPUT...]")
    return " ".join([*words, "[OPTIONS]"])


def _help_row(variable: Variable, flags: Sequence[str], is_positional: bool) -> tuple[str, str]:
    name, default = variable.name, variable.default
    value = "|".join(variable.choices) or _METAVARS[variable.type]
    remark = f"default: {one_line(default, 60)}" if default else ""
    remark = "required" if variable.is_required else remark
    if is_positional:
        return name.upper(), "; ".join(filter(None, ["" if value == "VALUE" else value, remark]))
    if not flags:
        return f"--var {name}={value}", remark
    if variable.type != "boolean":
        return f"{flags[0]} {value}", remark
    return f"{flags[0]}, --no-{flags[0][2:]}" if default == "true" else flags[0], remark


def variable_flags(program: Program) -> dict[str, list[str]]:
    """Map each variable to its flags, with dashes and as written. A built-in option wins."""
    taken = built_in_flags()
    exact = {f"--{name}" for name in program.variables}
    flags = {}
    for name in program.variables:
        dashed = "--" + name.replace("_", "-")
        spellings = [f"--{name}"] if dashed in exact else [dashed, f"--{name}"]
        if free := [flag for flag in spellings if flag not in taken]:
            flags[name] = free
    return flags


def write_help(program: Program, formatter: click.HelpFormatter) -> None:
    formatter.write_usage(f"mentals {program.file}", _usage(program))
    if program.help:
        formatter.write(f"\n{program.help}\n")
    if program.takes_input():
        with formatter.section("Input, as words or on stdin"):
            formatter.write_text(fill(program.root.input or ("any text (optional)",), {}))
    flags = variable_flags(program)
    positionals = _positionals(program)
    arguments = [_help_row(each, (), is_positional=True) for each in positionals]
    others = (each for each in program.variables.values() if each not in positionals)
    variables = [_help_row(each, flags.get(each.name, ()), is_positional=False) for each in others]
    native = {name: each.description for name, each in native_signatures().items()}
    tools = [(name, native.get(name, "From an MCP server.")) for name in program.tools()]
    code = [
        (f"{each.name} ({each.body.language})", one_line(fill(each.description, {}), 200))
        for each in program.reachable()
        if isinstance(each.body, Code)
    ]
    sections = {"Arguments": arguments, "Variables": variables, "Tools": tools, "Code": code}
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
    formatter.write("\nFor the options that every agent takes, see mentals --help.\n")
