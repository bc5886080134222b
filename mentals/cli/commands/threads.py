"""`mentals threads`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mentals.base.errors import MentalsError, UsageError
from mentals.cli.options import config_option, help_option, json_option, with_help, working_folder
from mentals.cli.render.report import show_error
from mentals.cli.terminal.streams import write_stdout, write_table

if TYPE_CHECKING:
    from mentals.run.threads import ThreadRecord


@click.group(
    params=[json_option(), help_option()], add_help_option=False, invoke_without_command=True
)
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
            "name": r.name,
            "runs": r.runs,
            "notes": len(r.notes),
            "updated": r.updated,
            "agent": r.agent,
        }
        for r in records
    ]
    if as_json:
        write_stdout(json.dumps(rows))
    else:
        write_table(rows)
    return status


@threads.command(**with_help(json_option()))
@click.argument("name")
def show(name: str, as_json: bool) -> None:
    """Print a thread's notes and conversations."""
    from mentals.run import threads

    record = threads.read(threads.path_of_stored(name))
    write_stdout(threads.as_json(record) if as_json else "\n".join(_transcript(record)))


def _transcript(record: "ThreadRecord") -> Iterator[str]:
    from mentals.core.turns import Input, Reply, Result

    def entry(label: str, text: str) -> str:
        return f"{label}: {text}".replace("\n", "\n  ")

    yield from (entry(f"note {note.keyword}", note.content) for note in record.notes)
    for instruction, context in record.contexts.items():
        yield f"# {instruction}"
        for turn in context.turns:
            if not isinstance(turn, Reply):
                for part in turn.parts:
                    if isinstance(part, Input | Result) and part.text:
                        yield entry("input" if isinstance(part, Input) else "result", part.text)
            elif turn.answer is not None:
                yield entry("answer", turn.answer)
            else:
                for call in turn.calls:
                    yield entry(f"call {call.name}", json.dumps(call.arguments, ensure_ascii=False))


@threads.command(**with_help(config_option()))
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def delete(names: Sequence[str], config: Path | None) -> int:
    """Delete threads, with their notes and the journals of their runs."""
    status = 0
    for name in names:
        try:
            _delete(name, config)
        except UsageError as error:
            show_error(error)
            status = error.exit_code
    return status


def _delete(name: str, config_file: Path | None) -> None:
    from mentals.base.text import well_formed
    from mentals.cli.render.views import View
    from mentals.config.load import load_config
    from mentals.journal import runs
    from mentals.run.deletion import delete_note_indexes, delete_runs
    from mentals.run.threads import delete_thread, is_stored, locked_thread, path_of_stored

    config = load_config({}, config_file, None, working_folder())
    with locked_thread(name):
        own_runs = [run for run in runs.stored() if runs.thread_of(run) == well_formed(name)]
        if not own_runs:  # a thread whose runs have all failed has only their journals
            path_of_stored(name)
        delete_runs(own_runs)
        thread_id = delete_thread(name) if is_stored(name) else None
    delete_note_indexes(config, View().show, [run.name for run in own_runs], thread_id)
