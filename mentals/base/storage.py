"""This module has what threads, tasks and batches share on the disk: a lock and its errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from mentals.base.errors import MentalsError, StoreError


@contextmanager
def locked(path: Path, busy: MentalsError) -> Iterator[None]:
    """Hold a file lock, which ends with the process. Raises `busy` at once if it is taken."""
    with storage_errors(path):
        try:
            held = FileLock(path, timeout=0).acquire()
        except Timeout:
            raise busy from None
    with held:
        yield


@contextmanager
def storage_errors(what: str | Path, in_home: bool = False) -> Iterator[None]:
    """Turn a failure of the disk, of SQLite or of decoding into a StoreError."""
    try:
        yield
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
        cause = getattr(error, "strerror", None) or error
        hint = "check its permissions and the free space"
        if in_home:
            hint += ", or set MENTALS_HOME"
        raise StoreError(f"cannot use {what}: {cause}", hint) from None
