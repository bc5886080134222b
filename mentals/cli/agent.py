"""An agent is a command of its own, with its variables as flags and with its own help."""

from pathlib import Path

import click

from mentals.base.signatures import native_signatures
from mentals.base.text import one_line
from mentals.cli.options import built_in_flags
from mentals.lang.instruction import Code, fill
from mentals.lang.program import Program


def load_agent(path: Path, needs_root: bool = True, interpret: bool = False) -> Program:
    from mentals.run.loader import load_program

    return load_program(
        path, taken_flags=built_in_flags(), needs_root=needs_root, interpret=interpret
    )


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
    formatter.write_usage(f"mentals {program.file}", "[INPUT...] [OPTIONS]")
    if program.help:
        formatter.write(f"\n{program.help}\n")
    if program.takes_input():
        with formatter.section("Input, as words or on stdin"):
            formatter.write_text(fill(program.root.input or ("any text (optional)",), {}))
    flags = variable_flags(program)
    variables = []
    for name, default, _ in program.variables.values():
        usage = f"{flags[name][0]} VALUE" if name in flags else f"--var {name}=VALUE"
        remark = f"default: {one_line(default, 60)}" if default else ""
        variables.append((usage, "required" if default == "" else remark))
    native = {name: each.description for name, each in native_signatures().items()}
    tools = [(name, native.get(name, "From an MCP server.")) for name in program.tools()]
    code = [
        (f"{each.name} ({each.body.language})", one_line(fill(each.description, {}), 200))
        for each in program.reachable()
        if isinstance(each.body, Code)
    ]
    for title, rows in (("Variables", variables), ("Tools", tools), ("Code", code)):
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
    formatter.write("\nFor the options that every agent takes, see mentals --help.\n")
