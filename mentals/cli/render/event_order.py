"""This module puts the events of overlapping calls in call order, so that they form a tree."""

from collections import defaultdict, deque
from collections.abc import Iterator

from mentals.core import events


class EventSorter:
    """This passes on the earliest open call as it happens, and the others once it has ended."""

    def __init__(self) -> None:
        self._open: list[events.Path] = [()]
        self._held: dict[events.Path, deque[events.Event]] = defaultdict(deque)  # by their call

    def add(self, event: events.Event) -> Iterator[events.Event]:
        """Take an event, and yield those that can be shown now."""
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
