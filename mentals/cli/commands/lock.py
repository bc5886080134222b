"""`mentals lock` pins what agents import from git repositories."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from mentals.cli.options import PATH, command
from mentals.cli.render.report import say
from mentals.cli.terminal.streams import write_report


@command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
@click.option("--update", is_flag=True, help="Move these agents' pins to where each ref is now.")
def lock(files: Sequence[str], update: bool) -> int:
    """Pin each import from git to a commit, and show what it may do."""
    from mentals.imports.lock import Locking
    from mentals.imports.summary import describe_imports
    from mentals.run.loader import load_program

    for file in files:
        pins = Locking(Path(os.path.realpath(file)).parent, update)
        program = load_program(Path(file), needs_root=False, lock=pins)
        pins.save()
        if lines := list(describe_imports(program, pins)):
            write_report(*([(line, "")] for line in lines))
        else:
            say(f"{file} imports nothing from git")
    return 0
