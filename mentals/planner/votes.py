"""This module counts the drafts that agree, and tells when they are enough to trust."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Draft = TypeVar("Draft")
# Where one draft differs from two that agree, those two are wrong about half of the time.
_LEAD = 2


class Votes(Generic[Draft]):
    """Sorts drafts into groups that do the same, noting the set of examples behind each."""

    def __init__(self, difference: Callable[[Draft, Draft], Awaitable[str]]) -> None:
        self._difference = difference
        self._groups: list[list[tuple[int, Draft]]] = []
        self.count = 0
        self.last_difference = ""

    async def add(self, set_number: int, draft: Draft) -> str:
        """Return how the draft differs from the earlier ones, unless it agrees with some."""
        self.count += 1
        found = ""
        for group in self._groups:
            if not (found := await self._difference(group[0][1], draft)):
                group.append((set_number, draft))
                return ""
        self._groups.append([(set_number, draft)])
        self.last_difference = found
        return found

    def can_be_won(self, drafts_left: int) -> bool:
        return self._lead() + drafts_left >= _LEAD

    def winners(self, is_final: bool) -> list[Draft]:
        """Return two drafts of the group that has won, or else none.

        Drafts that follow the same examples tend to share a misreading. Their agreement therefore
        counts only at the end, and only if no other draft has differed from them.
        """
        if self._lead() < _LEAD:
            return []
        (first_set, first), *others = max(self._groups, key=len)
        independent = [draft for set_number, draft in others if set_number != first_set]
        if independent:
            return [first, independent[0]]
        return [first, others[0][1]] if is_final and len(self._groups) == 1 else []

    def _lead(self) -> int:
        """Return by how many drafts the largest group outnumbers all others together."""
        return 2 * max(map(len, self._groups), default=0) - self.count
