"""The store on a server: the schema `mentals` in PostgreSQL, with an HNSW index per collection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import psycopg
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from psycopg.conninfo import make_conninfo

from mentals.base.errors import StoreError, UsageError
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.memory.stores.database import (
    Busy,
    Head,
    Replaced,
    Row,
    check_version,
    create_tables,
    listed,
)
from mentals.memory.stores.server import connection_settings
from mentals.memory.vectors import matrix

_INDEXED_DIMENSIONS = 4000  # the most that HNSW takes
_OLDEST_PGVECTOR = (0, 8)
_SET_UP_LOCK = 0x6D656E74616C73
_BULK_ROWS = 1000
_HAS_TABLES = "SELECT to_regclass('mentals.format') IS NOT NULL"
# Every statement has an index to use, and none runs long enough to be worth compiling.
_SETTINGS = """
SELECT set_config('search_path', 'mentals,' || current_setting('search_path'), false);
SET hnsw.ef_search = 200; SET hnsw.iterative_scan = relaxed_order; SET lock_timeout = 0;
SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
SET maintenance_work_mem = '512MB'; SET max_parallel_maintenance_workers = 0
"""


class Postgres:
    def __init__(self, config: Config) -> None:
        settings = connection_settings(config)
        host = settings.get("host") or settings.get("hostaddr") or "this machine"
        self.name = f"PostgreSQL at {host}" + (f":{settings['port']}" if "port" in settings else "")
        self._secrets = config.secrets
        self._grown: set[str] = set()
        with self._faults():
            self._connection = psycopg.connect(
                make_conninfo(**settings), autocommit=True, prepare_threshold=None
            )
            try:
                self._set_up()
            except BaseException:
                self.close()
                raise

    def _set_up(self) -> None:
        if self.run(_HAS_TABLES) != [(True,)]:
            self.run("SELECT pg_advisory_lock(?)", _SET_UP_LOCK)
            with self.writing():
                if self.run(_HAS_TABLES) != [(True,)]:
                    self._create()
            self.run("SELECT pg_advisory_unlock(?)", _SET_UP_LOCK)
        ((found,),) = self.run("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        if tuple(map(int, found.split(".")[:2])) < _OLDEST_PGVECTOR:
            raise UsageError(f"{self.name} has pgvector {found}", "0.8 or later is needed")
        self.run(_SETTINGS)
        register_vector(self._connection)
        check_version(self)

    def _create(self) -> None:
        self.run("CREATE EXTENSION IF NOT EXISTS vector")
        if self.run("SELECT to_regnamespace('mentals')") == [(None,)]:
            self.run("CREATE SCHEMA mentals")
        self.run("SET LOCAL search_path = mentals")
        serial = "BIGSERIAL PRIMARY KEY"
        create_tables(self, serial=serial, bytes="BYTEA", term='TEXT COLLATE "C"', compact="")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise Busy from None
        except psycopg.Error as error:
            cause = one_line(self._secrets.hide(str(error)), 300)
            hint = "check the server, its pgvector extension, and [vdb] or MENTALS_VDB_URL"
            raise StoreError(f"cannot use the memory in {self.name}: {cause}", hint) from None

    def run(self, sql: str, *values: object) -> list[Row]:
        with self._faults():
            cursor = self._connection.execute(sql.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []

    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._faults():
            self._connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        with self._faults(), self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        if len(rows) >= _BULK_ROWS:
            self._grown.add(table)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._faults(), self._connection.transaction():
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[None]:
        self._grown = set()
        with self._faults(), self._connection.transaction():
            self.run(f"SET LOCAL lock_timeout = {0 if wait else 50}")
            yield
        for table in self._grown:  # the planner would not know of the new rows for a minute
            self.run(f"ANALYZE (SKIP_LOCKED) {table}")

    def index_vectors(self, head: Head, vectors: Sequence[tuple[int, bytes]]) -> None:
        """A table for each collection: a shared index would have to be filtered, and is slow so."""
        table, size = f"vectors_{head.id}", head.dimensions
        is_new = self.run("SELECT to_regclass(?)", f"mentals.{table}") == [(None,)]
        if is_new:
            self.run(f"CREATE TABLE {table} (number BIGINT PRIMARY KEY, vector halfvec({size}))")
        with self._faults():
            copying = self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)")
            with copying as copy:
                copy.set_types(["int8", "halfvec"])
                for number, data in vectors:
                    copy.write_row((number, HalfVector(matrix(data, size)[0])))
        if is_new and size <= _INDEXED_DIMENSIONS:  # building it over the rows is the faster way
            self.run(f"CREATE INDEX ON {table} USING hnsw (vector halfvec_ip_ops)")

    def unindex_vectors(self, head: Head, numbers: Sequence[int]) -> None:
        self.run(f"DELETE FROM vectors_{head.id} WHERE number IN {listed(numbers)}")

    def drop_vectors(self, head: Head) -> None:
        self.run(f"DROP TABLE IF EXISTS mentals.vectors_{head.id}")

    def nearest(self, head: Head, vector: bytes, count: int) -> list[int]:
        sql = f"SELECT number FROM vectors_{head.id} ORDER BY vector <#> ? LIMIT ?"
        wanted = HalfVector(matrix(vector, head.dimensions)[0])
        try:
            with self._faults(), self._connection.transaction():
                if found := self.run(sql, wanted, count):
                    return [number for (number,) in found]
        except StoreError:
            self._check_not_replaced(head)
            raise
        self._check_not_replaced(head)
        return []

    def _check_not_replaced(self, head: Head) -> None:
        """A query finds a table by its name as it is now, but sees rows as they were."""
        name = f"vectors_{head.id}"
        sql = "SELECT to_regclass(?) IS DISTINCT FROM oid FROM pg_class WHERE relname = ?"
        if self.run(sql, name, name) == [(True,)]:
            raise Replaced

    def close(self) -> None:
        self._connection.close()
