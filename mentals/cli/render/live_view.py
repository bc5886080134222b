"""On a terminal, finished lines scroll, and below them stands what is going on now."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from rich.console import Console, Group, RenderableType
from rich.control import Control
from rich.live_render import LiveRender
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from mentals.cli.render.event_lines import argument_summary
from mentals.cli.render.views import PlainView
from mentals.cli.terminal.streams import Line, is_coloured, printable, write_stderr
from mentals.core import events

_FRAME_SECONDS = 0.08
_TAIL_LINES = 4
_TAIL_CHARACTERS = 2000


@dataclass
class _Activity:
    label: str
    since: float = field(default_factory=time.monotonic)
    tail: str = ""


class LiveView(PlainView):
    """This view adds a spinner for each thing under way, and the reply as it is streamed."""

    def __init__(self, debug: bool) -> None:
        self._console = Console(
            stderr=True, force_terminal=True, color_system="standard" if is_coloured() else None
        )
        super().__init__(debug, self._console.width)
        self._region = LiveRender("")
        self._drawn = self._paused = False
        self._spinner = Spinner("dots", style="cyan")
        self._names: dict[events.Path, str] = {}  # of the instructions that are running
        self._busy: dict[events.Path, _Activity] = {}  # by instruction, or by a tool's call
        self._slow_work = events.Progress("")
        self._steps = 0

    async def __aenter__(self) -> None:
        self._ticker = asyncio.create_task(self._tick())

    async def __aexit__(self, *error: object) -> None:
        self._ticker.cancel()
        self.clear()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Entered(path, instruction):
                self._names[path] = instruction
                self._busy[path] = _Activity("")
            case _ if isinstance(event, events.Closing):
                self._names.pop(event.path, None)
                self._busy.pop(event.path, None)
            case events.Resumed(steps):
                self._steps = steps
            case events.Asking(path):
                self._steps += 1
                self._busy[path[:-1]] = _Activity(f"step {self._steps}")
            case events.Streamed(path, text):
                activity = self._busy[path[:-1]]
                activity.tail = (activity.tail + text)[-_TAIL_CHARACTERS:]
                self._slow_work = events.Progress("")
            case events.Called(path, name, arguments):
                self._busy[path] = _Activity(
                    f"{name} {argument_summary(arguments, self._console.width)}"
                )
        if isinstance(event, events.Entered | events.Called):
            self._busy.pop(event.path[:-1], None)
        super().show(event)

    def show_progress(self, event: events.Progress) -> None:
        self._slow_work = event

    def write(self, lines: Sequence[Line], whole: bool = True) -> None:
        self.clear()
        if whole:
            write_stderr(*lines)
        else:
            self._print(Group(*map(_cut_at_edge, lines)))

    def joined(self, facts: Sequence[str]) -> str:
        """On a narrow screen the line breaks between two facts, never within one."""
        rows = [facts[0]]
        for fact in facts[1:]:
            if len(rows[-1]) + len(fact) + 5 <= self._console.width:
                rows[-1] += f" · {fact}"
            else:
                rows.append(fact)
        return "\n  ".join(rows)

    @contextmanager
    def question(self, text: str) -> Iterator[None]:
        self.clear()
        self._paused = True
        try:
            with super().question(text):
                yield
        except BaseException:
            write_stderr([])
            raise
        finally:
            self._paused = False

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            self._print(self._region.restore_cursor())

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_FRAME_SECONDS)
            if self._busy and not self._paused:
                # One write for erasing and drawing, so that nothing flickers.
                erase = self._region.restore_cursor() if self._drawn else Control()
                self._region.set_renderable(self._status())
                self._drawn = True
                self._print(erase, self._region, Text(""))

    def _print(self, *items: RenderableType) -> None:
        with self._console.capture() as capture:
            for item in items:
                self._console.print(item, end="" if isinstance(item, Control) else "\n")
        with suppress(OSError):
            self._console.file.write(capture.get())
            self._console.file.flush()

    def _status(self) -> RenderableType:
        """Draw a row for each thing under way, and the first one's reply so far."""
        most = max(1, min(_TAIL_LINES, self._console.height // 3))
        busy = sorted(self._busy)
        rows: list[RenderableType] = [self._row(path) for path in busy[:most]]
        if busy[most:]:
            rows.append(_cut_at_edge([(f"  and {len(busy) - most} more", "dim")]))
        if self._slow_work.label and (fraction := self._slow_work.fraction) is not None:
            bar = Table.grid(padding=(0, 1))
            width = max(4, min(40, self._console.width - 8))
            bar.add_row(" ", ProgressBar(1, fraction, width), f"{fraction:.0%}")
            rows.append(bar)
        tail = Text(printable(self._busy[busy[0]].tail.strip()), "dim")
        wrapped = tail.wrap(self._console, max(1, self._console.width - 2))
        return Group(*rows, *(Text("  ") + row for row in list(wrapped)[-most:] if row))

    def _row(self, path: events.Path) -> Text:
        activity, now = self._busy[path], time.monotonic()
        frames = (path[:depth] for depth in range(max(1, len(path) - 4), len(path) + 1))
        stack = [self._names[each] for each in frames if each in self._names]
        stack = stack if len(stack) <= 3 else ["…", *stack[-2:]]
        spin, label = self._spinner.render(now), self._slow_work.label or activity.label
        assert isinstance(spin, Text)
        head = [(f"{spin.plain} ", "cyan"), (" › ".join(stack), "bold")]
        seconds = f" · {now - activity.since:.0f} s"
        return _cut_at_edge([*head, (seconds, "dim"), (f" · {label}" if label else "", "")])


def _cut_at_edge(line: Line) -> Text:
    spans = ((printable(text), style) for text, style in line)
    return Text.assemble(*spans, no_wrap=True, overflow="ellipsis")
