"""Telling the model, once a run is resumed, that a tool's variables are gone."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from mentals.base.signatures import Signature
from mentals.core.events import Path
from mentals.core.frame import Frame
from mentals.core.ports import Journal
from mentals.core.turns import Restarted


class Restarts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._used_in: dict[str, set[int]] = defaultdict(set)  # the sittings, by tool
        self._told: set[Hashable] = set()

    def record_call(self, path: Path, tool: Signature) -> None:
        if tool.has_variables:
            self._used_in[tool.name].add(self._journal.attempt_number(path))

    def untold(self, frame: Frame, path: Path, offered: Iterable[Signature]) -> Iterator[Restarted]:
        """Each context that may call the tool hears of each loss once."""
        for tool in (each.name for each in offered if each.name in self._used_in):
            now = self._journal.attempt_number(path)
            if lost := [attempt for attempt in self._used_in[tool] if attempt < now]:
                news = (
                    frame.instruction.key if frame.keeps_context() else frame.path,
                    tool,
                    max(lost),
                )
                if news not in self._told:
                    self._told.add(news)
                    yield Restarted(tool)
