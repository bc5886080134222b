"""This module defines the tables of the memory, and what each database must offer.

Text from users is stored inside JSON, since PostgreSQL refuses NUL.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from mentals.base.errors import newer_format

VERSION = 2
_TABLES = """
CREATE TABLE format (version INTEGER NOT NULL);
CREATE TABLE collections (
    id {serial}, kind TEXT NOT NULL, name TEXT NOT NULL, embedder TEXT NOT NULL,
    dimensions INTEGER NOT NULL DEFAULT 0, last_number BIGINT NOT NULL DEFAULT 0,
    items BIGINT NOT NULL DEFAULT 0, length BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0, touched DOUBLE PRECISION NOT NULL, UNIQUE (kind, name));
CREATE TABLE files (
    collection BIGINT, file BIGINT, record TEXT NOT NULL, PRIMARY KEY (collection, file));
CREATE TABLE items (
    collection BIGINT, item TEXT NOT NULL, file BIGINT NOT NULL, position BIGINT NOT NULL,
    number BIGINT, added DOUBLE PRECISION NOT NULL, rating BIGINT NOT NULL,
    recalls BIGINT NOT NULL, archived_in BIGINT NOT NULL, sleep BIGINT NOT NULL,
    vector {bytes} NOT NULL, terms TEXT NOT NULL, PRIMARY KEY (collection, number));
CREATE INDEX items_by_place ON items (collection, file, position);
CREATE TABLE postings (
    collection BIGINT, term {term}, number BIGINT, count INTEGER NOT NULL, length INTEGER NOT NULL,
    PRIMARY KEY (collection, term, number)) {compact};
CREATE TABLE terms (
    collection BIGINT, term {term}, items BIGINT NOT NULL,
    PRIMARY KEY (collection, term)) {compact};
INSERT INTO format VALUES ({version})
"""
Row = tuple[Any, ...]


class CollectionInfo(NamedTuple):
    """The row that describes a collection as a whole."""

    id: int
    embedder: str
    dimensions: int
    last_number: int
    items: int
    length: int  # their total length, in terms
    revision: int


class Busy(Exception):
    """Another process is writing, and the transaction was not to wait."""


class Replaced(Exception):
    """The collection has been made anew since the reading began, which must start again."""


class Database(Protocol):
    """A connection to a database. Statements use `?` for values, and errors are StoreError."""

    name: str

    def run(self, sql: str, *values: object) -> list[Row]: ...
    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...
    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None: ...
    def reading(self) -> AbstractContextManager[None]: ...
    def writing(self, wait: bool = True) -> AbstractContextManager[None]: ...
    def nearest(self, info: CollectionInfo, vector: bytes, count: int) -> list[int]: ...
    def close(self) -> None: ...

    def index_vectors(self, info: CollectionInfo, vectors: Sequence[tuple[int, bytes]]) -> None:
        """Add items' vectors to the collection's index, if the database keeps one."""
        return

    def unindex_vectors(self, info: CollectionInfo, numbers: Sequence[int]) -> None:
        """Remove items' vectors from the collection's index, if the database keeps one."""
        return

    def drop_vectors(self, info: CollectionInfo) -> None:
        """Delete the collection's index, if the database keeps one."""
        return

    def create_tables(self, **types: str) -> None:
        for statement in _TABLES.format(version=VERSION, **types).split(";"):
            self.run(statement)

    def check_version(self) -> None:
        ((version,),) = self.run("SELECT version FROM format")
        if version > VERSION:
            raise newer_format(self.name, version, VERSION)


def sql_list(numbers: Iterable[int]) -> str:
    """Write out integers for `IN`, since the number of parameters is limited."""
    return "(" + (",".join(str(int(number)) for number in numbers) or "NULL") + ")"
