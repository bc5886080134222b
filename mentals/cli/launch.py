"""One run from the command line: wire the session to the standard streams, and see it end."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from mentals.cli import report, signals
from mentals.cli.stdin import Stdin
from mentals.cli.streams import write_stdout
from mentals.cli.view import View, choose_view
from mentals.config.load import Config
from mentals.core.events import Event, Message
from mentals.errors import MentalsError, OutputClosed
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.result import Gathering
from mentals.session import Session

if TYPE_CHECKING:
    from mentals.threads import Thread

T = TypeVar("T")


class Launch(NamedTuple):
    program: Program
    config: Config
    variables: Mapping[str, str]
    texts: Sequence[str]  # of --input
    words: Sequence[str]  # among which `-` stands for stdin
    debug: bool
    quiet: bool
    as_json: bool
    thread: str | None


def launch(it: Launch) -> int:
    async def run() -> int:
        view = choose_view(it.debug, it.quiet)
        stdin = Stdin(view)
        async with aclosing(ModelPool(it.config)) as models:
            turn = Turn(it, models, thread, view, stdin)
            ending = await turn.run(lambda: stdin.input(it.texts, it.words, it.program))
        if turn.session.usage.steps:
            stdin.warn_if_unread()
            view.close(models.names, turn.session.usage, failed=ending is not None)
        if ending is not None:
            report.show_error(ending)
        return ending.exit_code if ending else 0

    with prepared(it) as thread:
        return asyncio.run(run())


@contextmanager
def prepared(it: Launch) -> Iterator["Thread | None"]:
    """Show the agent's warnings, and hold its thread."""
    if not it.quiet:
        supplied = {v.position for v in it.program.variables.values() if v.name in it.variables}
        report.show_diagnostics(w for w in it.program.warnings if w.position not in supplied)
    if it.thread is None:
        yield None
    else:
        from mentals.threads import held_thread

        with held_thread(it.thread) as thread:
            yield thread


class Turn:
    """One run. To stdout go its messages as they come and then the answer, or one object."""

    def __init__(
        self, it: Launch, models: ModelPool, thread: "Thread | None", view: View, stdin: Stdin
    ) -> None:
        self._it, self._view = it, view
        self._gathering = Gathering()
        self._last_message = ""
        self.session = Session(
            it.program, it.config, models, Path.cwd(), self._emit, stdin.ask, thread=thread
        )

    async def run(self, read_input: Callable[[], Awaitable[str]]) -> MentalsError | None:
        async with self._view:
            ending = await until_stopped(self.session.run(read_input, self._it.variables))
        error = ending if isinstance(ending, MentalsError) else None
        if error:
            error.stack = self.session.stack
        try:
            if self._it.as_json:
                report.print_result(self._gathering.result(ending, self.session.usage))
            elif (
                ending and isinstance(ending, str) and ending.strip() != self._last_message.strip()
            ):
                write_stdout(ending)
        except OutputClosed as closed:
            return error or closed
        return error

    def _emit(self, event: Event) -> None:
        if self._it.as_json:
            self._gathering.note(event)
        if not isinstance(event, Message):
            self._view.show(event)
        elif not self._it.as_json:
            self._last_message = event.text
            self._view.clear()
            write_stdout(event.text)


async def until_stopped(run: Coroutine[None, None, T]) -> T | MentalsError:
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
