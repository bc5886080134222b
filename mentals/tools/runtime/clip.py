"""A clip keeps the start and the end of a text of any length."""

from mentals.base.text import head_and_tail, shorten


class Clip:
    """Collects a text piece by piece, and drops the middle of one that exceeds the limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head: list[str] = []
        self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        if room := max(0, self._limit - self.length):
            self._head.append(text[:room])
        self.length += len(text)
        self._tail = (self._tail + text[room:])[-self._limit :]

    def text(self, keep: int | None = None) -> str:
        """Return at most `keep` characters, up to the limit, and a line that says what was cut."""
        kept = "".join([*self._head, self._tail])
        keep = self._limit if keep is None else keep
        if len(kept) == self.length:
            return shorten(kept, keep)
        tail = kept[len(kept) - keep // 2 :]
        return head_and_tail(kept[: keep - keep // 2], tail, self.length - keep)
