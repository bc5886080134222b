"""`mentals check`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mentals.cli.agent import load_agent
from mentals.cli.options import command
from mentals.cli.report import show_diagnostics, show_error
from mentals.cli.streams import write_stdout
from mentals.errors import UsageError
from mentals.lang.graph import mermaid


@command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(readable=False), metavar="FILE..."
)
@click.option("--graph", is_flag=True, help="Print the call graph as Mermaid.")
def check(files: Sequence[str], graph: bool) -> int:
    """Show source errors and warnings. No model is asked."""
    status = 0
    for file in files:
        try:
            program = load_agent(Path(file))
        except UsageError as error:
            show_error(error)
            status = error.exit_code
            continue
        show_diagnostics(program.warnings)
        if graph:
            write_stdout(mermaid(program))
    return status
