"""A search of a collection returns hits, which the model, the terminal and the API all show."""

from msgspec import Struct

from mentals.base.text import shorten

LONGEST_QUERY = 10_000
_LONGEST = 2000


class Hit(Struct, frozen=True, omit_defaults=True):
    """One item that a search has found, with its score and where it came from."""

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
    place: str | None = None  # its sheet or its slide
    summary: str | None = None  # the one that it belongs to

    @property
    def is_too_long(self) -> bool:
        """Tell whether the model is shown only the two ends of its text."""
        return len(self.text) > _LONGEST

    def origin(self, brief: bool = False) -> str:
        source = self.source.rpartition("/")[2] if self.source and brief else self.source
        parts = [source, self.page and f"page {self.page}", self.place, self.author, self.time]
        return ", ".join(str(part) for part in parts if part)

    def in_full(self) -> str:
        """Return the number, the whole text and the origin, as a flow gets them."""
        origin = f" (from {self.origin()})" if self.origin() else ""
        return f"[{self.number}] {self.text}{origin}"

    def for_model(self) -> str:
        details = [f"from {self.origin()}"] if self.origin() else []
        if self.chain:
            details.append(f"linked to: {shorten(self.chain[-1], _LONGEST // 10)}")
        if self.summary:
            details.append(f"part of: {shorten(self.summary, _LONGEST // 10)}")
        in_brackets = f"({'; '.join(details)})" if details else ""
        parts = [f"[{self.number}]", shorten(self.text, _LONGEST), in_brackets, self.remark]
        return " ".join(filter(None, parts))
