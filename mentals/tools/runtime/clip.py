"""Text of any length in bounded memory: its head and its tail."""

from mentals.base.text import head_and_tail, shorten


class Clip:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head: list[str] = []
        self._tail = ""
        self.length = 0

    @property
    def is_cut(self) -> bool:
        return self.length > self._limit

    def add(self, text: str) -> None:
        if room := max(0, self._limit - self.length):
            self._head.append(text[:room])
        self.length += len(text)
        self._tail = (self._tail + text[room:])[-self._limit :]

    def text(self, keep: int | None = None) -> str:
        """At most `keep` characters, and a line that says what was cut. `keep` <= the limit."""
        kept, keep = "".join([*self._head, self._tail]), self._limit if keep is None else keep
        if len(kept) == self.length:
            return shorten(kept, keep)
        tail = kept[len(kept) - keep // 2 :]
        return head_and_tail(kept[: keep - keep // 2], tail, self.length - keep)
