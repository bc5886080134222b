"""A view shows a run's progress on stderr. These two need no terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mentals.base.text import shorten
from mentals.cli.render.event_lines import Trace, Tree
from mentals.cli.render.event_order import EventSorter
from mentals.cli.terminal.streams import STDERR, Line, is_terminal, printable, write_stderr
from mentals.core import events

PIPE_WIDTH = 120
_PROGRESS_STEPS, _LONGEST_NOTICE = 10, 3000


class View:
    """This is the view of `-q`, which shows nothing but questions and warnings."""

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        pass

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Notice) and event.warning and event.kind != "source":
            write_stderr(_notice(event))

    def clear(self) -> None:
        """Make way for something else that is about to be written."""

    def close(self, facts: Sequence[str], failed: bool) -> None:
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
    """This view writes the call tree, or the trace of `-d`, line by line."""

    def __init__(self, debug: bool, width: int = PIPE_WIDTH) -> None:
        self._layout = Trace() if debug else Tree(width)
        self._progress = ("", 0)
        self._sorter = EventSorter()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Notice(kind="failed_call" | "source"):
                pass  # the tree shows a failure, and a source warning is drawn with its line
            case events.Notice():
                self.write([_notice(event)])
            case events.Progress():
                self.show_progress(event)
            case _:
                due = self._sorter.add(event)
                if lines := [line for each in due for line in self._layout.lines(each)]:
                    self.write(lines, whole=isinstance(self._layout, Trace))

    def show_progress(self, event: events.Progress) -> None:
        stage = (event.label, int((event.fraction or 0) * _PROGRESS_STEPS))
        if event.fraction is not None and stage != self._progress:
            self._progress = stage
            self.write([[("mentals: ", "dim"), (f"{event.label} {event.fraction:.0%}", "")]])

    def write(self, lines: Sequence[Line], whole: bool = True) -> None:
        """Write the lines. Those that need not be `whole` may be cut at the edge of a screen."""
        write_stderr(*lines)

    def close(self, facts: Sequence[str], failed: bool) -> None:
        mark = ("✗ ", "red") if failed else ("✓ ", "green")
        self.write([[mark, (self.joined(facts), "dim")]])

    def joined(self, facts: Sequence[str]) -> str:
        return " · ".join(facts)


def _notice(notice: events.Notice) -> Line:
    label = ("mentals: warning: ", "yellow") if notice.warning else ("mentals: ", "dim")
    # Behind a bar, no line of a program's output can pass for a CI runner's command.
    return [label, (shorten(notice.text.strip(), _LONGEST_NOTICE).replace("\n", "\n  | "), "")]
