"""One run from the command line: wire the session to the standard streams, and see it end."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from mentals.cli import report, signals
from mentals.cli.stdin import Stdin
from mentals.cli.streams import write_stdout
from mentals.cli.view import View, choose_view
from mentals.config.load import Config
from mentals.core.events import Event, Message
from mentals.errors import MentalsError, OutputClosed
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.result import Result
from mentals.session import Session


class Launch(NamedTuple):
    program: Program
    config: Config
    variables: Mapping[str, str]
    texts: Sequence[str]  # of --input
    words: Sequence[str]  # among which `-` stands for stdin
    debug: bool
    quiet: bool
    as_json: bool


def launch(it: Launch) -> int:
    if not it.quiet:
        supplied = {v.position for v in it.program.variables.values() if v.name in it.variables}
        report.show_diagnostics(w for w in it.program.warnings if w.position not in supplied)
    return asyncio.run(_run(it, choose_view(it.debug, it.quiet)))


class _Output:
    """What goes to stdout: messages as they come and then the answer, or one object at the end."""

    def __init__(self, view: View, as_json: bool) -> None:
        self._view = view
        self._as_json = as_json
        self._messages: list[str] = []  # without --json, only the last

    def emit(self, event: Event) -> None:
        if not isinstance(event, Message):
            self._view.show(event)
        elif self._as_json:
            self._messages.append(event.text)
        else:
            self._messages = [event.text]
            self._view.clear()
            write_stdout(event.text)

    def finish(self, ending: str | MentalsError, session: Session) -> None:
        if self._as_json:
            report.print_result(Result.of(ending, self._messages, session.usage))
        elif isinstance(ending, str):
            last = self._messages[-1] if self._messages else ""
            if ending and ending.strip() != last.strip():
                write_stdout(ending)


async def _run(it: Launch, view: View) -> int:
    output, stdin = _Output(view, it.as_json), Stdin(view)
    async with aclosing(ModelPool(it.config)) as models, view:
        session = Session(it.program, it.config, models, Path.cwd(), output.emit, stdin.ask)
        ending = await _until_stopped(
            session.run(lambda: stdin.input(it.texts, it.words, it.program), it.variables)
        )
    if isinstance(ending, MentalsError):
        ending.stack = session.stack
    try:
        output.finish(ending, session)
    except OutputClosed as closed:
        ending = ending if isinstance(ending, MentalsError) else closed
    if session.usage.steps:
        stdin.warn_if_unread()
        view.close(models.names, session.usage, failed=isinstance(ending, MentalsError))
    if isinstance(ending, MentalsError):
        report.show_error(ending)
        return ending.exit_code
    return 0


async def _until_stopped(run: Coroutine[None, None, str]) -> str | MentalsError:
    task, loop = asyncio.create_task(run), asyncio.get_running_loop()
    stopped: list[MentalsError] = []

    def stop(error: MentalsError) -> None:
        stopped.append(error)
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    signals.on_signals(stop)
    try:
        return await task
    except MentalsError as error:
        return stopped[0] if stopped else error
    except asyncio.CancelledError:
        return stopped[0]
