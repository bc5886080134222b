"""A resume starts a new Python kernel, so the model is told that its variables are gone."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from mentals.base.signatures import Signature
from mentals.core.events import Path
from mentals.core.frame import Frame
from mentals.core.ports import Journal
from mentals.core.turns import Restarted


class Restarts:
    """Remembers in which attempts each tool with variables was used, and who has been told."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._attempts_by_tool: dict[str, set[int]] = defaultdict(set)
        self._told: set[Hashable] = set()

    def record_call(self, path: Path, tool: Signature) -> None:
        if tool.has_variables:
            self._attempts_by_tool[tool.name].add(self._journal.attempt_number(path))

    def untold(self, frame: Frame, path: Path, offered: Iterable[Signature]) -> Iterator[Restarted]:
        """Yield each restart of an offered tool that this context has not heard of yet."""
        context = frame.instruction.key if frame.keeps_context() else frame.path
        for tool in (each.name for each in offered if each.name in self._attempts_by_tool):
            now = self._journal.attempt_number(path)
            earlier = [attempt for attempt in self._attempts_by_tool[tool] if attempt < now]
            if earlier and (context, tool, max(earlier)) not in self._told:
                self._told.add((context, tool, max(earlier)))
                yield Restarted(tool)
