"""This module writes errors and diagnostics to stderr, and the object of `--json` to stdout."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from mentals.base.errors import (
    AgentFailed,
    MentalsError,
    OutputClosed,
    Unsuccessful,
    WaitingForPerson,
)
from mentals.cli.terminal.streams import write_stderr, write_stdout
from mentals.lang.diagnostics import Diagnostic, SourceError

if TYPE_CHECKING:
    from mentals.config.load import Config
    from mentals.run.result import Result

_LABELS = {AgentFailed: "failed", Unsuccessful: "failed", WaitingForPerson: "waiting"}


def say(text: str) -> None:
    write_stderr([("mentals: ", "dim"), (text, "")])


def warn(text: str) -> None:
    write_stderr([("mentals: warning: ", "yellow"), (text, "")])


def show_config_notices(config: "Config", quiet: bool = False) -> None:
    """Name what a checkout's config.toml has chosen, and what the user's settings overrule."""
    if not quiet:
        for line in config.notices:
            say(line)


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for each in diagnostics:
        colour = "red" if each.severity == "error" else "yellow"
        head, excerpt, carets = each.lines()
        write_stderr([(head, f"bold {colour}")], [(excerpt, "")], [(carets, colour)])


def show_error(error: MentalsError, resume: str | None = None) -> None:
    """Draw any error. `resume` tells how to go on with the run that it has stopped."""
    if isinstance(error, SourceError):
        show_diagnostics(error.diagnostics)
    elif error.message:
        label = _LABELS.get(type(error), "error")
        # Indented, so that no line of an agent's text can pass for a CI runner's command.
        message = error.message.replace("\n", "\n  | ")
        details = [("  in ", error.stack), ("  hint: ", error.hint)]
        lines = ([(prefix, "dim"), (text, "")] for prefix, text in details if text)
        write_stderr([(f"mentals: {label}: ", "bold red"), (message, "bold")], *lines)
    elif resume:
        write_stderr([("mentals: stdout was closed", "")])
    if resume:
        write_stderr([("  resume: ", "dim"), (resume, "")])


def print_result(result: "Result") -> None:
    import msgspec

    write_stdout(json.dumps(msgspec.to_builtins(result)))


def show_early_error(error: MentalsError, as_json: bool) -> None:
    """Report an error that came before any run."""
    show_error(error)
    if as_json:
        from mentals.core.turns import Usage
        from mentals.run.result import ResultCollector

        with suppress(OutputClosed):
            print_result(ResultCollector().result(error, Usage()))
