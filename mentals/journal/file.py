"""This module opens and writes a journal's file. A writer holds its lock until the process ends."""

import asyncio
import fcntl
import os
import stat
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from mentals.base.errors import StoreError, UsageError
from mentals.journal.entries import Entry, encode
from mentals.journal.reading import Tail, read_recorded_run
from mentals.journal.recorded_run import RecordedRun

_LOCK_TRIES, _LOCK_PAUSE = 10, 0.02  # a list of the runs holds each lock for an instant


class JournalFile:
    """This is a journal's file, locked and open for appending."""

    def __init__(self, path: Path, file: BinaryIO, tail: Tail) -> None:
        self._path, self._file, self._tail = path, file, tail
        self._needs_truncating = True  # bytes may stand past the tail
        self._is_folder_synced = False  # so that the file's name survives a crash too

    @classmethod
    def create(cls, path: Path) -> "JournalFile":
        """Make a new journal. An empty file, as mktemp makes it, is taken over."""
        refuse_existing(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        except OSError as error:
            hint = "give --record FILE another place, or pass --no-record"
            raise StoreError(f"cannot make the journal {path}: {error.strerror}", hint) from None
        with ExitStack() as on_error:
            on_error.callback(file.close)
            _lock(file, str(path))
            refuse_existing(path)
            with suppress(OSError):  # not every file system has modes
                os.fchmod(file.fileno(), 0o600)
            on_error.pop_all()
        return cls(path, file, Tail())

    @classmethod
    def reopen(cls, path: Path, name: str) -> tuple["JournalFile", RecordedRun]:
        file = open_journal(path, to_append=True)
        with ExitStack() as on_error:
            on_error.callback(file.close)
            _lock(file, name)
            recorded, tail = read_recorded_run(file, name)
            on_error.pop_all()
        return cls(path, file, tail), recorded

    async def append(self, *entries: Entry, sync: bool = False) -> None:
        """Write the entries. After a StoreError, the next append cuts off their remains."""
        size, checksum, lacks_newline = self._tail
        data = bytearray(b"\n" if lacks_newline else b"")
        for entry in entries:
            line, checksum = encode(entry, checksum)
            data += line
        try:
            if self._needs_truncating:
                os.ftruncate(self._file.fileno(), size)
            self._needs_truncating = True
            while data:
                written = os.pwrite(self._file.fileno(), data, size)
                size += written
                del data[:written]
            self._needs_truncating, self._tail = False, Tail(size, checksum)
            if sync:
                await asyncio.to_thread(self._sync)
        except OSError as error:
            message = f"cannot write the journal {self._path}: {error.strerror}"
            raise StoreError(message, "make room on that disk") from None

    def _sync(self) -> None:
        os.fsync(self._file.fileno())
        if not self._is_folder_synced:
            self._is_folder_synced = True
            with suppress(OSError):  # not every file system syncs a folder
                folder = os.open(self._path.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)

    def close(self) -> None:
        if not self._tail.size:
            self._path.unlink(missing_ok=True)
        self._file.close()


def refuse_existing(path: Path) -> None:
    if os.path.exists(path) and (not os.path.isfile(path) or os.path.getsize(path)):
        raise UsageError(
            f"{path} exists, and --record never overwrites",
            "choose another name, or go on from a journal with `mentals resume`",
        )


def open_journal(path: Path, to_append: bool = False) -> BinaryIO:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UsageError(f"{path} is not a regular file, and so not a journal")
        return path.open("r+b") if to_append else path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot open the journal {path}: {error.strerror}") from None


def load_journal(path: Path, name: str) -> RecordedRun:
    """Read a whole journal without locking it. `name` is what messages call it."""
    with open_journal(path) as file:
        return read_recorded_run(file, name)[0]


def is_locked(file: BinaryIO) -> bool:
    """Tell whether a run holds the journal. If not, none can take it until `file` is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _lock(file: BinaryIO, name: str) -> None:
    for _ in range(_LOCK_TRIES):
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_PAUSE)
        except OSError as error:
            hint = "keep journals on a file system that has locks"
            raise StoreError(f"cannot lock {name}: {error.strerror}", hint) from None
    raise UsageError(f"{name} is in use by another process", "wait for it to end, or stop it")
