"""What a search of a collection finds."""

from msgspec import Struct

from mentals.base.text import shorten

LONGEST_QUERY = 10_000
_LONGEST = 2000


class Hit(Struct, frozen=True, omit_defaults=True):
    id: str | int | float  # as it was given, or else the number
    text: str
    score: float
    source: str | None
    collection: str
    number: int
    title: str | None = None
    page: int | None = None
    author: str | None = None
    time: str | int | float | None = None
    chain: tuple[str, ...] = ()  # the items that led to it, from the one that the query found
    summary_of: tuple[int, ...] = ()
    remark: str = ""  # what a reader must know about how its file was decoded

    @property
    def is_too_long(self) -> bool:
        """Whether the model is shown only the two ends of its text."""
        return len(self.text) > _LONGEST

    def origin(self, brief: bool = False) -> str:
        source = self.source.rpartition("/")[2] if self.source and brief else self.source
        parts = [source, self.page and f"page {self.page}", self.author, self.time]
        return ", ".join(str(part) for part in parts if part)

    def for_model(self) -> str:
        remarks = [self.origin() and f"from {self.origin()}"]
        remarks += [f"linked to: {shorten(text, _LONGEST // 10)}" for text in self.chain[-1:]]
        remark = "; ".join(filter(None, remarks))
        parts = [f"[{self.number}]", shorten(self.text, _LONGEST), remark and f"({remark})"]
        return " ".join(filter(None, [*parts, self.remark]))
