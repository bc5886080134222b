"""This module builds the options that several commands share."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import click

import mentals
from mentals.base.errors import UsageError
from mentals.cli.terminal.streams import write_stdout
from mentals.config.tables import DEFAULTS, FLAGS, flag_of
from mentals.lang.instruction import INPUT

PATH = click.Path(readable=False)  # for completion; mentals itself reports what it cannot read


class NumberRange(click.FloatRange):
    """This range also refuses `nan`, which passes any comparison with a bound."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def help_option() -> click.Option:
    return _printing(["-h", "--help"], "Show this help.", click.Context.get_help)


def version_option() -> click.Option:
    return _printing(["--version"], "Show the version.", lambda _: f"mentals {mentals.__version__}")


def _printing(names: list[str], help: str, text: Callable[[click.Context], str]) -> click.Option:
    def show(ctx: click.Context, param: click.Parameter, value: bool) -> None:
        if value and not ctx.resilient_parsing:
            write_stdout(text(ctx))
            ctx.exit()

    return click.Option(
        names, is_flag=True, is_eager=True, expose_value=False, help=help, callback=show
    )


@cache
def run_options() -> tuple[click.Option, ...]:
    return (
        click.Option(["--input", "inputs"], multiple=True, metavar="TEXT", help="The input."),
        var_option("Set a variable."),
        _files_option("--attach", "Show root an image, or the text of a PDF or another file."),
        instructions_option(),
        *view_options(),
        json_option("Print the result as one JSON object."),
        click.Option(["--thread"], metavar="NAME", help="Keep contexts and notes between runs."),
        events_option(),
        record_option(),
        click.Option(["--no-record"], is_flag=True, help="Keep no journal."),
        interpret_option(),
        *configuring(),
        version_option(),
        help_option(),
    )


def configuring(*without: str) -> list[click.Option]:
    """Return --config and the flag of each setting, except for the keys that are named."""
    return [config_option(), *(setting_option(key) for key in FLAGS if key not in without)]


def settings_in(given: dict[str, Any]) -> dict[str, Any]:
    """Take the settings out of a command's arguments. An unused switch or list sets nothing."""
    values = {key: given.pop(key) for key in FLAGS if key in given}
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in values.items()
        if value not in (False, ())
    }


def record_option() -> click.Option:
    help = "Put the run's journal in this new file."
    return click.Option(["--record"], type=PATH, metavar="FILE", help=help)


def events_option() -> click.Option:
    kind = click.Path(readable=False, path_type=Path)
    help = "Add the run's events to this file, as JSON Lines."
    return click.Option(["--events"], type=kind, metavar="FILE", help=help)


def interpret_option() -> click.Option:
    return click.Option(["--interpret"], is_flag=True, help="Run the prose, and no compiled flow.")


def instructions_option() -> click.Option:
    return _files_option("--instructions", "Add a file such as AGENTS.md to every instruction.")


def _files_option(flag: str, help: str) -> click.Option:
    kind = click.Path(readable=False, path_type=Path)
    return click.Option([flag], multiple=True, type=kind, metavar="FILE", help=help)


def with_help(*options: click.Option) -> dict[str, Any]:
    """Return the arguments for a command whose help goes through mentals' own stdout."""
    return {"params": [*options, help_option()], "add_help_option": False}


def command(*options: click.Option) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(params=[*options, help_option()], add_help_option=False)


def view_options() -> list[click.Option]:
    return [
        click.Option(["-d", "--debug"], is_flag=True, help="Show every step in full on stderr."),
        quiet_option(),
    ]


def quiet_option(help: str = "Show no progress on stderr.") -> click.Option:
    return click.Option(["-q", "--quiet"], is_flag=True, help=help)


def var_option(help: str = "Set a variable's default.") -> click.Option:
    return click.Option(["--var", "pairs"], multiple=True, metavar="NAME=VALUE", help=help)


def json_option(help: str = "Print JSON.") -> click.Option:
    return click.Option(["--json", "as_json"], is_flag=True, help=help)


def config_option() -> click.Option:
    return click.Option(
        ["--config"],
        type=PATH,
        callback=lambda _, __, name: Path(name) if name else None,
        metavar="FILE",
        help="Read this in place of ./config.toml.",
    )


def setting_option(key: str) -> click.Option:
    """Build the option that a setting declares. The configuration checks its value."""
    metavar, help = FLAGS[key]
    names = [flag_of(key), key]
    if not metavar:
        return click.Option(names, is_flag=True, help=help)
    choices = metavar.split("|")

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        return [word for word in choices if word.startswith(start)]

    return click.Option(
        names,
        metavar=metavar,
        help=help,
        multiple=isinstance(DEFAULTS[key], list),
        type=PATH if metavar in ("PATH", "FILE") else None,
        shell_complete=complete if len(choices) > 1 else None,
    )


def built_in_flags() -> set[str]:
    return {name for option in run_options() for name in option.opts}


def assignment(pair: str) -> tuple[str, str]:
    """Split the NAME=VALUE of a --var option."""
    name, equals, value = pair.partition("=")
    if not equals or not name.strip():
        raise UsageError(f"bad value `{pair}` for --var", "expected NAME=VALUE")
    if name == INPUT:
        raise UsageError("`input` is not set with --var", "use --input TEXT")
    return name.strip(), value


def working_folder() -> Path:
    """Return the current folder, or raise UsageError if it has been deleted."""
    try:
        Path.cwd()
    except OSError:
        raise UsageError("the current folder no longer exists") from None
    return Path()
