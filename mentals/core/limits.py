"""What stops a run that would otherwise go on: its budget, and a model that gets nowhere."""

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


class Budget:
    """One for the whole run. A reply that was paid for is used; the next request is refused."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.spent = Usage()
        self._under_way: set[Path] = set()
        self._settled = asyncio.Event()

    async def admit(self, path: Path) -> None:
        """Waits while the requests under way would, at the average so far, use up a limit."""
        while True:
            self.allow_request()
            share = 1 + len(self._under_way) / max(1, self.spent.steps)
            if not any(spent * share >= limit for _, spent, limit in self._estimated()):
                return self._under_way.add(path)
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
        """The limits of which a request's share is not known before its reply."""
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
        self._frame, self._sent_back = frame, Counter[str]()
        self._most = {"rejected": most_rejections}
        if frame.role != "root":  # which stalls instead, and can go on with another model
            self._most["invalid"] = STALLED_REPLIES
        self._unusable = self._same = 0
        self._last = ""
        self._has_asked = False

    def record(self, reply: Reply, usable: bool, flaw: Flaw | None) -> None:
        """Raises NoAnswer."""
        if flaw and flaw.kind in self._most:
            self._sent_back[flaw.kind] += 1
            if (times := self._sent_back[flaw.kind]) == self._most[flaw.kind]:
                raise NoAnswer(f"after {count(times, 'attempt')}, {flaw}", self._frame)
            return
        if not self._has_asked:
            return
        self._unusable = 0 if usable else self._unusable + 1
        self._same = 0 if reply.calls else self._same + 1 if reply.text == self._last else 1
        self._last = reply.text

    def check_before_request(self) -> None:
        self._has_asked = True
        if max(self._unusable, self._same) >= STALLED_REPLIES:
            kind = "unusable" if self._unusable >= STALLED_REPLIES else "identical"
            raise LimitError(
                f"the model gave {STALLED_REPLIES} {kind} replies in a row. The last one:\n"
                + (shorten(self._last, 1000) or "(empty)"),
                "try --protocol schema, or a stronger model",
            )
