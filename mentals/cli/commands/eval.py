"""`mentals eval` scores agents on a labelled table."""

from typing import Any

import click

from mentals.cli import options
from mentals.cli.argv import prints_own_json
from mentals.cli.commands.batch import column_options, jobs_option, keep_option


def label_options(is_required: bool) -> list[click.Option]:
    """Return the options that say how a labelled table is read and how an answer is judged."""
    return [
        click.Option(
            ["--expect"],
            multiple=True,
            required=is_required,
            metavar="[FIELD=]COLUMN",
            help="Compare the answer, or this field of it, with this column.",
        ),
        click.Option(
            ["--extract"], metavar="REGEX", help="Compare only what this finds in the answer."
        ),
        click.Option(
            ["--min", "minimum"],
            type=options.NumberRange(0, 1),
            metavar="SHARE",
            help="Exit 1 below this accuracy, such as 0.9.",
        ),
        *column_options(),
    ]


@prints_own_json
@options.command(
    *label_options(is_required=True),
    keep_option(),
    click.Option(["--model", "models"], multiple=True, metavar="NAME", help="One or more models."),
    click.Option(
        ["-o", "--out"],
        type=options.PATH,
        metavar="FOLDER",
        help="Keep the answers here (default: the table's name with .eval, in this folder).",
    ),
    click.Option(["--retry-failed"], is_flag=True, help="Run the rows that failed again."),
    options.json_option(),
    options.interpret_option(),
    options.var_option(),
    options.instructions_option(),
    jobs_option(),
    options.quiet_option(),
    *options.configuring("model"),
)
@click.argument("files", nargs=-1, required=True, type=options.PATH, metavar="AGENT...")
@click.argument("table", type=options.PATH)
def eval(**given: Any) -> int:
    """Score agents on the labelled rows of a table."""
    from mentals.cli.runners.eval import run_eval

    return run_eval(given)
