"""The embedded store is one SQLite file. It scans every vector, and so needs no index."""

import heapq
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mentals.base.errors import StoreError
from mentals.memory.stores.database import Busy, CollectionInfo, Database, Row
from mentals.memory.vectors import cosines

_POLL_SECONDS = 0.02
_SERIAL = "INTEGER PRIMARY KEY AUTOINCREMENT"
_TYPES = {"serial": _SERIAL, "bytes": "BLOB", "term": "TEXT", "compact": "WITHOUT ROWID"}
_HAS_TABLES = "SELECT 1 FROM sqlite_master WHERE name = 'format'"


class Sqlite(Database):
    """A connection to the SQLite file, which is made at first use."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._scanned: tuple[CollectionInfo, list[int], bytearray] | None = None  # a cache
        with self._store_errors():
            if not path.exists():  # closing a descriptor of a file in use would drop our locks
                os.close(os.open(path, os.O_CREAT, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA secure_delete = ON")  # what is forgotten is gone from the file too
        if not self.run(_HAS_TABLES):
            with self.writing():
                if not self.run(_HAS_TABLES):
                    self.create_tables(**_TYPES)
        self.check_version()

    @contextmanager
    def _store_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise Busy from None
            hint = "check its permissions and the free space, or set MENTALS_HOME"
            raise StoreError(f"cannot use the memory in {self.name}: {error}", hint) from None

    def _run_once(self, sql: str, *values: object) -> list[Row]:
        with self._store_errors():
            return self._connection.execute(sql, values).fetchall()

    def run(self, sql: str, *values: object) -> list[Row]:
        while True:  # SQLite's own wait for a lock would not hear Ctrl-C
            try:
                return self._run_once(sql, *values)
            except Busy:
                time.sleep(_POLL_SECONDS)

    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._store_errors():
            self._connection.executemany(sql, rows)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.run_each(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    @contextmanager
    def reading(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[None]:
        execute = self.run if wait else self._run_once
        execute("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def nearest(self, info: CollectionInfo, vector: bytes, count: int) -> list[int]:
        if self._scanned is None or self._scanned[0] != info:
            numbers, data = [], bytearray()
            sql = "SELECT number, vector FROM items WHERE collection = ?"
            with self._store_errors():
                for number, stored in self._connection.execute(sql, [info.id]):
                    numbers.append(number)
                    data += stored
            self._scanned = info, numbers, data
        _, numbers, vectors = self._scanned
        scored = zip(cosines(vector, vectors), numbers, strict=True)
        return [number for _, number in heapq.nlargest(count, scored)]

    def close(self) -> None:
        self._connection.close()
