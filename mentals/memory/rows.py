"""This module reads and changes the rows of one collection, and keeps their index."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from mentals.memory.items import Entry, File, Item
from mentals.memory.stores.database import CollectionInfo, Database, Row, sql_list
from mentals.memory.vectors import BYTES_EACH

_COLUMNS = ", ".join(Entry.__struct_fields__)  # in the order of the table, after `collection`
_BATCH = 2000
K1, B = 0.9, 0.4  # of BM25
_ITEM = msgspec.json.Decoder(Item)
_TERMS = msgspec.json.Decoder(dict[str, int])
_FILE = msgspec.json.Decoder(File)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _entry(row: Row) -> Entry:
    entry = Entry(*row)
    entry.item, entry.terms = _ITEM.decode(row[0]), _TERMS.decode(row[-1])
    return entry


class Rows:
    """One collection within one transaction. `Store` saves its `info` when a write ends."""

    def __init__(self, database: Database, info: CollectionInfo) -> None:
        self._db = database
        self.info = info

    def where(self, condition: str, *values: object) -> list[Entry]:
        sql = f"SELECT {_COLUMNS} FROM items WHERE collection = ? AND {condition}"
        return [_entry(row) for row in self._db.run(sql, self.info.id, *values)]

    def numbered(self, numbers: Iterable[int]) -> list[Entry]:
        return self.where(f"number IN {sql_list(numbers)} ORDER BY number")

    def at(self, places: Iterable[tuple[int, int]]) -> list[Entry]:
        """Return the entries at these pairs of file and position."""
        by_file: dict[int, list[int]] = {}
        for file, position in places:
            by_file.setdefault(file, []).append(position)
        entries = []
        for file, positions in by_file.items():
            entries += self.where(f"file = ? AND position IN {sql_list(positions)}", file)
        return entries

    def all(self) -> Iterator[Entry]:
        last = 0
        while batch := self.where(f"number > ? ORDER BY number LIMIT {_BATCH}", last):
            yield from batch
            last = batch[-1].number

    def count(self, condition: str = "TRUE") -> int:
        sql = f"SELECT count(*) FROM items WHERE collection = ? AND {condition}"
        return int(self._db.run(sql, self.info.id)[0][0])

    def files(self, key: int | None = None) -> list[File]:
        """Return the records of all files, or only of the one with that key."""
        condition = "" if key is None else f" AND file = {key}"
        sql = f"SELECT record FROM files WHERE collection = ?{condition}"
        found = [_FILE.decode(text) for (text,) in self._db.run(sql, self.info.id)]
        return sorted(found, key=lambda file: file.path)

    def set_file(self, key: int, file: File | None) -> None:
        self._db.run("DELETE FROM files WHERE collection = ? AND file = ?", self.info.id, key)
        if file:
            self._db.run("INSERT INTO files VALUES (?, ?, ?)", self.info.id, key, to_json(file))

    def frequencies(self, terms: Iterable[str]) -> dict[str, int]:
        """Count the items that hold each term. Terms that none holds are left out."""
        wanted = list(terms)
        found: dict[str, int] = {}
        for at in range(0, len(wanted), _BATCH):
            batch = wanted[at : at + _BATCH]
            marks = ",".join("?" * len(batch))
            sql = f"SELECT term, items FROM terms WHERE collection = ? AND term IN ({marks})"
            found |= dict(self._db.run(sql, self.info.id, *batch))
        return found

    def matching(self, weights: Mapping[str, float], newest: int, count: int) -> list[int]:
        """Return the numbers of the best items by BM25, among the `newest` that hold each term."""
        if not weights or not self.info.items:
            return []
        mean_length = max(1, self.info.length / self.info.items)
        damping = f"{K1 * (1 - B):f} + {K1 * B / mean_length:.9f} * length"
        each = (
            f"SELECT * FROM (SELECT number, {weight:f} * count / (count + {damping}) AS share "
            f"FROM postings WHERE collection = {self.info.id} AND term = ? "
            f"ORDER BY number DESC LIMIT {newest}) AS holders"
            for weight in weights.values()
        )
        sql = (
            f"SELECT number FROM ({' UNION ALL '.join(each)}) AS shares GROUP BY number "
            f"ORDER BY round(sum(share), 4) DESC, number DESC LIMIT {count}"
        )
        return [number for (number,) in self._db.run(sql, *weights)]

    def nearest(self, vector: bytes, count: int) -> list[int]:
        self._check_size([vector])
        return self._db.nearest(self.info, vector, count)

    def insert(self, entries: Sequence[Entry]) -> None:
        """Add the entries, and give a number to each that has none."""
        last, now = self.info.last_number, time.time()
        for entry in entries:
            entry.number = entry.number or last + 1
            entry.added = entry.added or now
            entry.terms = entry.item.terms()
            last = max(last, entry.number)
        size = self.info.dimensions or (len(entries[0].vector) // BYTES_EACH if entries else 0)
        self.info = self.info._replace(last_number=last, dimensions=size)
        self._check_size([entry.vector for entry in entries])
        for at in range(0, len(entries), _BATCH):
            fields = map(msgspec.structs.astuple, entries[at : at + _BATCH])
            rows = [(self.info.id, to_json(f[0]), *f[1:-1], to_json(f[-1])) for f in fields]
            self._db.insert("items", rows)
        self.index(entries)

    def remove(self, entries: Sequence[Entry]) -> None:
        """Remove the entries, and any summary of them. The rest of its originals stand alone."""
        gone = {entry.number: entry for entry in entries}
        gone |= {e.number: e for e in self.numbered({e.archived_in for e in entries} - {0})}
        self._unindex(list(gone.values()))
        sql = f"DELETE FROM items WHERE collection = ? AND number IN {sql_list(gone)}"
        self._db.run(sql, self.info.id)
        originals = (number for entry in gone.values() for number in entry.item.summary_of)
        self.update("archived_in = 0", originals)

    def archive(self, entries: Sequence[Entry], summary: Entry) -> None:
        self.insert([summary])
        self.update(f"archived_in = {summary.number}", [entry.number for entry in entries])

    def update(self, change: str, numbers: Iterable[int]) -> None:
        sql = f"UPDATE items SET {change} WHERE collection = ? AND number IN {sql_list(numbers)}"
        self._db.run(sql, self.info.id)

    def move(self, positions: Mapping[int, int]) -> None:
        sql = f"UPDATE items SET position = ? WHERE collection = {self.info.id} AND number = ?"
        self._db.run_each(sql, [(position, number) for number, position in positions.items()])

    def clear(self, embedder: str) -> None:
        """Remove every item, and start over with this embedder. Files and the last number stay."""
        self._db.drop_vectors(self.info)
        for table in ("items", "postings", "terms"):
            self._db.run(f"DELETE FROM {table} WHERE collection = ?", self.info.id)
        self.info = self.info._replace(embedder=embedder, dimensions=0, items=0, length=0)

    def _check_size(self, vectors: Iterable[bytes]) -> None:
        if sizes := {len(vector) // BYTES_EACH for vector in vectors} - {self.info.dimensions}:
            raise WrongSize(f"vectors of {self.info.dimensions} numbers, and not of {min(sizes)}")

    def index(self, entries: Sequence[Entry]) -> None:
        for at in range(0, len(entries), _BATCH):
            self._db.insert("postings", sorted(self._postings(entries[at : at + _BATCH])))
        self._count(entries, +1)
        if self.info.dimensions and entries:
            self._db.index_vectors(self.info, [(entry.number, entry.vector) for entry in entries])

    def _unindex(self, entries: Sequence[Entry]) -> None:
        sql = "DELETE FROM postings WHERE collection = ? AND term = ? AND number = ?"
        self._db.run_each(sql, (posting[:3] for posting in self._postings(entries)))
        unused = "DELETE FROM terms WHERE collection = ? AND term = ? AND items = 0"
        self._db.run_each(unused, ((self.info.id, term) for term in self._count(entries, -1)))
        if self.info.dimensions and entries:
            self._db.unindex_vectors(self.info, [entry.number for entry in entries])

    def _postings(self, entries: Sequence[Entry]) -> Iterator[tuple[int, str, int, int, int]]:
        for entry in entries:
            id, length = self.info.id, sum(entry.terms.values())
            yield from ((id, term, entry.number, n, length) for term, n in entry.terms.items())

    def _count(self, entries: Sequence[Entry], sign: int) -> Iterable[str]:
        """Add the entries to the collection's statistics, or subtract them. Return their terms."""
        holders = Counter(term for entry in entries for term in entry.terms)
        self._db.run_each(
            "INSERT INTO terms VALUES (?, ?, ?) ON CONFLICT (collection, term) "
            "DO UPDATE SET items = terms.items + excluded.items",
            [(self.info.id, term, sign * items) for term, items in sorted(holders.items())],
        )
        items = self.info.items + sign * len(entries)
        length = self.info.length + sign * sum(sum(entry.terms.values()) for entry in entries)
        self.info = self.info._replace(items=items, length=length)
        return holders


class WrongSize(Exception):
    """An embedder has kept its name, and gives vectors of another length."""
