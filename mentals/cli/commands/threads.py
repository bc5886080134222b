"""`mentals threads` lists, shows and deletes stored threads."""

from collections.abc import Sequence
from pathlib import Path

import click

from mentals.base.errors import MentalsError, UsageError
from mentals.cli.argv import prints_own_json
from mentals.cli.options import config_option, json_option, with_help, working_folder
from mentals.cli.render.report import show_error
from mentals.cli.terminal.streams import write_stdout, write_table


@prints_own_json
@click.group(cls=click.Group, invoke_without_command=True, **with_help(json_option()))
@click.pass_context
def threads(ctx: click.Context, as_json: bool) -> int:
    """List, show and delete the threads of --thread."""
    ctx.default_map = {name: {"as_json": as_json} for name in ("list", "show")}
    return 0 if ctx.invoked_subcommand else int(ctx.invoke(list_threads, as_json=as_json))


@threads.command("list", **with_help(json_option()))
def list_threads(as_json: bool) -> int:
    """List the threads, the latest first."""
    from mentals.run.threads import read, stored_paths

    status, records = 0, []
    for path in stored_paths():
        try:
            records.append(read(path))
        except MentalsError as error:
            show_error(error)
            status = error.exit_code
    records.sort(key=lambda record: record.updated, reverse=True)
    rows = [
        {
            "name": record.name,
            "runs": record.runs,
            "notes": len(record.notes),
            "updated": record.updated,
            "agent": record.agent,
        }
        for record in records
    ]
    write_table(rows, as_json)
    return status


@threads.command(**with_help(json_option()))
@click.argument("name")
def show(name: str, as_json: bool) -> None:
    """Print a thread's notes and conversations."""
    from mentals.cli.render.transcript import transcript
    from mentals.run import threads

    record = threads.read(threads.path_of_stored(name))
    write_stdout(threads.as_json(record) if as_json else "\n".join(transcript(record)))


@threads.command(**with_help(config_option()))
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def delete(names: Sequence[str], config: Path | None) -> int:
    """Delete threads, with their notes and the journals of their runs."""
    from mentals.cli.render.views import View
    from mentals.config.load import load_config
    from mentals.run.deletion import delete_thread_and_runs

    status = 0
    for name in names:
        try:
            loaded = load_config({}, config, None, working_folder())
            delete_thread_and_runs(name, loaded, View().show)
        except UsageError as error:
            show_error(error)
            status = error.exit_code
    return status
