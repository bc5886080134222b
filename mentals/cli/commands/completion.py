"""`mentals completion` prints a shell's completion script."""

import click
from click.shell_completion import get_completion_class

from mentals.cli.options import command
from mentals.cli.terminal.streams import write_stdout


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    For bash, put `eval "$(mentals completion bash)"` in ~/.bashrc.
    """
    script = get_completion_class(shell)
    assert script is not None
    write_stdout(script(ctx.find_root().command, {}, "mentals", "_MENTALS_COMPLETE").source())
