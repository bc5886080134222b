"""`mentals mcp` logs in to MCP servers and out again, or serves agents as MCP tools."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from mentals.base.errors import MentalsError
from mentals.cli import options
from mentals.cli.argv import first_word, require_values
from mentals.cli.commands import serve
from mentals.cli.render.report import say, show_config_notices, warn

if TYPE_CHECKING:
    from mentals.config.load import Config

LOGIN_SECONDS = 300
SECRET_VARIABLE = "MCP_CLIENT_SECRET"  # an option's value would show in the list of processes


class _Commands(click.Group):
    """This group takes `mentals mcp FILE` for `mentals mcp serve FILE`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put the subcommand first."""
        at = first_word(args, self)
        if at is not None and args[at] in self.commands:
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif not set(args) <= {"-h", "--help"}:
            args = ["serve", *args]
        if args and args[0] in self.commands and not ctx.resilient_parsing:
            require_values(args, self.commands[args[0]].params)
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return serve.mcp.shell_complete(click.Context(serve.mcp), incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, "file")]


@options.command(
    click.Option(["--no-browser"], is_flag=True, help="Only print the address to open."),
    click.Option(
        ["--scope", "scopes"], multiple=True, metavar="SCOPE", help="Ask for this permission too."
    ),
    click.Option(
        ["--client-id"],
        metavar="ID",
        help=f"Use an application that you registered. Any secret is in {SECRET_VARIABLE}.",
    ),
    click.Option(
        ["--port"],
        type=click.IntRange(0, 65535),
        default=0,
        metavar="N",
        help="Take the redirect on this port (default: any).",
    ),
    click.Option(
        ["--timeout", "seconds"],
        type=options.NumberRange(0, 1e9, min_open=True),
        default=LOGIN_SECONDS,
        metavar="SECONDS",
        help=f"Wait this long for you (default {LOGIN_SECONDS}).",
    ),
    options.config_option(),
)
@click.argument("name")
def login(
    name: str,
    no_browser: bool,
    scopes: Sequence[str],
    client_id: str | None,
    port: int,
    seconds: float,
    config: Path | None,
) -> int:
    """Log in to the MCP server of [mcp.NAME], with OAuth."""
    settings = _load_config(config)
    import asyncio

    from mentals.base.addresses import without_secrets
    from mentals.cli.terminal.login import LoginPrompt
    from mentals.cli.terminal.stopping import until_stopped
    from mentals.tools.mcp.login import LoginOptions, log_in

    name = name.lower()
    chosen = LoginOptions(
        scopes=" ".join(scopes).split(),
        port=port,
        seconds=seconds,
        client_id=client_id,
        client_secret=os.environ.get(SECRET_VARIABLE, "").strip() or None,
    )
    url = settings.secrets.hide(without_secrets(settings.server(name).url or ""))
    prompt = LoginPrompt(url, may_open_browser=not no_browser)
    if error := asyncio.run(until_stopped(log_in(name, settings, chosen, prompt))):
        raise error
    say(f"logged in to `{name}`")
    return 0


@options.command(options.config_option())
@click.argument("name")
def logout(name: str, config: Path | None) -> int:
    """Delete the login to the MCP server of [mcp.NAME], and revoke its tokens."""
    settings = _load_config(config)
    import asyncio

    from mentals.cli.terminal.stopping import until_stopped
    from mentals.tools.mcp.login import log_out

    result = asyncio.run(until_stopped(log_out(name.lower(), settings)))
    if isinstance(result, MentalsError):
        raise result
    say(f"there is no login to `{name}`" if result == "absent" else f"logged out of `{name}`")
    if result == "deleted":
        warn("the server has not revoked the tokens; you can do that in your account there")
    return 0


def _load_config(file: Path | None) -> "Config":
    from mentals.base.extras import require_extra
    from mentals.config.load import load_config

    require_extra("mcp", "an MCP server")
    config = load_config({}, file, None, options.working_folder())
    show_config_notices(config)
    return config


mcp = _Commands(
    "mcp",
    commands={"serve": serve.mcp, "login": login, "logout": logout},
    help="Offer agents as MCP tools, or log in to an MCP server.\n\n"
    "`mentals mcp FILE` is short for `mentals mcp serve FILE`.",
    **options.with_help(),
)
