"""`mentals batch` runs an agent on many rows, and `mentals worker` serves a queue of them."""

from typing import Any

import click

from mentals.cli import options

MOST_JOBS, TAKEOVER_SECONDS = 1000, 30
_CAPS = ("max_tokens", "max_cost")  # these belong to a batch, and not to its workers


def jobs_option() -> click.Option:
    return click.Option(
        ["-j", "--jobs"],
        type=click.IntRange(1, MOST_JOBS),
        metavar="N",
        help="Run N rows at once (default 8, or 1 on a local model).",
    )


def column_options() -> list[click.Option]:
    return [
        click.Option(
            ["--input-column", "input_columns"],
            multiple=True,
            metavar="NAME",
            help="Take the input from this column; from several, as a JSON object.",
        ),
        click.Option(["--id-column"], metavar="NAME", help="Take each row's id from this column."),
        click.Option(["--sheet"], metavar="NAME", help="Read this sheet of a workbook."),
    ]


def keep_option() -> click.Option:
    help = "Copy this column to the results."
    return click.Option(["--keep"], multiple=True, metavar="COLUMN", help=help)


def _shared_options(is_worker: bool) -> list[click.Option]:
    return [
        jobs_option(),
        click.Option(
            ["--queue"],
            required=is_worker,
            metavar="URL",
            help="The PostgreSQL database in which workers find the rows.",
        ),
        options.quiet_option(),
        *(options.configuring(*_CAPS) if is_worker else options.configuring()),
    ]


@options.command(
    click.Option(
        ["-o", "--out"], type=options.PATH, required=True, help="The results: .jsonl or .csv."
    ),
    click.Option(["--retry-failed"], is_flag=True, help="Run the rows that failed again."),
    click.Option(["--cancel"], is_flag=True, help="Take the rows back from the queue."),
    *column_options(),
    keep_option(),
    options.interpret_option(),
    options.var_option(),
    options.instructions_option(),
    *_shared_options(is_worker=False),
)
@click.argument("file", type=options.PATH)
@click.argument("inputs", type=options.PATH)
def batch(**given: Any) -> int:
    """Run an agent on each row of a table, or each file of a folder."""
    from mentals.cli.runners.batch import run_batch

    return run_batch(given)


@options.command(
    click.Option(
        ["--takeover"],
        type=options.NumberRange(3, 86_400),
        default=TAKEOVER_SECONDS,
        metavar="SECONDS",
        help=f"Take over from a worker that is silent for this long (default {TAKEOVER_SECONDS}).",
    ),
    *_shared_options(is_worker=True),
)
def worker(**given: Any) -> int:
    """Run the rows that `mentals batch --queue` submits."""
    from mentals.cli.runners.batch import run_worker

    return run_worker(given)
