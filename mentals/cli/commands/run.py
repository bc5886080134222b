"""`mentals run` and `mentals chat` turn a command line into a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from mentals.base.errors import UsageError
from mentals.base.text import as_text
from mentals.cli.agent import (
    file_and_start,
    load_agent,
    take_positionals,
    variable_flags,
    write_help,
)
from mentals.cli.argv import first_word, has_option, require_values
from mentals.cli.options import (
    PATH,
    assignment,
    built_in_flags,
    run_options,
    settings_in,
    working_folder,
)
from mentals.lang.instruction import ROOT, Key
from mentals.lang.program import Variable
from mentals.lang.sources import MAIN

if TYPE_CHECKING:
    from mentals.cli.runners.run import Invocation
    from mentals.run.spec import RunSpec

_PROGRAM, _VARIABLES = "program", "variables"  # keys of click's `ctx.meta`
_CHAT_OPTIONS = [each for each in run_options() if each.name not in ("inputs", "record", "attach")]


class _Run(click.Command):
    """This command reads the agent's file before its options, since variables are options too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_VARIABLES] = {}
        if (at := first_word(args, self)) is not None:
            file, start = file_and_start(args[at])
            # Only a model can be shown an attachment.
            interpret = any(has_option(args, self, each) for each in ("--interpret", "--attach"))
            try:
                ctx.meta[_PROGRAM] = load_agent(file, interpret=interpret, start=start)
            except UsageError:
                if not ctx.resilient_parsing:
                    raise
        if not ctx.resilient_parsing:
            require_values(args, self.get_params(ctx))
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        program = ctx.meta.get(_PROGRAM)
        if program is None:
            return self.params
        flags, variables = variable_flags(program).items(), program.variables
        own = (_variable_option(at, variables[name], each) for at, (name, each) in enumerate(flags))
        return [*self.params, *own]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if _PROGRAM in ctx.meta:
            write_help(ctx.meta[_PROGRAM], formatter)
        else:
            super().format_help(ctx, formatter)


def _variable_option(index: int, variable: Variable, flags: Sequence[str]) -> click.Option:
    def store(ctx: click.Context, param: click.Parameter, value: str | bool | None) -> None:
        if value is not None:
            ctx.meta[_VARIABLES][variable.name] = as_text(value)

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        return [each for each in variable.choices if each.startswith(start)]

    if variable.type == "boolean" and not variable.is_positional:
        opposite = f"--no-{flags[0][2:]}"
        flags = [flags[0] if opposite in built_in_flags() else f"{flags[0]}/{opposite}", *flags[1:]]
    return click.Option(
        [*flags, f"variable_{index}"],  # click's own name for it clashes with no other option's
        is_flag=(variable.type == "boolean" and not variable.is_positional) or None,
        default=None,
        expose_value=False,
        callback=store,
        shell_complete=complete if variable.choices else None,
    )


def _complete_word(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    """Offer the choices of the next positional, or else files."""
    if program := ctx.meta.get(_PROGRAM):
        words = [*(ctx.params.get("words") or ()), start]
        with suppress(UsageError):
            taken, rest = take_positionals(program, words, {})
            if not rest and (choices := program.variables[list(taken)[-1]].choices):
                return [CompletionItem(each) for each in choices if each.startswith(start)]
    return [CompletionItem(start, "file")]


@click.command(cls=_Run, params=list(run_options()), add_help_option=False)
@click.argument("file", type=PATH)
@click.argument("words", nargs=-1, type=PATH, metavar="[INPUT]...", shell_complete=_complete_word)
@click.pass_context
def run(ctx: click.Context, /, **given: Any) -> int:
    """Run an agent. `mentals FILE` is the same."""
    from mentals.cli.runners.run import run_agent
    from mentals.journal.recorder import new_recorder

    if given["no_record"] and given["record"] is not None:
        raise UsageError("--record and --no-record contradict each other")
    if given["record"] == "":
        raise UsageError("--record needs a file's name, and got an empty one")
    spec, invocation = _from_options(ctx, given)
    if not given["no_record"]:
        spec = replace(spec, recorder=new_recorder(given["record"], spec.program.file, spec.folder))
    return run_agent(spec, invocation)


@click.command(cls=_Run, params=list(_CHAT_OPTIONS), add_help_option=False)
@click.argument("file", type=PATH)
@click.pass_context
def chat(ctx: click.Context, /, **given: Any) -> int:
    """Talk with an agent: each line is the input of one run on the same thread."""
    from mentals.cli.runners.chat import run_chat

    return run_chat(*_from_options(ctx, given), records=not given["no_record"])


def _from_options(ctx: click.Context, given: dict[str, Any]) -> tuple["RunSpec", "Invocation"]:
    from mentals.cli.runners.run import Invocation
    from mentals.config.load import load_config
    from mentals.run.inputs import read_extra_inputs
    from mentals.run.spec import RunSpec

    program = ctx.meta[_PROGRAM]
    from_options = ctx.meta[_VARIABLES] | dict(map(assignment, given["pairs"]))
    variables, words = take_positionals(program, given.get("words", ()), from_options)
    invocation = Invocation(
        debug=given["debug"],
        quiet=given["quiet"] and not given["debug"],
        as_json=given["as_json"],
        thread=given["thread"],
        variables=variables,
        input_options=given.get("inputs", ()),
        words=words,
        events=given["events"],
    )
    config = load_config(settings_in(given), given["config"], Path(program.file), working_folder())
    root = program.instructions.get(Key(MAIN, ROOT))
    if root and root is not program.root and root.confirm and not config.sandbox.confirm:
        message = f"root's `confirm` would not hold for a run that starts at `{program.root.name}`"
        raise UsageError(message, "pass --confirm")
    extras = read_extra_inputs(given.get("attach", ()), given["instructions"], config)
    return RunSpec(program, config, Path.cwd(), extras=extras), invocation
