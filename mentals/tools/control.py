"""The tools that act on the run itself. They only describe the effect; the executor applies it."""

from mentals.core.ports import Outcome
from mentals.core.turns import Note


class Control:
    async def memory(self, keyword: str, content: str, description: str = "") -> Outcome:
        return Outcome("stored", note=Note(keyword.strip(), content, description))

    async def fail(self, message: str) -> Outcome:
        return Outcome(message.strip() or "the agent gave no reason", failed=True, ends_run=True)
