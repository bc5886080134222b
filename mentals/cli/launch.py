"""One run from the command line: wire the session to the standard streams, and see it end."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mentals.cli import report
from mentals.cli.printer import Printer
from mentals.cli.stdin import Stdin
from mentals.cli.stopping import until_stopped
from mentals.cli.streams import STDOUT
from mentals.cli.view import View, choose_view
from mentals.config.load import Config
from mentals.core.ports import Briefing
from mentals.denial import import_nothing_from
from mentals.errors import MentalsError
from mentals.journal.recorder import Recorder, new_recorder
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.resuming import Answer
from mentals.session import Session

if TYPE_CHECKING:
    from mentals.threads import Thread


class Launch(NamedTuple):
    program: Program
    config: Config
    variables: Mapping[str, str]
    debug: bool
    quiet: bool
    as_json: bool
    thread: str | None
    folder: Path
    record: str | bool = True  # a file, or whether to keep a journal under MENTALS_HOME
    briefing: Briefing = Briefing()
    texts: Sequence[str] = ()  # of --input
    words: Sequence[str] = ()  # among which `-` stands for stdin

    def new_recorder(self) -> Recorder | None:
        file = self.record if isinstance(self.record, str) else None
        return new_recorder(file, self.program.file, self.folder) if self.record else None


def launch(it: Launch, recorder: Recorder | None, answer: Answer | None = None) -> int:
    async def run() -> int:
        view = choose_view(it.debug, it.quiet)
        async with aclosing(ModelPool(it.config, keeps_prompts=bool(recorder))) as models:
            shown = ShownRun(it, models, thread, view, recorder, answer)
            ending = await shown.run()
        session = shown.session
        if session.usage.steps or (session.has_begun and session.warnings):
            view.close(models.names, session.usage, session.name, session.warnings, bool(ending))
        if ending is not None and (ending.message or not it.quiet):
            report.show_error(ending)
        return ending.exit_code if ending else 0

    with prepared(it) as thread:
        return asyncio.run(run())


@contextmanager
def prepared(it: Launch) -> Iterator["Thread | None"]:
    """Show the agent's warnings, and hold its thread."""
    report.show_checkout_choices(it.config, it.quiet)
    known = (v for own in it.program.variables_by_file.values() for v in own.values())
    supplied = {v.position for v in known if v.name in it.variables}
    shown = (each for each in it.program.warnings if each.is_serious or not it.quiet)
    report.show_diagnostics(each for each in shown if each.position not in supplied)
    if it.config.sandbox.enabled:
        import_nothing_from(it.folder)
    if it.thread is None:
        yield None
    else:
        from mentals.threads import held_thread

        with held_thread(it.thread) as thread:
            yield thread


class ShownRun:
    """A session, with its output."""

    def __init__(
        self,
        it: Launch,
        models: ModelPool,
        thread: "Thread | None",
        view: View,
        recorder: Recorder | None,
        answer: Answer | None = None,
    ) -> None:
        self._it, self._view = it, view
        self._output = output = Printer(view, it.as_json)
        if recorder and recorder.past:
            output.skip_recorded(recorder.past.end)
        self._stdin = stdin = Stdin(view, lambda event: self.session.report(event))
        self.session: Session = Session(
            it.program,
            it.config,
            models,
            it.folder,
            output.emit,
            answer.before(stdin.ask) if answer else stdin.ask,
            thread=thread,
            recorder=recorder,
            briefing=it.briefing,
            gathers=False,
        )

    async def run(self, line: str | None = None) -> MentalsError | None:
        """Run on one line of a chat, or else on the input that the command was given."""
        it, session = self._it, self.session

        async def read_input() -> str:
            return await self._stdin.input(it.texts, it.words, it.program)

        async with self._view:
            input = read_input if line is None else line
            ending = await until_stopped(session.run(input, it.variables))
        if line is None and session.has_begun:
            self._stdin.warn_if_unread()
        # What code prints into a pipe or a file is data, and must stay as it was computed.
        if isinstance(ending, str) and (it.as_json or os.isatty(STDOUT)):
            ending = session.masked_answer(ending, gives_input_back=not os.isatty(STDOUT))
        await session.end(ending)
        return self._output.finish(ending, session.usage, session.name)
