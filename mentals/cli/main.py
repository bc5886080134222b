"""This module finds the subcommand, and turns each way of ending into an exit status."""

import os
import re
from collections.abc import Sequence

import click
from click.shell_completion import CompletionItem

from mentals.base.errors import MentalsError, UsageError
from mentals.base.text import closest
from mentals.cli.argv import first_word, innermost_command, require_values, wants_run_result
from mentals.cli.commands.batch import batch, worker
from mentals.cli.commands.check import check
from mentals.cli.commands.compile import compile
from mentals.cli.commands.completion import completion
from mentals.cli.commands.doctor import doctor
from mentals.cli.commands.eval import eval
from mentals.cli.commands.lock import lock
from mentals.cli.commands.lsp import lsp
from mentals.cli.commands.mcp import mcp
from mentals.cli.commands.memory import memory
from mentals.cli.commands.new import new
from mentals.cli.commands.rerun import rerun
from mentals.cli.commands.resume import replay, resume
from mentals.cli.commands.run import chat, run
from mentals.cli.commands.runs import runs, show
from mentals.cli.commands.serve import discord, serve
from mentals.cli.commands.test import test
from mentals.cli.commands.threads import threads
from mentals.cli.options import help_option, version_option
from mentals.cli.render import report
from mentals.cli.terminal import signals
from mentals.cli.terminal.streams import reserve_standard_streams, write_stderr

INTERNAL_ERROR = 70  # EX_SOFTWARE: a bug in mentals must not read as an agent's `fail`


def _is_file(word: str) -> bool:
    return "/" in word or bool(re.search(r"\.(gen|md|markdown|prompt)(#.+)?$", word, re.IGNORECASE))


class _Commands(click.Group):
    """This group takes `mentals FILE` for `mentals run FILE`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put the subcommand first."""
        at = first_word(args, self)
        if at is None or args[at] not in self.commands:  # a variable may be named like a switch
            at = first_word(args, run)
        if at is None:
            if not set(args) <= {"-h", "--help", "--version"}:
                args = ["run", *args]
        elif _is_file(args[at]):
            args = ["run", *args]
        elif args[at] in self.commands:
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif not ctx.resilient_parsing:
            # A mistyped option takes the file for its value: then that is the fault to name.
            run.make_parser(click.Context(run)).parse_args(args[:at])
            raise self._unknown(args[at])
        if not ctx.resilient_parsing:
            require_values(args, innermost_command(args, self).params)
        return super().parse_args(ctx, args)

    def _unknown(self, word: str) -> UsageError:
        near = closest(word, self.commands, cutoff=0.7)
        if near and not os.path.exists(word):
            return UsageError(f"`{word}` is not a command", f"did you mean `{near}`?")
        file = f"{word}.gen" if os.path.exists(f"{word}.gen") else f"./{word}"
        return UsageError(f"`{word}` is not a command", f"to run an agent's file: mentals {file}")

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return run.shell_complete(click.Context(run), incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, "file")]

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage("mentals", "FILE [INPUT...] [OPTIONS]")
        formatter.write_usage("mentals", "COMMAND ...", prefix="       ")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        run.format_options(click.Context(run), formatter)
        self.format_commands(ctx, formatter)


@click.group(
    cls=_Commands,
    commands=[
        *(run, chat, new, check, compile, lock, test, resume, rerun, runs, show, replay),
        *(batch, eval, worker, serve, discord, mcp, memory, threads, doctor, completion, lsp),
    ],
    params=[version_option(), help_option()],
    add_help_option=False,
    epilog="Exit status: 0 returned, 1 the agent failed, 2 bad usage, configuration or source, "
    "3 the endpoint failed, 4 a limit was reached, 75 waiting for a person.",
)
def mentals() -> None:
    """Run an agent written in Markdown. `mentals FILE --help` describes the agent itself."""


def run_command(args: Sequence[str]) -> int:
    reserve_standard_streams()
    signals.raise_on_signals()
    try:
        try:
            return int(mentals.main(args, "mentals", standalone_mode=False) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            write_stderr([(error.format_message(), "")])
            return UsageError.exit_code
        except click.ClickException as error:
            raise UsageError(error.format_message(), "see mentals --help") from None
        except signals.Stop as stop:
            raise stop.error from None
    except MentalsError as error:
        report.show_early_error(error, as_json=wants_run_result(args, mentals))
        return error.exit_code
    except Exception:
        import traceback

        write_stderr([(traceback.format_exc(), ""), ("mentals: this is a bug in mentals", "red")])
        return INTERNAL_ERROR
