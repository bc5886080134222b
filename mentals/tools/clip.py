"""Text of any length in bounded memory: its head and its tail."""

from mentals.text import head_and_tail, shorten


class Clip:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        self.length += len(text)
        room = self._limit - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._limit :]

    def text(self, keep: int) -> str:
        """At most `keep` characters, and a line that says what was cut. `keep` <= the limit."""
        kept = self._head + self._tail
        if len(kept) == self.length:
            return shorten(kept, keep)
        tail = kept[len(kept) - keep // 2 :]
        return head_and_tail(kept[: keep - keep // 2], tail, self.length - keep)
