"""The events of calls that overlap, put in call order so that they can be drawn as a tree."""

from collections import defaultdict, deque
from collections.abc import Iterator

from mentals.core import events


class InOrder:
    """The earliest open call is shown as it happens, and the others once it has ended."""

    def __init__(self) -> None:
        self._open: list[events.Path] = [()]
        self._held: dict[events.Path, deque[events.Event]] = defaultdict(deque)  # by their call

    def add(self, event: events.Event) -> Iterator[events.Event]:
        if (path := getattr(event, "path", None)) is None:
            yield event
        elif not isinstance(event, events.Asking | events.Streamed):
            self._held[path if isinstance(event, events.Closing) else path[:-1]].append(event)
            yield from self._due()

    def _due(self) -> Iterator[events.Event]:
        while held := self._held[self._open[-1]]:
            event = held.popleft()
            if isinstance(event, events.Opening):
                self._open.append(event.path)
            elif isinstance(event, events.Closing):
                del self._held[self._open.pop()]
            yield event
