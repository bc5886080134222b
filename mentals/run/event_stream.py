"""A run's events pass through here to its listener, and are masked and stamped on the way."""

import time

from msgspec.structs import replace

from mentals.config.secrets import Secrets
from mentals.core.events import Emit, Event, Notice, Progress, Resumed, Streamed
from mentals.run.result import ResultCollector


class EventStream:
    """This passes on the events of one run, and keeps what the run's result needs of them."""

    def __init__(
        self,
        listener: Emit,
        secrets: Secrets | None,
        *,
        is_replaying: bool,
        keeps_messages: bool = True,
    ) -> None:
        """A journal that is only replayed holds no `secrets`.

        A run that may go on without end, and needs no result, should not keep its messages.
        """
        self.run: str | None = None  # for the envelope
        self.collector = ResultCollector(keeps_messages)
        self._listener, self._secrets = listener, secrets
        self._is_replaying = is_replaying
        self._warnings: set[str] = set()

    def emit(self, event: Event) -> None:
        # Streamed text is masked by the model's client, which sees across the pieces.
        if self._secrets and not isinstance(event, Streamed):
            event = self._secrets.mask(event)
        if isinstance(event, Notice) and event.warning:
            if event.text in self._warnings:  # the journal and the replayed steps both give it
                return
            self._warnings.add(event.text)
        if isinstance(event, Resumed):
            self._is_replaying = False
        replayed = self._is_replaying and not isinstance(event, Notice | Progress)
        event = replace(event, run=self.run, time=time.time(), replayed=replayed)
        self.collector.add(event)
        self._listener(event)
