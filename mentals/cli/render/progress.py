"""A command that is no run shows only notices on stderr, and a bar for slow work."""

from collections.abc import Iterator
from contextlib import contextmanager

from mentals.cli.render.views import PlainView, View
from mentals.cli.terminal.streams import STDERR, is_coloured, is_terminal, printable
from mentals.core.events import Emit, Event, Notice, Progress


@contextmanager
def progress_display(quiet: bool) -> Iterator[Emit]:
    """Yield a listener that shows `Notice` and `Progress` events, and ignores all others."""
    view = View() if quiet else PlainView(debug=False)
    if quiet or not is_terminal(STDERR):
        yield lambda event: view.show(event) if isinstance(event, Notice | Progress) else None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, no_color=not is_coloured()),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=1)

    def stop() -> None:
        if bar.live.is_started:
            bar.stop()

    def emit(event: Event) -> None:
        if isinstance(event, Progress) and event.label and event.fraction is not None:
            if not bar.live.is_started:
                bar.reset(task)
                bar.start()
            bar.update(task, description=printable(event.label), completed=event.fraction)
        elif isinstance(event, Notice | Progress):
            stop()
            view.show(event)

    try:
        yield emit
    finally:
        stop()
