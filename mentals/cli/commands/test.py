"""`mentals test` runs the tests of agents."""

from collections.abc import Sequence
from typing import Any

import click

from mentals.base.errors import UsageError
from mentals.cli.options import (
    PATH,
    command,
    configuring,
    interpret_option,
    settings_in,
    view_options,
)


@command(
    click.Option(["--update"], is_flag=True, help="Record the tests on the real model."),
    click.Option(["--live"], is_flag=True, help="Run them on the real model, and record nothing."),
    click.Option(
        ["--repeat"], type=click.IntRange(1), metavar="N", help="With --live: N times each."
    ),
    click.Option(
        ["--model", "models"], multiple=True, metavar="NAME", help="With --live, one or more."
    ),
    click.Option(
        ["-k", "--only"], multiple=True, metavar="TEXT", help="Only tests with this in the name."
    ),
    click.Option(["--junit"], type=PATH, metavar="FILE", help="Write a report."),
    interpret_option(),
    *view_options(),
    *configuring("model", "concurrency"),
)
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
def test(paths: Sequence[str], **given: Any) -> int:
    """Run the tests in each NAME.test.toml, on their recordings."""
    from mentals.cli.runners.test import TestRun

    if given["update"] and given["live"]:
        raise UsageError("--update and --live contradict each other")
    if not given["live"] and (given["repeat"] or len(given["models"]) > 1):
        raise UsageError("--repeat, and more than one --model, need --live")
    if given["models"] and not (given["live"] or given["update"]):
        raise UsageError("a replay asks no model", "add --live or --update")
    flags = settings_in(given)
    return TestRun(flags, **given).run(paths)
