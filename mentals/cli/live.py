"""The view on a terminal: finished lines scroll, and below them stands what is going on now."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.control import Control
from rich.live_render import LiveRender
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from mentals.cli.lines import summary
from mentals.cli.streams import Line, is_coloured, printable, write_stderr
from mentals.cli.view import PlainView
from mentals.core import events

_FRAME_SECONDS = 0.08
_TAIL_LINES = 4
_TAIL_CHARACTERS = 2000


class LiveView(PlainView):
    def __init__(self, debug: bool) -> None:
        self._console = Console(
            stderr=True, force_terminal=True, color_system="standard" if is_coloured() else None
        )
        super().__init__(debug, self._console.width)
        self._region = LiveRender("")
        self._drawn = self._paused = False
        self._spinner = Spinner("dots", style="cyan")
        self._stack: list[str] = []
        self._steps = 0
        self._begin("")

    def _begin(self, activity: str, fraction: float | None = None) -> None:
        self._activity, self._fraction = activity, fraction
        self._since, self._tail = time.monotonic(), ""

    async def __aenter__(self) -> None:
        self._ticker = asyncio.create_task(self._tick())

    async def __aexit__(self, *error: object) -> None:
        self._ticker.cancel()
        self.clear()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Entered(_, instruction):
                self._stack.append(instruction)
            case events.Returned():
                self._stack.pop()
            case events.Resumed(steps):
                self._steps = steps
            case events.Asking():
                self._steps += 1
                self._begin(f"step {self._steps}")
            case events.Streamed(_, text):
                self._activity, self._fraction = f"step {self._steps}", None
                self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
            case events.Called(_, name, arguments):
                self._begin(f"{name} {summary(arguments, self._console.width)}")
        super().show(event)

    def show_progress(self, event: events.Progress) -> None:
        self._activity, self._fraction = event.label or f"step {self._steps}", event.fraction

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
            if self._stack and not self._paused:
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
        stack = self._stack if len(self._stack) <= 3 else ["…", *self._stack[-2:]]
        seconds = f" · {time.monotonic() - self._since:.0f} s"
        line = [(" › ".join(stack), "bold"), (seconds, "dim"), (f" · {self._activity}", "")]
        spin = self._spinner.render(time.monotonic())
        assert isinstance(spin, Text)
        rows: list[RenderableType] = [_cut_at_edge([(f"{spin.plain} ", "cyan"), *line])]
        if self._fraction is not None:
            bar = Table.grid(padding=(0, 1))
            width = max(4, min(40, self._console.width - 8))
            bar.add_row(" ", ProgressBar(1, self._fraction, width), f"{self._fraction:.0%}")
            rows.append(bar)
        tail = Text(printable(self._tail.strip()), "dim")
        wrapped = tail.wrap(self._console, max(1, self._console.width - 2))
        most = max(1, min(_TAIL_LINES, self._console.height // 3))
        return Group(*rows, *(Text("  ") + row for row in list(wrapped)[-most:] if row))


def _cut_at_edge(line: Line) -> Text:
    spans = ((printable(text), style) for text, style in line)
    return Text.assemble(*spans, no_wrap=True, overflow="ellipsis")
