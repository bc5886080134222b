"""`mentals runs` lists and deletes recorded runs, and `mentals show` draws one."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from mentals.base.errors import MentalsError, UsageError
from mentals.cli.argv import prints_own_json
from mentals.cli.options import command, config_option, json_option, with_help, working_folder
from mentals.cli.render.report import show_error, warn
from mentals.cli.terminal.streams import write_table


def _completions(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    from mentals.journal.runs import LAST, stored

    names = [LAST]
    with suppress(MentalsError):
        names += [location.name for location in stored()]
    found = [CompletionItem(name) for name in names if name.startswith(start)]
    return found or [CompletionItem(start, "file")]


run_argument = click.argument("word", metavar="RUN|FILE", shell_complete=_completions)


@prints_own_json
@click.group(cls=click.Group, invoke_without_command=True, **with_help(json_option()))
@click.pass_context
def runs(ctx: click.Context, as_json: bool) -> int:
    """List the recorded runs, the latest first."""
    ctx.default_map = {"list": {"as_json": as_json}}
    return 0 if ctx.invoked_subcommand else int(ctx.invoke(list_runs, as_json=as_json))


@runs.command("list", **with_help(json_option()))
def list_runs(as_json: bool) -> int:
    """List the recorded runs. `mentals runs` is the same."""
    from mentals.cli.render.recorded_run import run_facts
    from mentals.journal.reading import EmptyJournal
    from mentals.journal.runs import stored, summary

    status, rows = 0, []
    for location in stored():
        try:
            with suppress(EmptyJournal):
                rows.append(run_facts(location, summary(location)))
        except MentalsError as error:
            if location.path.exists():  # or else it has just been pruned
                show_error(error)
                status = error.exit_code
    write_table(rows if as_json else list(map(_row, rows)), as_json)
    return status


def _row(run: dict[str, Any]) -> dict[str, object]:
    usage = run["usage"]
    return {
        "run": run["run"],
        "started": run["started"][:16].replace("T", " "),
        "status": run["status"],
        "steps": usage["steps"],
        "tokens": usage["input_tokens"] + usage["output_tokens"],
        "cost": "-" if usage["cost"] is None else f"{usage['cost']:.4f}",
        "agent": run["agent"],
    }


@runs.command(**with_help(config_option()))
@click.argument("words", nargs=-1, required=True, metavar="RUN...", shell_complete=_completions)
def delete(words: Sequence[str], config: Path | None) -> int:
    """Delete runs, also those that could be resumed."""
    from mentals.cli.render.views import View
    from mentals.config.load import load_config
    from mentals.journal.runs import find, thread_of
    from mentals.run.deletion import delete_note_indexes, delete_runs
    from mentals.run.threads import is_stored

    status, deleted = 0, []
    for word in words:
        try:
            location = find(word, working_folder())
            if not location.is_own:
                raise UsageError(f"{word} is a file, and not a run's id", "delete it with rm")
            thread = thread_of(location)
            delete_runs([location])
        except UsageError as error:
            show_error(error)
            status = error.exit_code
            continue
        deleted.append(location.name)
        if thread and is_stored(thread):
            command = shlex.join(["mentals", "threads", "delete", thread])
            warn(f"the thread of {location} keeps its own history; to delete that too: {command}")
    if deleted:
        delete_note_indexes(load_config({}, config, None, working_folder()), View().show, deleted)
    return status


@prints_own_json
@command(
    click.Option(["--step"], type=int, metavar="N", help="Print the request of this step."),
    json_option(),
)
@run_argument
def show(word: str, step: int | None, as_json: bool) -> None:
    """Draw a run's call tree, with the time and tokens of each instruction."""
    from mentals.cli.render.recorded_run import show_request, show_tree
    from mentals.journal.file import load_journal
    from mentals.journal.runs import find

    location = find(word, working_folder())
    recorded = load_journal(location.path, str(location))
    if step is None:
        show_tree(location, recorded, as_json)
    else:
        show_request(recorded, step, as_json)
