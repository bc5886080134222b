"""`mentals compile` turns the procedures of an agent into flows."""

from typing import Any

import click

from mentals.cli import options
from mentals.cli.commands.batch import jobs_option
from mentals.cli.commands.eval import label_options

ATTEMPTS = 6


@options.command(
    click.Option(["--check"], is_flag=True, help="Only exit 1 if a flow is out of date."),
    click.Option(
        ["--compiler"], metavar="MODEL", help="Have this model write, and --model run the trials."
    ),
    click.Option(
        ["--attempts"],
        type=click.IntRange(1, 100),
        default=ATTEMPTS,
        metavar="N",
        help=f"Ask for each flow at most N times (default {ATTEMPTS}).",
    ),
    click.Option(
        ["--examples"], type=options.PATH, metavar="TABLE", help="Try the flows on these rows."
    ),
    *label_options(is_required=False),
    click.Option(["--allow-mcp"], is_flag=True, help="Let trials call MCP tools."),
    click.Option(["--no-sandbox"], is_flag=True, help="Let trials run outside the sandbox."),
    options.var_option("Set a variable for the examples."),
    jobs_option(),
    options.quiet_option(),
    *options.configuring("concurrency"),
)
@click.argument("file", type=options.PATH)
def compile(**given: Any) -> int:
    """Have a model turn an agent's procedures into flows, and check them."""
    from mentals.cli.runners.compile import run_compile

    return run_compile(given)
