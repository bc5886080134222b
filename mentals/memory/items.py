"""These types are what a collection holds. They are part of the stored format."""

import hashlib
from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct, field

from mentals.base.documents import is_legacy
from mentals.memory.dates import day_terms
from mentals.memory.words import terms

NO_FILE = 0  # the `file` of an item that came from none
SUBJECT, OBJECT = "@", "^"  # prefixes for the terms of a fact's two entities
NEIGHBOUR_RANGE = 2  # how many neighbours on each side bear on an item's rank

# The bounds are checked when an export is read.
Number = Annotated[int, Meta(ge=0, le=2**62)]
_Day = Annotated[str, Meta(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}\Z")]


class Item(Struct, frozen=True, omit_defaults=True):
    """A passage, a row or a fact, as it was given."""

    text: str
    id: str | int | float | None = None
    source: str | None = None
    author: str | None = None
    time: str | int | float | None = None
    day: _Day | None = None  # `time` as YYYY-MM-DD, where it can be read
    title: str | None = None  # of the file and the section; it is searched like the text
    page: int | None = None
    place: str | None = None  # such as `sheet Budget` or `slide 3`
    fact: tuple[str, str, str] | None = None
    summary_of: tuple[Number, ...] = ()

    def passage(self) -> str:
        """Return the text that is embedded."""
        lead = self.author or self.title
        return f"{lead}: {self.text}" if lead else self.text

    def entities(self) -> dict[str, str]:
        return {SUBJECT: self.fact[0], OBJECT: self.fact[2]} if self.fact else {}

    def terms(self) -> dict[str, int]:
        found = terms(f"{self.title or ''}\n{self.author or ''}\n{self.text}")
        found += day_terms(self.day) if self.day else []
        found += [role + term for role, entity in self.entities().items() for term in terms(entity)]
        return dict(Counter(found))


class Entry(Struct, omit_defaults=True):
    """An item with its place, its vector and its history in a collection."""

    item: Item
    file: Number = NO_FILE
    position: Number = 0  # neighbours in a source differ by one; without a file, a fingerprint
    number: Number = 0  # unique in the collection, and never used again
    added: Annotated[float, Meta(ge=0, le=1e11)] = 0.0
    rating: Annotated[int, Meta(ge=-9, le=9)] = 0
    recalls: Number = 0
    archived_in: Number = 0  # the number of the summary that it belongs to
    sleep: Number = 0  # of a summary: which sleep made it
    vector: bytes = b""  # little-endian float32, of length 1
    terms: dict[str, int] = field(default_factory=dict)


class File(Struct, frozen=True):
    """The record of a file that was added, by which a change to it is noticed."""

    path: str  # resolved
    found_as: str  # absolute; it differs for a link in a folder
    digest: str  # of its bytes; `ENCODING:` leads it where they could be read in more than one way

    @property
    def is_legacy(self) -> bool:
        """Tell whether its text was read as Windows-1252."""
        return is_legacy(self.digest.partition(":")[0])

    @property
    def key(self) -> int:
        return fingerprint(self.path)


def fingerprint(text: str) -> int:
    """Hash a text to a positive number that fits a database's integer."""
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:8]) >> 2 | 1


def standalone_entry(item: Item) -> Entry:
    """Make the entry of an item that came from no file."""
    return Entry(item, NO_FILE, fingerprint(repr((item.text, item.id, item.fact))))
