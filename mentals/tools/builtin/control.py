"""These tools act on the run itself. They describe an effect, and the executor applies it."""

from typing import Any

from mentals.base.text import as_text
from mentals.core.ports import Outcome
from mentals.core.turns import Note
from mentals.tools.calling import is_for_flow
from mentals.tools.family import Family


class Control(Family):
    """Keeps notes, and ends a run as a failure."""

    has_timeout = False

    async def memory(self, keyword: str, content: Any = None, description: str = "") -> Outcome:
        if content is None:
            return Outcome("", wanted_note=keyword.strip())
        note = Note(keyword.strip(), as_text(content), description)
        await self.memory_service.index_note(self.config.secrets.mask(note))
        return Outcome("" if is_for_flow() else f"You stored the note `{note.keyword}`.", note=note)

    async def fail(self, message: str) -> Outcome:
        return Outcome(message.strip() or "the agent gave no reason", failed=True, ends_run=True)
