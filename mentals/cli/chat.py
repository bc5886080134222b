"""A conversation: one run for each line, all on one thread and one loaded model."""

import asyncio
import os
from contextlib import suppress

from mentals.cli import report, signals
from mentals.cli.launch import Launch, ShownRun, prepared
from mentals.cli.stdin import Stdin
from mentals.cli.stopping import until_stopped
from mentals.cli.streams import STDIN, STDOUT, is_terminal, write_stderr
from mentals.cli.view import View, choose_view
from mentals.errors import Interrupted, MentalsError, OutputClosed, Terminated, UsageError
from mentals.models.pool import ModelPool
from mentals.threads import Thread

_PROMPT = "> "


def converse(it: Launch) -> int:
    """The exit status is that of the last run that failed."""
    it.program.values(it.variables)
    status, models = 0, ModelPool(it.config, keeps_prompts=bool(it.record))
    with prepared(it) as held, asyncio.Runner() as runner:
        thread = held or Thread()
        try:
            models.prepare(it.program.models())
            if os.isatty(STDIN) and not it.quiet:
                _greet(thread)
            while (line := _next_line(runner)) is not None:
                if line.strip() and (error := runner.run(_answer(it, models, thread, line))):
                    report.show_error(error)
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


async def _answer(it: Launch, models: ModelPool, thread: Thread, line: str) -> MentalsError | None:
    view = choose_view(it.debug, it.quiet)
    return await ShownRun(it, models, thread, view, it.new_recorder()).run(line)


def _next_line(runner: asyncio.Runner) -> str | None:
    signals.raise_on_signals()
    if not (is_terminal(STDIN) and is_terminal(STDOUT)):
        if os.isatty(STDIN):
            write_stderr([(_PROMPT, "")], end="")
        line = runner.run(until_stopped(Stdin(View(), View().show).line(STDIN)))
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
