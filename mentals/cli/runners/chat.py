"""A chat is one run for each line, all on one thread and one loaded model."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace

from mentals.base.errors import Interrupted, MentalsError, OutputClosed, Terminated, UsageError
from mentals.cli.render.views import View
from mentals.cli.runners.run import Invocation, ShownRun, prepared
from mentals.cli.terminal import signals
from mentals.cli.terminal.stdin import Stdin
from mentals.cli.terminal.stopping import until_stopped
from mentals.cli.terminal.streams import STDIN, STDOUT, is_terminal, write_stderr
from mentals.journal.recorder import new_recorder
from mentals.models.pool import ModelPool
from mentals.run.spec import RunSpec
from mentals.run.threads import Thread

_PROMPT = "> "


def run_chat(spec: RunSpec, invocation: Invocation, records: bool) -> int:
    """Run the agent on each line, and return the exit status of the last run that failed."""
    spec.program.values(invocation.variables)
    status, models = 0, ModelPool(spec.config, keeps_prompts=records)
    with prepared(spec, invocation) as stored_thread, asyncio.Runner() as runner:
        thread = stored_thread or Thread()
        try:
            models.prepare(spec.program.models())
            if os.isatty(STDIN) and not invocation.quiet:
                _greet(thread)
            while (line := _next_line(runner)) is not None:
                if not line.strip():
                    continue
                recorder = new_recorder(None, spec.program.file, spec.folder) if records else None
                turn = ShownRun(replace(spec, recorder=recorder), invocation, models, thread)
                if error := runner.run(turn.run(line)):
                    turn.show_error(error)
                    if _ends_the_chat(error):
                        return error.exit_code
                    status = status if isinstance(error, Interrupted) else error.exit_code
        finally:
            runner.run(models.aclose())
    return status


def _greet(thread: Thread) -> None:
    kept = f"thread {thread.record.name}" if thread.is_stored else "not kept (see --thread)"
    write_stderr([(f"{kept} · Ctrl-C stops a reply · Ctrl-D ends the chat", "dim")])


def _ends_the_chat(error: MentalsError) -> bool:
    if isinstance(error, Interrupted):
        return not os.isatty(STDIN)
    return isinstance(error, UsageError | OutputClosed | Terminated)


def _next_line(runner: asyncio.Runner) -> str | None:
    signals.raise_on_signals()
    if not (is_terminal(STDIN) and is_terminal(STDOUT)):
        if os.isatty(STDIN):
            write_stderr([(_PROMPT, "")], end="")
        line = runner.run(until_stopped(Stdin(View().question, View().show).line(STDIN)))
        if isinstance(line, MentalsError):
            raise line
        return line
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` editing and a history)
    try:
        return input(_PROMPT)
    except EOFError:
        write_stderr([])
        return None
    except signals.Stop as stop:
        if not isinstance(stop.error, Interrupted):
            raise
        write_stderr([])  # as in a shell, Ctrl-C only drops the line
        return ""
