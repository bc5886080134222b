"""`mentals resume` goes on with a stopped run, and `mentals replay` repeats a run's output."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mentals.base.errors import MentalsError, UsageError
from mentals.cli import options
from mentals.cli.commands.runs import run_argument
from mentals.cli.render.report import show_error

if TYPE_CHECKING:
    from mentals.journal.recorded_run import RecordedRun
    from mentals.journal.runs import JournalLocation

_OUTPUT_OPTIONS = [
    *options.view_options(),
    options.json_option("Print the result as one JSON object."),
]


@options.command(
    click.Option(["--answer"], metavar="TEXT", help="Answer the question that was shown."),
    click.Option(
        ["--question"], type=int, metavar="N", help="Refuse the answer unless it is to this one."
    ),
    *_OUTPUT_OPTIONS,
    options.events_option(),
    *options.configuring(),
)
@run_argument
def resume(word: str, answer: str | None, question: int | None, **given: Any) -> int:
    """Go on with a run that was stopped. No finished step is done again."""
    from mentals.cli.runners.run import Invocation, run_agent
    from mentals.journal.recorder import reopen
    from mentals.journal.runs import find
    from mentals.run.resume import resume_spec
    from mentals.run.spec import Answer

    if question is not None and answer is None:
        raise UsageError("--question needs --answer")
    location = find(word, options.working_folder())
    recorder, recorded = reopen(location)
    with closing(recorder):
        reply = None if answer is None else Answer(recorded, answer, question)
        if recorded.is_finished:
            return _show_replay(location, recorded, given, only_the_end=True)
        if recorded.inputs.functions:
            hint = "go on from Python, with agent.resume"
            raise UsageError(f"{location} has Python functions as tools", hint)
        spec = resume_spec(
            recorder, options.settings_in(given), given["config"], Path(), answer=reply
        )
        quiet = given["quiet"] and not given["debug"]
        invocation = Invocation(
            given["debug"], quiet, given["as_json"], recorded.thread_name, events=given["events"]
        )
        return run_agent(spec, invocation)


@options.command(*_OUTPUT_OPTIONS)
@run_argument
def replay(word: str, **given: Any) -> int:
    """Give a run's stdout and exit status again, with no model and no effect."""
    from mentals.journal.file import load_journal
    from mentals.journal.runs import find

    location = find(word, options.working_folder())
    return _show_replay(
        location, load_journal(location.path, str(location)), given, only_the_end=False
    )


def _show_replay(
    location: "JournalLocation", recorded: "RecordedRun", given: dict[str, Any], only_the_end: bool
) -> int:
    import asyncio

    from mentals.cli.render.printer import Printer
    from mentals.cli.render.views import PlainView, View
    from mentals.cli.terminal.stopping import until_stopped
    from mentals.core.events import Notice
    from mentals.journal.replay import replay
    from mentals.run.event_stream import EventStream

    view = View() if given["quiet"] and not given["debug"] else PlainView(given["debug"])
    printer = Printer(view, given["as_json"], recorded if only_the_end else None)
    events = EventStream(printer.show, None, is_replaying=True, keeps_messages=given["as_json"])
    if only_the_end:
        view.show(Notice(f"{location} had finished; this is how it ended", warning=False))

    async def play() -> str | MentalsError:
        async with view:
            return await until_stopped(replay(recorded, events.emit))

    ending = asyncio.run(play())
    result = events.collector.result(ending, recorded.usage, location.name)
    if error := printer.finish(ending, lambda: result):
        show_error(error)
    return error.exit_code if error else 0
