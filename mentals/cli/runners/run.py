"""This module carries out one run from the command line, wired to the standard streams."""

import asyncio
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mentals.base.errors import MentalsError
from mentals.cli.render import report
from mentals.cli.render.event_file import event_writer
from mentals.cli.render.event_lines import closing_facts
from mentals.cli.render.printer import Printer
from mentals.cli.render.views import PlainView, View
from mentals.cli.terminal.stdin import Stdin
from mentals.cli.terminal.stopping import until_stopped
from mentals.cli.terminal.streams import STDERR, STDOUT, is_terminal
from mentals.core.events import Emit, Event
from mentals.models.pool import ModelPool
from mentals.run.deny_rules import remove_from_import_path
from mentals.run.session import Session
from mentals.run.spec import RunSpec

if TYPE_CHECKING:
    from mentals.run.threads import Thread


class Invocation(NamedTuple):
    """This holds what the command line says of a run, apart from its `RunSpec`."""

    debug: bool
    quiet: bool
    as_json: bool
    thread: str | None
    variables: Mapping[str, str] = {}
    input_options: Sequence[str] = ()  # of --input
    words: Sequence[str] = ()  # among which `-` stands for stdin
    events: Path | None = None


def run_agent(spec: RunSpec, invocation: Invocation) -> int:
    """Carry out a run, and return the command's exit status."""

    async def run() -> int:
        async with aclosing(ModelPool(spec.config, keeps_prompts=bool(spec.recorder))) as models:
            shown = ShownRun(spec, invocation, models, thread)
            error = await shown.run()
        shown.close_view(models.names, failed=bool(error))
        if error and (error.message or not invocation.quiet):
            shown.show_error(error)
        return error.exit_code if error else 0

    with prepared(spec, invocation) as thread:
        return asyncio.run(run())


@contextmanager
def prepared(spec: RunSpec, invocation: Invocation) -> Iterator["Thread | None"]:
    """Show what is known before the run starts, and hold its thread."""
    report.show_config_notices(spec.config, invocation.quiet)
    given = spec.recorded.inputs.variables if spec.recorded else invocation.variables
    variables = (each for own in spec.program.variables_by_file.values() for each in own.values())
    supplied = {each.position for each in variables if each.name in given}
    shown = (each for each in spec.program.warnings if each.is_serious or not invocation.quiet)
    report.show_diagnostics(each for each in shown if each.position not in supplied)
    if spec.config.sandbox.enabled:
        remove_from_import_path(spec.folder)
    if invocation.thread is None:
        yield None
    else:
        from mentals.run.threads import open_thread

        with open_thread(invocation.thread) as thread:
            yield thread


def choose_view(debug: bool, quiet: bool) -> View:
    if quiet:
        return View()
    if not is_terminal(STDERR):
        return PlainView(debug)
    from mentals.cli.render.live_view import LiveView

    return LiveView(debug)


class ShownRun:
    """This is a session whose progress goes to stderr, and whose answer goes to stdout."""

    def __init__(
        self, spec: RunSpec, invocation: Invocation, models: ModelPool, thread: "Thread | None"
    ) -> None:
        self._invocation = invocation
        if invocation.events:
            spec = replace(
                spec, config=replace(spec.config, event_file=invocation.events.absolute())
            )
        self.view = choose_view(invocation.debug, invocation.quiet)
        self._printer = Printer(self.view, invocation.as_json, spec.recorded)
        self._stdin = Stdin(self.view.question, lambda event: self.session.emit(event))
        self.session: Session = Session(
            spec,
            models,
            self._show,
            self._stdin.ask,
            thread=thread,
            keeps_messages=invocation.as_json,
        )
        self._started = time.monotonic()
        self._resume: str | None = None
        self._write_event: Emit | None = None

    def _show(self, event: Event) -> None:
        if self._write_event:
            self._write_event(event)
        self._printer.show(event)

    async def run(self, line: str | None = None) -> MentalsError | None:
        """Run on one line of a chat, or else on the input that the command was given."""
        with event_writer(self._invocation.events) as self._write_event:
            return await self._run(line)

    async def _run(self, line: str | None) -> MentalsError | None:
        invocation, session = self._invocation, self.session

        async def read_input() -> str:
            return await self._stdin.input(
                invocation.input_options, invocation.words, session.spec.program
            )

        async with self.view:
            input = read_input if line is None else line
            ending = await until_stopped(session.run(input, invocation.variables))
        if line is None and session.has_begun:
            self._stdin.warn_if_unread()
        # What code prints into a pipe or a file is data, and must stay as it was computed.
        if invocation.as_json or os.isatty(STDOUT):
            ending = session.with_masked_answer(ending, gives_input_back=not os.isatty(STDOUT))
        await session.finish(ending)
        self._resume = session.resume_command(ending)
        return self._printer.finish(ending, lambda: session.result(ending, gives_input_back=True))

    def close_view(self, models: Sequence[str], failed: bool) -> None:
        """Write the closing line, if there is something to sum up."""
        session = self.session
        if session.usage.steps or (session.has_begun and session.warnings):
            seconds = time.monotonic() - self._started
            facts = closing_facts(models, session.usage, session.warnings, seconds)
            self.view.close([*facts, f"run {session.name}"] if session.name else facts, failed)

    def show_error(self, error: MentalsError) -> None:
        report.show_error(error, self._resume)
