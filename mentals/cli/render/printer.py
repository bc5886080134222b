"""The printer sends a run's messages and answer to stdout, and its other events to a view."""

from collections.abc import Callable

from mentals.base.errors import MentalsError, OutputClosed
from mentals.cli.render import report
from mentals.cli.render.views import View
from mentals.cli.terminal.streams import write_stdout
from mentals.core import events
from mentals.journal.recorded_run import RecordedRun
from mentals.run.result import Ending, Result, answer_in, final_output


class Printer:
    """This prints one run. With `as_json`, stdout gets nothing but the result."""

    def __init__(self, view: View, as_json: bool, resumed: RecordedRun | None = None) -> None:
        """Of a `resumed` run it prints only what is new, and a message that stdout had refused."""
        self._view, self._as_json = view, as_json
        self._skips_replayed = resumed is not None
        self._owes_message = bool(
            resumed and resumed.end and resumed.end.status == OutputClosed.status
        )
        self._last_message = self._last_printed = ""
        self._open_calls: dict[events.Path, events.Event] = {}  # skipped, and not yet closed

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Message):
            self._last_message = event.text
        if event.replayed and self._skips_replayed:
            if isinstance(event, events.Opening):
                self._open_calls[event.path] = event
            elif isinstance(event, events.Closing):
                del self._open_calls[event.path]
        elif isinstance(event, events.Message):
            self._print(event.text)
        else:
            self._view.show(event)
            if isinstance(event, events.Resumed):
                self._pick_up()

    def _pick_up(self) -> None:
        """Show where a resumed run stands."""
        for event in self._open_calls.values():
            self._view.show(event)
        if self._owes_message:
            self._print(self._last_message)

    def _print(self, message: str) -> None:
        if not self._as_json:
            self._view.clear()
            write_stdout(message)
            self._last_printed = message

    def finish(self, ending: Ending, result: Callable[[], Result]) -> MentalsError | None:
        """Print the answer or the result. Return the run's error, or else that of stdout."""
        error = ending if isinstance(ending, MentalsError) else None
        try:
            if self._as_json:
                report.print_result(result())
            elif text := final_output(answer_in(ending) or "", self._last_printed):
                write_stdout(text)
        except OutputClosed as closed:
            return error or closed
        return error
