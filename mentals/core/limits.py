"""A run is stopped when it has used up its budget, or when its model gets nowhere."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from mentals.base.errors import LimitError, LimitReached
from mentals.base.text import count, shorten
from mentals.config.tables import Limits
from mentals.core.events import Path
from mentals.core.frame import Frame, NoAnswer
from mentals.core.turns import Flaw, Reply, Usage

STALLED_REPLIES = 5
_MOST_EARLY_ANSWERS = 3


class Budget:
    """Holds a run to its limits. A reply that was paid for is used, and the next is refused."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.spent = Usage()
        self._under_way: set[Path] = set()
        self._settled = asyncio.Event()

    async def admit(self, path: Path) -> None:
        """Wait while the requests under way would, at the average so far, use up a limit."""
        while True:
            self.allow_request()
            share = 1 + len(self._under_way) / max(1, self.spent.steps)
            if not any(spent * share >= limit for _, spent, limit in self._estimated()):
                self._under_way.add(path)
                return
            self._settled.clear()
            await self._settled.wait()

    def settle(self, path: Path, usage: Usage) -> None:
        self.spent += usage
        self._under_way.discard(path)
        self._settled.set()

    def allow_request(self) -> None:
        steps = "max_steps", self.spent.steps + len(self._under_way), self._limits.max_steps
        for key, spent, limit in (steps, *self._estimated()):
            if spent >= limit:
                raise LimitReached(key, limit, spent)

    def _estimated(self) -> Iterator[tuple[str, float, float]]:
        """Yield the name, use and value of each limit whose use is known only after a reply."""
        if most_tokens := self._limits.max_tokens:
            yield "max_tokens", self.spent.input_tokens + self.spent.output_tokens, most_tokens
        if most_cost := self._limits.max_cost:
            yield "max_cost", self.spent.cost or 0, most_cost

    def check_depth(self, depth: int) -> None:
        if depth > self._limits.max_depth:
            raise LimitReached("max_depth", self._limits.max_depth)


class StallDetector:
    """Counts the replies in a row, within one call, that were unusable or said the same.

    Recorded replies do not count, or a run that stalled could never be resumed. Answers that
    were sent back always do, since too many fail the instruction and the run goes on.
    """

    def __init__(self, frame: Frame, most_rejections: int) -> None:
        self._frame = frame
        self._sent_back = Counter[str]()
        self._most = {"rejected": most_rejections, "early": _MOST_EARLY_ANSWERS}
        if frame.role != "root":  # root stalls instead, so that another model can resume it
            self._most["invalid"] = STALLED_REPLIES
        self._unusable = self._same = 0
        self._last = ""
        self._has_asked = False

    def record(self, reply: Reply, usable: bool, flaw: Flaw | None) -> None:
        """Count one reply. Raises NoAnswer if too many answers have been sent back."""
        if flaw and flaw.kind in self._most:
            self._sent_back[flaw.kind] += 1
            if (times := self._sent_back[flaw.kind]) == self._most[flaw.kind]:
                raise NoAnswer(f"after {count(times, 'attempt')}, {flaw}", self._frame)
            return
        if not self._has_asked:
            return
        self._unusable = 0 if usable else self._unusable + 1
        repeats = self._same if reply.text == self._last else 0
        self._same = 0 if reply.calls else repeats + 1
        self._last = reply.text

    def check_before_request(self) -> None:
        self._has_asked = True
        if max(self._unusable, self._same) >= STALLED_REPLIES:
            kind = "unusable" if self._unusable >= STALLED_REPLIES else "identical"
            raise LimitError(
                f"the model gave {STALLED_REPLIES} {kind} replies in a row. The last one:\n"
                + (shorten(self._last, 1000) or "(empty)"),
                "try a stronger model, or for a small one --protocol schema",
            )
