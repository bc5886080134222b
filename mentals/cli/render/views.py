"""What stderr shows of a run when it is no terminal: plain lines, or with `-q` none."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from mentals.base.text import shorten
from mentals.cli.render.event_lines import Trace, Tree, closing_facts
from mentals.cli.render.event_order import InOrder
from mentals.cli.terminal.streams import STDERR, Line, is_terminal, printable, write_stderr
from mentals.core import events
from mentals.core.turns import Usage

PIPE_WIDTH = 120
_PROGRESS_STEPS, _LONGEST_NOTICE = 10, 3000


class View:
    """Shows nothing but questions and warnings."""

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        pass

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Notice) and event.warning and event.kind != "source":
            write_stderr(_notice(event))

    def clear(self) -> None:
        """Make way for something else that is about to be written."""

    def close(
        self,
        models: Sequence[str],
        usage: Usage,
        run: str | None,
        warnings: Sequence[events.Notice],
        failed: bool,
    ) -> None:
        """Write the closing line."""

    @contextmanager
    def question(self, text: str) -> Iterator[None]:
        """Put a question to the person at the terminal, while the answer is typed."""
        if is_terminal(STDERR):
            write_stderr([("? ", "bold yellow"), (text.strip(), "bold"), (" ", "")], end="")
        else:
            with suppress(OSError), open("/dev/tty", "w", encoding="utf-8") as terminal:
                terminal.write(f"? {printable(text.strip())} ")
        yield


class PlainView(View):
    def __init__(self, debug: bool, width: int = PIPE_WIDTH) -> None:
        self._layout = Trace() if debug else Tree(width)
        self._started = time.monotonic()
        self._progress = ("", 0)
        self._order = InOrder()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Notice(kind="failed_call" | "source"):
                pass  # the tree shows a failure, and a source warning is drawn with its line
            case events.Notice():
                self.write([_notice(event)])
            case events.Progress():
                self.show_progress(event)
            case _:
                self._draw(self._order.add(event))

    def _draw(self, due: Iterable[events.Event]) -> None:
        if lines := [line for event in due for line in self._layout.lines(event)]:
            self.write(lines, whole=isinstance(self._layout, Trace))

    def show_progress(self, event: events.Progress) -> None:
        stage = (event.label, int((event.fraction or 0) * _PROGRESS_STEPS))
        if event.fraction is not None and stage != self._progress:
            self._progress = stage
            self.write([[("mentals: ", "dim"), (f"{event.label} {event.fraction:.0%}", "")]])

    def write(self, lines: Sequence[Line], whole: bool = True) -> None:
        """Lines that need not be `whole` may be cut at the edge of a screen."""
        write_stderr(*lines)

    def close(
        self,
        models: Sequence[str],
        usage: Usage,
        run: str | None,
        warnings: Sequence[events.Notice],
        failed: bool,
    ) -> None:
        facts = closing_facts(models, usage, warnings, time.monotonic() - self._started)
        facts += [f"run {run}"] if run else []
        mark = ("✗ ", "red") if failed else ("✓ ", "green")
        self.write([[mark, (self.joined(facts), "dim")]])

    def joined(self, facts: Sequence[str]) -> str:
        return " · ".join(facts)


def _notice(notice: events.Notice) -> Line:
    label = ("mentals: warning: ", "yellow") if notice.warning else ("mentals: ", "dim")
    # Behind a bar, no line of a program's output can pass for a CI runner's command.
    return [label, (shorten(notice.text.strip(), _LONGEST_NOTICE).replace("\n", "\n  | "), "")]
