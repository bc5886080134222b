"""This module stores a batch's progress in OUT.batch, as one SQLite file and the journals."""

import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from mentals.base.errors import UsageError, newer_format
from mentals.base.storage import locked, storage_errors
from mentals.batch.rows import PendingRow, Row, RowResult
from mentals.core.turns import Usage
from mentals.journal.entries import OK

VERSION = 2  # it only adds fields to the JSON, so version 1 is read as it is
_TABLES = (
    "CREATE TABLE batch (record TEXT NOT NULL)",
    """CREATE TABLE rows (
    id TEXT PRIMARY KEY,  -- as a JSON string
    is_number INTEGER NOT NULL,
    line INTEGER,  -- NULL once it has left the inputs
    digest TEXT NOT NULL,
    key TEXT NOT NULL,
    outages INTEGER NOT NULL DEFAULT 0,
    status TEXT,
    outcome TEXT,
    row TEXT NOT NULL
)""",
    "CREATE INDEX pending ON rows (outages, line) WHERE status IS NULL",
)
_PAGE = 64
_FREE_RETRIES = 2  # after an outage, before it counts as the row's own failure
LOCAL = "here"


class Checksum(Struct, frozen=True):
    """A checksum identifies the first `size` bytes of the output file."""

    size: int = 0
    crc: int = field(default=0, name="checksum")


class BatchRecord(Struct):
    """The record holds what is stored about the batch as a whole."""

    id: str
    agent: str  # the plan's digest
    place: str | None = None  # where its rows were last run: LOCAL, or the id of a queue
    spent: Usage = Usage()
    before_write: Checksum = field(default=Checksum(), name="was")
    after_write: Checksum = field(default=Checksum(), name="will_be")


class StoredRow(NamedTuple):
    """A stored row is what the state knows of a row. Its status is None while it is pending."""

    line: int | None  # None until the row is found in the inputs
    digest: str
    status: str | None
    row: Row


