"""`mentals resume` and `mentals replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mentals.cli.options import (
    command,
    configuring,
    json_option,
    settings_in,
    view_options,
    working_folder,
)
from mentals.cli.report import show_error
from mentals.cli.runs import run_argument
from mentals.errors import MentalsError, UsageError

if TYPE_CHECKING:
    from mentals.journal.past import Past
    from mentals.journal.runs import Place

_OUTPUT = [*view_options(), json_option("Print the result as one JSON object.")]


@command(
    click.Option(["--answer"], metavar="TEXT", help="Answer the question that was shown."),
    click.Option(
        ["--question"],
        type=int,
        metavar="N",
        help="Refuse the answer unless it is to this one.",
    ),
    *_OUTPUT,
    *configuring(),
)
@run_argument
def resume(word: str, answer: str | None, question: int | None, **given: Any) -> int:
    """Go on with a run that was stopped. No finished step is done again."""
    from mentals.cli.launch import Launch, launch
    from mentals.journal.recorder import reopened
    from mentals.journal.runs import find
    from mentals.resuming import Answer, circumstances

    if question is not None and answer is None:
        raise UsageError("--question needs --answer")
    place = find(word, working_folder())
    with reopened(place) as (recorder, past):
        known = None if answer is None else Answer(past, answer, question)
        if past.is_finished:
            return _play(place, past, given, only_the_end=True)
        if past.given.functions:
            hint = "go on from Python, with agent.resume"
            raise UsageError(f"{place} has Python functions as tools", hint)
        flags = settings_in(given)
        program, config, folder = circumstances(place, past, flags, given["config"], Path())
        it = Launch(
            program,
            config,
            past.given.variables,
            debug=given["debug"],
            quiet=given["quiet"] and not given["debug"],
            as_json=given["as_json"],
            thread=past.thread_name,
            folder=folder,
        )
        return launch(it, recorder, known)


@command(*_OUTPUT)
@run_argument
def replay(word: str, **given: Any) -> int:
    """Give a run's stdout and exit status again, with no model and no effect."""
    from mentals.journal.file import load
    from mentals.journal.runs import find

    place = find(word, working_folder())
    return _play(place, load(place.path, str(place)), given, only_the_end=False)


def _play(place: "Place", past: "Past", given: dict[str, Any], only_the_end: bool) -> int:
    import asyncio

    from mentals.cli.printer import Printer
    from mentals.cli.stopping import until_stopped
    from mentals.cli.view import PlainView, View
    from mentals.core.events import Notice
    from mentals.journal.replay import replay

    view = View() if given["quiet"] and not given["debug"] else PlainView(given["debug"])
    output = Printer(view, given["as_json"])
    if only_the_end:
        view.show(Notice(f"{place} had finished; this is how it ended", warning=False))
        output.skip_recorded(past.end)

    async def play() -> str | MentalsError:
        async with view:
            return await until_stopped(replay(past, output.emit))

    ending = asyncio.run(play())
    if error := output.finish(ending, past.usage, place.name):
        show_error(error)
    return error.exit_code if error else 0
