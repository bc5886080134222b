"""What both databases offer, and the tables that both hold.

Text from users is stored inside JSON, since PostgreSQL refuses NUL.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from mentals.base.errors import newer_format

VERSION = 1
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


class Head(NamedTuple):
    """A collection's own row."""

    id: int
    embedder: str
    dimensions: int
    last_number: int
    items: int  # those that are not archived
    length: int  # of those, in terms
    revision: int


class Busy(Exception):
    """Another process is writing, and the transaction was not to wait."""


class Replaced(Exception):
    """The collection has been made anew since the reading began, which must start again."""


class Database(Protocol):
    """Statements use `?` for values. Every method raises StoreError for a fault."""

    name: str

    def run(self, sql: str, *values: object) -> list[Row]: ...
    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...
    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None: ...
    def reading(self) -> AbstractContextManager[None]: ...
    def writing(self, wait: bool = True) -> AbstractContextManager[None]: ...
    def index_vectors(self, head: Head, vectors: Sequence[tuple[int, bytes]]) -> None: ...
    def unindex_vectors(self, head: Head, numbers: Sequence[int]) -> None: ...
    def drop_vectors(self, head: Head) -> None: ...
    def nearest(self, head: Head, vector: bytes, count: int) -> list[int]: ...
    def close(self) -> None: ...


def create_tables(database: Database, **types: str) -> None:
    for statement in _TABLES.format(version=VERSION, **types).split(";"):
        database.run(statement)


def check_version(database: Database) -> None:
    ((version,),) = database.run("SELECT version FROM format")
    if version > VERSION:
        raise newer_format(database.name, version, VERSION)


def listed(numbers: Iterable[int]) -> str:
    """Integers for `IN`, written out, since the number of parameters is limited."""
    return "(" + (",".join(str(int(number)) for number in numbers) or "NULL") + ")"