class BatchState:
    """Reads and changes a batch's database. Changes belong within `transaction`."""

    def __init__(self, folder: Path, database: sqlite3.Connection, agent: str) -> None:
        self.folder, self.journals, self._database = folder, folder / "journals", database
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise newer_format(folder, version, VERSION)
        self.is_new, self.record = not version, BatchRecord(uuid.uuid4().hex, agent)
        if not self.is_new:
            (stored,) = database.execute("SELECT record FROM batch").fetchone()
            self.record = msgspec.json.decode(stored, type=BatchRecord)
        database.execute("PRAGMA synchronous = FULL")  # a journal goes once its row is safe
        database.execute("PRAGMA secure_delete = ON")  # a row that is masked leaves no old copy

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all changes within, those to `record` included, or none of them."""
        before = msgspec.structs.asdict(self.record)
        with storage_errors(self.folder):
            self._database.execute("BEGIN IMMEDIATE")
            try:
                if self.is_new:
                    for statement in _TABLES:
                        self._database.execute(statement)
                self._database.execute(f"PRAGMA user_version = {VERSION}")
                yield
                self._database.execute("DELETE FROM batch")
                self._database.execute("INSERT INTO batch VALUES (?)", [_json(self.record)])
                self._database.execute("COMMIT")
                self.is_new = False
            except BaseException:
                for name, value in before.items():
                    setattr(self.record, name, value)
                self._database.rollback()
                raise

    @contextmanager
    def reloading_rows(self) -> Iterator[None]:
        """Drop the pending rows that are neither added nor kept within this block."""
        self._database.execute("UPDATE rows SET line = NULL")
        yield
        self._database.execute("DELETE FROM rows WHERE line IS NULL AND status IS NULL")

    def find(self, id: str | int) -> StoredRow | None:
        sql = "SELECT line, digest, status, row FROM rows WHERE id = ?"
        if found := self._database.execute(sql, [_id(id)]).fetchone():
            line, digest, status, row = found
            return StoredRow(line, digest, status, msgspec.json.decode(row, type=Row))
        return None

    def add(self, line: int, digest: str, row: Row) -> None:
        """Store a row that starts from the beginning, in place of any other with its id."""
        sql = "REPLACE INTO rows (id, is_number, line, digest, key, row) VALUES (?, ?, ?, ?, ?, ?)"
        values = _id(row.id), type(row.id) is int, line, digest, uuid.uuid4().hex, _json(row)
        self._database.execute(sql, values)

    def keep(self, line: int, digest: str, row: Row, status: str | None) -> None:
        """Update a known row, which keeps its journal and its last outcome."""
        sql = "UPDATE rows SET line = ?, digest = ?, row = ?, status = ? WHERE id = ?"
        self._database.execute(sql, [line, digest, _json(row), status, _id(row.id)])

    def replace_result(self, id: str | int, result: RowResult) -> None:
        """Replace the outcome of a row that has ended."""
        sql = "UPDATE rows SET status = ?, outcome = ? WHERE id = ?"
        self._database.execute(sql, [result.status, _json(result), _id(id)])

    def counts(self) -> dict[str | None, int]:
        """Count the rows that are in the inputs, by status."""
        sql = "SELECT status, count(*) FROM rows WHERE line IS NOT NULL GROUP BY status"
        return dict(self._database.execute(sql))

    def pending(self) -> Iterator[PendingRow]:
        """Yield the pending rows. Those that met an outage come last, in case they caused it."""
        sql = """SELECT outages, line, key, row FROM rows
            WHERE status IS NULL AND (outages, line) > (?, ?) ORDER BY outages, line LIMIT ?"""
        after = (-1, 0)
        while page := self._database.execute(sql, [*after, _PAGE]).fetchall():
            after = page[-1][:2]
            for _, _, key, row in page:
                yield PendingRow(key, msgspec.json.decode(row, type=Row))

    def finish(self, key: str, id: str | int, result: RowResult) -> bool:
        """Store a result, and return whether its row was still waiting for it."""
        sql = "UPDATE rows SET status = ?, outcome = ? WHERE id = ? AND key = ? AND status IS NULL"
        values = result.status, _json(result), _id(id), key
        return bool(self._database.execute(sql, values).rowcount)

    def last_result(self, id: str | int) -> RowResult | None:
        """Return how the row last ended, even if it has gone on from there."""
        sql = "SELECT outcome FROM rows WHERE id = ? AND outcome IS NOT NULL"
        found = self._database.execute(sql, [_id(id)]).fetchone()
        return msgspec.json.decode(found[0], type=RowResult) if found else None

    def count_warnings(self) -> int:
        sql = """SELECT total(json_array_length(outcome, '$.warnings')) FROM rows
            WHERE line IS NOT NULL AND status IS NOT NULL"""
        return int(self._database.execute(sql).fetchone()[0])

    def rows_by_models(self) -> list[tuple[list[str] | None, int]]:
        """Count the ended rows by the models that made them. None means not recorded."""
        sql = """SELECT json_extract(outcome, '$.models'), count(*) FROM rows
            WHERE status IS NOT NULL AND json_extract(outcome, '$.usage.steps') GROUP BY 1"""
        found = self._database.execute(sql)
        return [(models and msgspec.json.decode(models), number) for models, number in found]

    def delete_unneeded_journals(self) -> None:
        keys = _json([each.stem for each in self.journals.iterdir()])
        sql = "SELECT value FROM json_each(?) EXCEPT SELECT key FROM rows WHERE status IS NOT ?"
        for (key,) in self._database.execute(sql, [keys, OK]).fetchall():
            self.journal(key).unlink(missing_ok=True)

    def reopen(self, ids: Sequence[str | int]) -> None:
        """Make rows that failed in an outage pending again, a limited number of times."""
        sql = "UPDATE rows SET status = NULL, outages = outages + 1 WHERE id = ? AND outages < ?"
        self._database.executemany(sql, ([_id(id), _FREE_RETRIES] for id in ids))

    def results(self) -> Iterator[tuple[str | int, RowResult, dict[str, str]]]:
        """Yield each id, result and kept cells in input order. Rows that have left come last."""
        sql = """SELECT id, is_number, outcome, json_extract(row, '$.kept') FROM rows
            WHERE status IS NOT NULL ORDER BY line NULLS LAST, rowid"""
        for id, is_number, outcome, kept in self._database.execute(sql):
            text, result = msgspec.json.decode(id), msgspec.json.decode(outcome, type=RowResult)
            yield int(text) if is_number else text, result, msgspec.json.decode(kept or "{}")

    def journal(self, key: str) -> Path:
        return self.journals / f"{key}.jsonl"


@contextmanager
def open_state(out: Path, agent: str) -> Iterator[BatchState]:
    """Lock and open a batch's state. A new one that is never changed leaves no trace."""
    folder = out.with_name(f"{out.name}.batch")
    with ExitStack() as stack:
        with storage_errors(folder):
            folder.mkdir(0o700, exist_ok=True)
            hint = "wait for it, or choose another OUT"
            busy = UsageError(f"another batch is writing {out}", hint)
            stack.enter_context(locked(folder / "lock", busy))
            database = sqlite3.connect(folder / "state.sqlite", isolation_level=None)
            stack.callback(database.close)
            state = BatchState(folder, database, agent)
        try:
            yield state
        finally:
            if state.is_new:
                (folder / "state.sqlite").unlink(missing_ok=True)
                (folder / "lock").unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()


def _id(id: str | int) -> str:
    return _json(str(id))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
