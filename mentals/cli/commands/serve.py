"""These commands offer agents over HTTP, on Discord and as MCP tools."""

import os
import re
from collections.abc import Coroutine, Sequence
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mentals
from mentals.base.errors import Interrupted, MentalsError, Terminated, UsageError
from mentals.base.text import count, one_line
from mentals.cli import options
from mentals.cli.render.report import say, show_diagnostics, warn
from mentals.cli.terminal.streams import write_stderr, write_stdout

if TYPE_CHECKING:
    from mentals.server.agents import Agents

PORT, MOST_RUNS = 8000, 256
_SHARED_OPTIONS = [
    options.interpret_option(),
    options.var_option(),
    options.quiet_option("Show only errors on stderr."),
    *options.configuring(),
]
_paths = click.argument(
    "paths", nargs=-1, required=True, type=options.PATH, metavar="FILE|FOLDER..."
)


@options.command(
    click.Option(["--host"], default="127.0.0.1", help="Listen here (default 127.0.0.1)."),
    click.Option(
        ["--port"],
        type=click.IntRange(0, 65535),
        default=PORT,
        metavar="N",
        help=f"Listen on this port (default {PORT}; 0 for any).",
    ),
    click.Option(
        ["--allow-host", "names"], multiple=True, metavar="NAME", help="Answer to this name too."
    ),
    click.Option(
        ["--max-runs"],
        type=click.IntRange(1),
        default=MOST_RUNS,
        metavar="N",
        help=f"Let N runs be under way at once (default {MOST_RUNS}).",
    ),
    *_SHARED_OPTIONS,
)
@_paths
def serve(host: str, port: int, names: Sequence[str], max_runs: int, **given: Any) -> int:
    """Serve agents: a web page, a chat API and Agent Protocol."""
    from mentals.base.extras import require_extra

    require_extra("server", "mentals serve")
    if not host.strip():
        raise UsageError("--host is empty", "for every address, write 0.0.0.0")
    token, is_generated = _token()
    agents = _load_agents(given)
    from mentals.base.addresses import is_loopback_host
    from mentals.server import app
    from mentals.server.service import Service

    log = partial(_log, given["quiet"])

    def ready() -> None:
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"[{shown}]" if ":" in shown else shown
        log(f"serving {count(len(agents), 'agent')}; Ctrl-C stops")
        if not is_loopback_host(host):
            warn("other machines can reach this server, and the token travels unencrypted")
        link = f"http://{address}:{listener.getsockname()[1]}/"
        write_stdout(f"{link}#token={token}" if is_generated else link)

    service = Service(agents, max_runs, log)
    with closing(service.store), app.listen(host, port) as listener:
        return _until_stopped(app.serve(service, listener, token, host, names, ready), agents)


@options.command(*_SHARED_OPTIONS)
@_paths
def mcp(**given: Any) -> int:
    """Offer agents as MCP tools, over stdio."""
    from mentals.base.extras import require_extra

    require_extra("mcp", "mentals mcp")
    agents = _load_agents(given)
    from mentals.run.deny_rules import remove_from_import_path
    from mentals.server.mcp import McpServer

    if any(agent.config.sandbox.enabled for agent in agents.values()):
        remove_from_import_path(Path.cwd())
    return _until_stopped(McpServer(agents).serve(mentals.__version__), agents)


def _ids_option(flag: str, name: str, help: str) -> click.Option:
    return click.Option(
        [flag, name], type=click.IntRange(1), multiple=True, metavar="ID", help=help
    )


@options.command(
    _ids_option("--allow-user", "users", "Answer this user, anywhere."),
    _ids_option("--allow-channel", "channels", "Answer everybody in this channel and its threads."),
    *_SHARED_OPTIONS,
)
@click.argument("file", type=options.PATH)
def discord(file: str, users: Sequence[int], channels: Sequence[int], **given: Any) -> int:
    """Run an agent as a Discord bot."""
    from mentals.base.extras import require_extra
    from mentals.config.secrets import DISCORD_TOKEN_VARIABLE

    require_extra("discord", "mentals discord")
    if not (users or channels):
        hint = "pass --allow-user ID or --allow-channel ID; Discord's Developer Mode shows the ids"
        raise UsageError("the bot would serve nobody", hint)
    token = os.environ.get(DISCORD_TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        hint = "set it to the token on your application's Bot page"
        raise UsageError(f"{DISCORD_TOKEN_VARIABLE} holds no token", hint)
    if os.path.isdir(file):
        raise UsageError(f"{file} is a folder", "a bot runs one agent, so name its file")
    agents = _load_agents(given | {"paths": [file]})
    (agent,) = agents.values()
    agent.variables({})  # raises for one that needs a value
    from mentals.server.discord.bot import Allowed, Bot
    from mentals.server.discord.state import open_state
    from mentals.server.service import Service

    def log(text: str) -> None:
        _log(given["quiet"], agent.clean(text))

    service = Service(agents, MOST_RUNS, log)
    with closing(service.store), open_state(agent.path) as state:
        bot = Bot(service, agent, state, Allowed(users, channels), log)
        return _until_stopped(bot.serve(token), agents)


def _log(is_quiet: bool, text: str) -> None:
    if not is_quiet:
        write_stderr([(text, "dim")])


def _token() -> tuple[str, bool]:
    """Return the token, and whether it is new. In the environment, it is masked like any key."""
    import secrets

    from mentals.config.secrets import TOKEN_VARIABLE

    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", given):
        raise UsageError(f"bad value for {TOKEN_VARIABLE}", "expected plain ASCII, without spaces")
    os.environ[TOKEN_VARIABLE] = token = given or secrets.token_urlsafe(24)
    return token, not given


def _load_agents(given: dict[str, Any]) -> "Agents":
    from mentals.server.agents import Agents

    def left_out(path: Path, error: UsageError) -> None:
        warn(f"{path} is left out: {one_line(error.message, 300)}")

    options.working_folder()
    if "" in given["paths"]:
        raise UsageError("a path is empty", "for the current folder, write .")
    presets = dict(map(options.assignment, given["pairs"]))
    agents = Agents(options.settings_in(given), given["config"], presets, given["interpret"])
    agents.load([Path(each) for each in given["paths"]], left_out)
    configs = [agents.config, *(agent.config for agent in agents.values())]
    for text in dict.fromkeys(text for config in configs for text in config.notices):
        say(text)
    if not given["quiet"]:
        show_diagnostics(each for agent in agents.values() for each in agent.program.warnings)
    return agents


def _until_stopped(serving: Coroutine[None, None, None], agents: "Agents") -> int:
    import asyncio

    from mentals.cli.terminal.stopping import until_stopped

    async def run() -> MentalsError | None:
        async with aclosing(agents):
            return await until_stopped(serving)

    error = asyncio.run(run())
    if error and not isinstance(error, Interrupted | Terminated):
        raise error
    return error.exit_code if error else 0
