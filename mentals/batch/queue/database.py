"""This module sets up the queue's schema, and runs statements that survive a restart."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, LiteralString, TypeVar

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow
from psycopg_pool import AsyncConnectionPool

from mentals.base.errors import StoreError, UsageError, newer_format
from mentals.base.text import one_line

T = TypeVar("T")
Connection = psycopg.AsyncConnection[TupleRow]
VERSION = 2  # it only adds fields to the JSON, which a worker of version 1 would overlook
TASK = "row"
_TABLES: LiteralString = """
CREATE TABLE format (version integer NOT NULL, id text NOT NULL DEFAULT gen_random_uuid());
CREATE SEQUENCE turns;
CREATE TABLE batches (
    id text PRIMARY KEY,
    plan bytea NOT NULL,
    tokens bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE TABLE rows (
    key text PRIMARY KEY,
    batch text NOT NULL REFERENCES batches ON DELETE CASCADE,
    turn bigint NOT NULL DEFAULT nextval('turns'),  -- only the job of this turn may claim it
    claim integer NOT NULL DEFAULT 0,  -- only the holder of this claim may write
    sitting bigint NOT NULL,  -- the attempt of the command that last submitted it
    stage text NOT NULL DEFAULT 'open' CHECK (stage IN ('open', 'ended', 'held', 'collected')),
    id bytea NOT NULL,  -- as JSON, like the next two
    row bytea NOT NULL,
    outcome bytea
);
CREATE INDEX by_stage ON rows (batch, stage);
CREATE TABLE journals (
    key text REFERENCES rows ON DELETE CASCADE,
    start bigint,
    lines bytea NOT NULL,
    PRIMARY KEY (key, start)
);
"""
# A frozen process must hold no lock for long.
_SETTINGS = "SET search_path = mentals_queue; SET idle_in_transaction_session_timeout = '20s'"
_CONNECTING = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
_SET_UP_LOCK = 0x6D656E74616C71
_CONNECTIONS, _RETRY_SECONDS = 4, 0.5
for _name in ("procrastinate", "psycopg"):  # or their tracebacks go to stderr
    logging.getLogger(_name).addHandler(logging.NullHandler())


class QueueDatabase:
    """Runs statements on the queue's database, and waits for it whenever it is down."""

    def __init__(self, pool: AsyncConnectionPool[Connection], say: Callable[[str], None]) -> None:
        self.pool, self._say, self._is_down = pool, say, False
        self.back_since = 0.0
        self.app = procrastinate.App(connector=_retrying_connector(self))

    async def run(self, sql: LiteralString, *values: object) -> list[Any]:
        """Return a statement's rows. It runs twice if the connection breaks before the reply."""

        async def attempt() -> list[Any]:
            async with self.pool.connection() as connection:
                cursor = await connection.execute(sql, values)
                return await cursor.fetchall() if cursor.description else []

        return await self.retrying(attempt)

    async def in_transaction(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        async def attempt() -> T:
            async with self.pool.connection() as connection, connection.transaction():
                return await work(connection)

        return await self.retrying(attempt)

    async def journal(self, key: str) -> bytes:
        """Return what a row's journal holds so far."""
        stored = await self.run("SELECT lines FROM journals WHERE key = %s ORDER BY start", key)
        return b"".join(lines for (lines,) in stored)

    async def retrying(self, call: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> T:
        """Retry for as long as the server is down. Any other failure is a StoreError."""
        while True:
            try:
                result = await call(*args, **named)
            except (psycopg.Error, ConnectorException) as error:
                cause = error if isinstance(error, psycopg.Error) else error.__cause__ or error
                if not _is_transient(cause):
                    raise _store_error(cause) from None
                if not self._is_down:
                    self._say(f"waiting for the queue's database: {one_line(str(cause), 200)}")
                self._is_down = True
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self._is_down:
                    self._say("the queue's database is back")
                    self.back_since = time.monotonic()
                self._is_down = False
                return result

    async def defer(
        self, connection: Connection, *jobs: dict[str, Any], first: bool = False, seconds: int = 0
    ) -> None:
        """Queue a job for each set of arguments, within the connection's transaction."""
        if jobs:
            task = self.app.configure_task(
                TASK,
                connection=connection,
                priority=int(first),
                schedule_in={"seconds": seconds} if seconds else None,
            )
            await task.batch_defer_async(*jobs)


def _retrying_connector(database: QueueDatabase) -> procrastinate.PsycopgConnector:
    """Make Procrastinate retry too. Its worker would otherwise stop at a lost connection."""
    connector = procrastinate.PsycopgConnector()
    for name in ("execute_query_async", "execute_query_one_async", "execute_query_all_async"):
        setattr(connector, name, partial(database.retrying, getattr(connector, name)))
    return connector


def _is_transient(error: BaseException) -> bool:
    """Recognise a lost connection, a shutdown, a deadlock or a transaction that timed out."""
    if state := getattr(error, "sqlstate", None):
        return bool(state.startswith(("08", "57P", "40", "25P03", "53300")))
    return isinstance(error, psycopg.OperationalError)


def _store_error(cause: BaseException) -> StoreError:
    message = f"the queue's database failed: {one_line(str(cause), 300)}"
    return StoreError(message, "check --queue, and that the server is running")


def connection_string(url: str) -> str:
    try:
        return make_conninfo("", **{**_CONNECTING, **conninfo_to_dict(url)})
    except psycopg.Error:  # its message would quote the password
        expected = "expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        raise UsageError("bad value for --queue", expected) from None


def password_in(settings: str) -> str:
    return str(conninfo_to_dict(settings).get("password") or os.environ.get("PGPASSWORD", ""))


@asynccontextmanager
async def open_database(settings: str, say: Callable[[str], None]) -> AsyncIterator[QueueDatabase]:
    """Connect, and create the schema if needed. Raises StoreError if the server is down."""
    try:
        async with await psycopg.AsyncConnection.connect(settings) as connection:
            await _set_up(connection)
    except psycopg.Error as error:
        raise _store_error(error) from None
    pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
        settings,
        kwargs={"autocommit": True},
        configure=_configure,
        min_size=1,
        max_size=_CONNECTIONS,
        timeout=5,
        reconnect_timeout=2,  # its waits double, and `retrying` asks again
        open=False,
    )
    async with pool:
        database = QueueDatabase(pool, say)
        async with database.app.open_async(pool):
            yield database


async def _configure(connection: Connection) -> None:
    await connection.execute(_SETTINGS)


async def _set_up(connection: Connection) -> None:
    await _configure(connection)
    await connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SET_UP_LOCK])
    found = await connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'mentals_queue'")
    if not await found.fetchone():
        await connection.execute("CREATE SCHEMA mentals_queue")
    found = await connection.execute("SELECT to_regclass('mentals_queue.format') IS NULL")
    if await found.fetchone() == (True,):
        await connection.execute(SchemaManager.get_schema())
        await connection.execute(_TABLES)
        await connection.execute("INSERT INTO format VALUES (%s)", [VERSION])
    ((version,),) = await (await connection.execute("SELECT version FROM format")).fetchall()
    if version > VERSION:
        raise newer_format("the queue", version, VERSION)
    if version < VERSION:
        await connection.execute("UPDATE format SET version = %s", [VERSION])
