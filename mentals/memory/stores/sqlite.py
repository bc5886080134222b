"""The embedded store: one SQLite file, whose vectors numpy scans."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mentals.base.errors import StoreError
from mentals.memory.stores.database import Busy, Head, Row, check_version, create_tables
from mentals.memory.vectors import Vectors, matrix

_POLL_SECONDS = 0.02
_HAS_TABLES = "SELECT 1 FROM sqlite_master WHERE name = 'format'"


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._scanned: tuple[tuple[int, int], list[int], Vectors] | None = None
        with self._faults():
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
                    serial = "INTEGER PRIMARY KEY AUTOINCREMENT"
                    create_tables(
                        self, serial=serial, bytes="BLOB", term="TEXT", compact="WITHOUT ROWID"
                    )
        check_version(self)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise Busy from None
            hint = "check its permissions and the free space, or set MENTALS_HOME"
            raise StoreError(f"cannot use the memory in {self.name}: {error}", hint) from None

    def _try(self, sql: str, *values: object) -> list[Row]:
        with self._faults():
            return self._connection.execute(sql, values).fetchall()

    def run(self, sql: str, *values: object) -> list[Row]:
        while True:  # SQLite's own wait for a lock would not hear Ctrl-C
            try:
                return self._try(sql, *values)
            except Busy:
                time.sleep(_POLL_SECONDS)

    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._faults():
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
        (self.run if wait else self._try)("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def index_vectors(self, head: Head, vectors: Sequence[tuple[int, bytes]]) -> None:
        """The items' own vectors are scanned, so there is no index to keep."""

    def unindex_vectors(self, head: Head, numbers: Sequence[int]) -> None:
        pass

    def drop_vectors(self, head: Head) -> None:
        pass

    def nearest(self, head: Head, vector: bytes, count: int) -> list[int]:
        if self._scanned is None or self._scanned[0] != (head.id, head.revision):
            numbers, data = [], bytearray()
            sql = "SELECT number, vector FROM items WHERE collection = ? AND archived_in = 0"
            with self._faults():
                for number, stored in self._connection.execute(sql, [head.id]):
                    numbers.append(number)
                    data += stored
            self._scanned = (head.id, head.revision), numbers, matrix(data, head.dimensions)
        _, numbers, vectors = self._scanned
        if len(numbers) <= count:
            return numbers
        closeness = vectors @ matrix(vector, head.dimensions)[0]
        return [numbers[at] for at in np.argpartition(-closeness, count)[:count]]

    def close(self) -> None:
        self._connection.close()
