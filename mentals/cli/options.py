"""The options that commands share."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import click

import mentals
from mentals.base.errors import UsageError
from mentals.cli.terminal.streams import write_stdout
from mentals.lang.program import INPUT

# These override the configuration, which checks their values.
SETTINGS = {
    "model": ("NAME", "The model: `local`, PROVIDER/NAME, a GGUF file, or a name at the endpoint."),
    "endpoint": ("URL", "An OpenAI-compatible server."),
    "protocol": ("text|tools|schema", "How calls travel."),
    "max_steps": ("N", "Stop after N model replies (default 200)."),
    "max_tokens": ("N", "Stop after N tokens, read and written."),
    "max_cost": ("AMOUNT", "Stop at this cost. Needs prices in the configuration."),
    "max_depth": ("N", "Allow N nested instructions (default 50)."),
    "timeout": ("SECONDS", "Stop after this long."),
    "concurrency": ("N", "Let N requests and calls overlap (default 8)."),
}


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
        click.Option(
            ["--record"],
            type=click.Path(readable=False),
            metavar="FILE",
            help="Put the run's journal in this new file.",
        ),
        click.Option(["--no-record"], is_flag=True, help="Keep no journal."),
        *configuring(),
        version_option(),
        help_option(),
    )


def configuring(*without: str) -> list[click.Option]:
    """Those of every command that runs agents, but for the settings that are named."""
    settings = (setting_option(key) for key in SETTINGS if key not in without)
    return [config_option(), *settings, *_rule_options()]


def _rule_options() -> list[click.Option]:
    """Each is named for its key of [sandbox]."""

    def many(flag: str, metavar: str, help: str) -> click.Option:
        kind = click.Path(readable=False) if metavar == "PATH" else None
        return click.Option([flag], multiple=True, type=kind, metavar=metavar, help=help)

    return [
        click.Option(["--sandbox", "enabled"], is_flag=True, help="Confine commands and files."),
        many("--allow-read", "PATH", "Let the sandbox read this too."),
        many("--allow-write", "PATH", "Let the sandbox write this too."),
        many("--allow-env", "NAME", "Let the sandbox have this variable."),
        click.Option(["--allow-net"], is_flag=True, help="Let the sandbox use the network."),
        many("--deny", "NAME,...", "Refuse an agent that can reach these tools or kinds."),
        click.Option(["--confirm"], is_flag=True, help="Ask before each call with effects."),
    ]


def settings_in(given: dict[str, Any]) -> dict[str, Any]:
    """Takes the options that are settings out of a command's arguments."""
    rules = {name: given.pop(name) for option in _rule_options() if (name := option.name)}
    lists = {
        key: list(each) if type(each) is tuple else each for key, each in rules.items() if each
    }
    return {key: given.pop(key) for key in SETTINGS if key in given} | lists


def instructions_option() -> click.Option:
    return _files_option("--instructions", "Add a file such as AGENTS.md to every instruction.")


def _files_option(flag: str, help: str) -> click.Option:
    kind = click.Path(readable=False, path_type=Path)
    return click.Option([flag], multiple=True, type=kind, metavar="FILE", help=help)


def with_help(*options: click.Option) -> dict[str, Any]:
    """The arguments of a command whose help goes through our own stdout."""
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
        type=click.Path(readable=False),
        callback=lambda _, __, name: Path(name) if name else None,
        metavar="FILE",
        help="Read this in place of ./config.toml.",
    )


def setting_option(key: str) -> click.Option:
    metavar, help = SETTINGS[key]
    choices = metavar.split("|") if "|" in metavar else []
    return click.Option(
        ["--" + key.replace("_", "-")],
        metavar=metavar,
        help=help,
        shell_complete=lambda _, __, start: [word for word in choices if word.startswith(start)],
    )


def built_in_flags() -> set[str]:
    return {name for option in run_options() for name in option.opts}


def assignment(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals or not name.strip():
        raise UsageError(f"bad value `{pair}` for --var", "expected NAME=VALUE")
    if name == INPUT:
        raise UsageError("`input` is not set with --var", "use --input TEXT")
    return name.strip(), value


def working_folder() -> Path:
    try:
        Path.cwd()
    except OSError:
        raise UsageError("the current folder no longer exists") from None
    return Path()
