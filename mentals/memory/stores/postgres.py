"""The store on a server is the schema `mentals` in PostgreSQL, with HNSW indexes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from mentals.base.addresses import is_loopback_host
from mentals.base.errors import StoreError, UsageError
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.config.named_tables import TRUST_HINT
from mentals.config.tables import SERVER_KEYS
from mentals.memory.stores.database import Busy, CollectionInfo, Database, Replaced, Row, sql_list
from mentals.memory.vectors import unpack

_INDEXED_DIMENSIONS = 4000  # the most that HNSW takes
_OLDEST_PGVECTOR = (0, 8)
_SET_UP_LOCK = 0x6D656E74616C73
_BULK_ROWS = 1000
_CONNECT_SECONDS = 5
_HAS_TABLES = "SELECT to_regclass('mentals.format') IS NOT NULL"
# Every statement has an index to use, and none runs long enough to be worth compiling.
_SETTINGS = """
SELECT set_config('search_path', 'mentals,' || current_setting('search_path'), false);
SET hnsw.ef_search = 200; SET hnsw.iterative_scan = relaxed_order; SET lock_timeout = 0;
SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
SET maintenance_work_mem = '512MB'; SET max_parallel_maintenance_workers = 0
"""


class Postgres(Database):
    """A connection to the server, in which the schema is made at first use."""

    def __init__(self, config: Config) -> None:
        settings = _connection_settings(config)
        host = settings.get("host") or settings.get("hostaddr") or "this machine"
        self.name = f"PostgreSQL at {host}" + (f":{settings['port']}" if "port" in settings else "")
        self._secrets = config.secrets
        self._grown: set[str] = set()
        with self._store_errors():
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
        self.check_version()

    def _create(self) -> None:
        self.run("CREATE EXTENSION IF NOT EXISTS vector")
        if self.run("SELECT to_regnamespace('mentals')") == [(None,)]:
            self.run("CREATE SCHEMA mentals")
        self.run("SET LOCAL search_path = mentals")
        serial = "BIGSERIAL PRIMARY KEY"
        self.create_tables(serial=serial, bytes="BYTEA", term='TEXT COLLATE "C"', compact="")

    @contextmanager
    def _store_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise Busy from None
        except psycopg.Error as error:
            cause = one_line(self._secrets.hide(str(error)), 300)
            hint = "check the server, its pgvector extension, and [vdb] or MENTALS_VDB_URL"
            raise StoreError(f"cannot use the memory in {self.name}: {cause}", hint) from None

    def run(self, sql: str, *values: object) -> list[Row]:
        with self._store_errors():
            cursor = self._connection.execute(sql.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []

    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._store_errors():
            self._connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        sql = f"COPY {table} FROM STDIN"
        with self._store_errors(), self._connection.cursor().copy(sql) as copy:
            for row in rows:
                copy.write_row(row)
        if len(rows) >= _BULK_ROWS:
            self._grown.add(table)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._store_errors(), self._connection.transaction():
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[None]:
        self._grown = set()
        with self._store_errors(), self._connection.transaction():
            self.run(f"SET LOCAL lock_timeout = {0 if wait else 50}")
            yield
        for table in self._grown:  # the planner would not know of the new rows for a minute
            self.run(f"ANALYZE (SKIP_LOCKED) {table}")

    def index_vectors(self, info: CollectionInfo, vectors: Sequence[tuple[int, bytes]]) -> None:
        """Index in the collection's own table, since filtering a shared index is slow."""
        table, size = f"vectors_{info.id}", info.dimensions
        is_new = self.run("SELECT to_regclass(?)", f"mentals.{table}") == [(None,)]
        if is_new:
            self.run(f"CREATE TABLE {table} (number BIGINT PRIMARY KEY, vector halfvec({size}))")
        with self._store_errors():
            copying = self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)")
            with copying as copy:
                copy.set_types(["int8", "halfvec"])
                for number, data in vectors:
                    copy.write_row((number, HalfVector(unpack(data))))
        if is_new and size <= _INDEXED_DIMENSIONS:  # building it over the rows is the faster way
            self.run(f"CREATE INDEX ON {table} USING hnsw (vector halfvec_ip_ops)")

    def unindex_vectors(self, info: CollectionInfo, numbers: Sequence[int]) -> None:
        self.run(f"DELETE FROM vectors_{info.id} WHERE number IN {sql_list(numbers)}")

    def drop_vectors(self, info: CollectionInfo) -> None:
        self.run(f"DROP TABLE IF EXISTS mentals.vectors_{info.id}")

    def nearest(self, info: CollectionInfo, vector: bytes, count: int) -> list[int]:
        sql = f"SELECT number FROM vectors_{info.id} ORDER BY vector <#> ? LIMIT ?"
        try:
            with self._store_errors(), self._connection.transaction():
                if found := self.run(sql, HalfVector(unpack(vector)), count):
                    return [number for (number,) in found]
        except StoreError:
            self._check_not_replaced(info)
            raise
        self._check_not_replaced(info)
        return []

    def _check_not_replaced(self, info: CollectionInfo) -> None:
        """Raise Replaced if the table of vectors was made anew during this transaction.

        A query finds a table by its name as it is now, but sees rows as they were.
        """
        name = f"vectors_{info.id}"
        sql = "SELECT to_regclass(?) IS DISTINCT FROM oid FROM pg_class WHERE relname = ?"
        if self.run(sql, name, name) == [(True,)]:
            raise Replaced

    def close(self) -> None:
        self._connection.close()


def _connection_settings(config: Config) -> dict[str, Any]:
    """Merge `[vdb]` from all sources. A URL replaces all that weaker sources say.

    Raises UsageError if the user's password would go to a host that only a checkout names.
    """
    settings: dict[str, Any] = {}
    password_is_users = "PGPASSWORD" in os.environ
    host_is_users = True
    for source in reversed(config.sources):
        given = {key: source.values[key] for key in SERVER_KEYS if key in source.values}
        if url := given.pop("url", None):
            try:
                given = conninfo_to_dict(url) | given
            except psycopg.Error:  # its message would quote the password
                expected = "expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
                raise UsageError(f"bad value for {source.describe('url')}", expected) from None
            settings, password_is_users = {}, "PGPASSWORD" in os.environ
        settings |= given
        password_is_users = source.trusted if "password" in given else password_is_users
        host_is_users = source.trusted if given.keys() & {"host", "hostaddr"} else host_is_users

    hosts = ",".join(str(settings.get(key, "")) for key in ("host", "hostaddr")).split(",")
    remote = [h for h in hosts if h and not h.startswith("/") and not is_loopback_host(h)]
    if remote and password_is_users and not host_is_users:
        text = f"your database password is not sent to {remote[0]}, which only ./config.toml names"
        raise UsageError(text, TRUST_HINT)
    return {"connect_timeout": _CONNECT_SECONDS, "client_encoding": "utf8", **settings}
