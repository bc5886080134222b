"""An export is JSON Lines: a header, and then each entry of a collection with its vector."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Final, Literal

import msgspec

from mentals.base.documents import decode_blocks
from mentals.base.errors import UsageError, newer_format
from mentals.memory.items import Entry, File, Number
from mentals.memory.rows import to_json
from mentals.memory.store import Store
from mentals.memory.vectors import BYTES_EACH, unpack

VERSION = 2  # it adds an item's `place`
_NAME: Final = "mentals collection"


class _Format(msgspec.Struct):
    format: Literal["mentals collection"]
    version: int


class _Header(_Format):
    embedder: str
    last_number: Number
    entries: int
    files: list[File]


def export_collection(store: Store, name: str) -> Generator[str]:
    with store.reading(name) as rows:
        info, files = rows.info, rows.files()
        yield to_json(_Header(_NAME, VERSION, info.embedder, info.last_number, rows.count(), files))
        for entry in rows.all():
            entry.terms = {}  # they follow from the item
            yield to_json(entry)


def may_be_overwritten(path: Path) -> bool:
    """Tell whether a file is empty or an export. Raises OSError."""
    with path.open("rb") as file:
        text = next(decode_blocks(file)).text
    try:
        msgspec.json.decode(text.lstrip().partition("\n")[0], type=_Format)
    except (msgspec.DecodeError, RecursionError):
        return not text
    return True


def import_collection(store: Store, name: str, lines: Iterable[str], origin: str) -> int:
    """Fill an empty collection with all of an export, or nothing. Return the number of entries."""
    header, entries = _read(lines, origin)
    with store.writing(name, create=True) as rows:
        if rows.count() or rows.files():
            hint = "import under another name, or forget the collection first"
            raise UsageError(f"`{name}` is not empty", hint)
        rows.clear(header.embedder)
        rows.info = rows.info._replace(last_number=header.last_number)
        rows.insert(entries)
        for file in header.files:
            rows.set_file(file.key, file)
    return len(entries)


def _read(lines: Iterable[str], origin: str) -> tuple[_Header, list[Entry]]:
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, line = next(filled, (1, ""))
    try:
        version = msgspec.json.decode(line, type=_Format).version
    except (msgspec.DecodeError, RecursionError):
        hint = "to add rows of your own, use: mentals memory add"
        raise UsageError(f"{origin} is not the export of a collection", hint) from None
    if version > VERSION:
        raise newer_format(origin, version, VERSION)
    entries, decoder = [], msgspec.json.Decoder(Entry)
    try:
        header = msgspec.json.decode(line, type=_Header)
        for number, line in filled:  # noqa: B007 (the message needs the number)
            entries.append(decoder.decode(line))
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{origin} is damaged at line {number}: {error}") from None
    if damage := _damage(header, entries):
        raise UsageError(f"{origin} is damaged: {damage}")
    return header, entries


def _damage(header: _Header, entries: Sequence[Entry]) -> str | None:
    if len(entries) != header.entries:
        return f"it has {len(entries):,} entries of {header.entries:,}"
    if len({entry.number for entry in entries} - {0}) != len(entries):
        return "each entry needs a number of its own"
    if not header.embedder.isprintable():
        return "its embedder has no proper name"
    archived = {(e.number, e.archived_in) for e in entries if e.archived_in}
    if archived != {(number, e.number) for e in entries for number in e.item.summary_of}:
        return "its summaries and its archived entries do not match"
    sizes = {len(entry.vector) for entry in entries}
    if len(sizes) > 1 or any(size % BYTES_EACH for size in sizes):
        return "its vectors differ in length"
    if not all(-1 <= value <= 1 for entry in entries for value in unpack(entry.vector)):
        return "a vector is out of range"
    return None
