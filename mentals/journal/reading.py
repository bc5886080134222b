"""This module reads a journal's lines. A torn last line is dropped, and other damage is refused."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from mentals.base.errors import UsageError, newer_format
from mentals.journal.entries import VERSION, End, Entry, Header, RunInputs, decode, verify_checksum
from mentals.journal.recorded_run import RecordedRun

_START = b'{"type":"journal"'
_END = b'{"type":"end"'
_LONGEST_HEADER, _USUAL_END = 64 * 1024, 1024  # bytes


class EmptyJournal(UsageError):
    """The journal's run was stopped before its opening entries were written."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds no run: it was stopped before it began", "start it anew")


class Tail(NamedTuple):
    """A tail says where the complete lines end, and so where the next entry goes."""

    size: int = 0
    checksum: int = 0
    lacks_newline: bool = False  # the last line is whole but for its line end


def read_header(file: BinaryIO, name: str) -> Header:
    file.seek(0)
    raw = file.readline(_LONGEST_HEADER)
    line = _stripped(raw)
    if not raw.endswith(b"\n") and (_START.startswith(line) or line.startswith(_START)):
        raise EmptyJournal(name)
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"type": "journal", "version": int(version)} if version > VERSION:
                raise newer_format(name, version, VERSION)
        if isinstance(header := decode(line), Header):
            return header
    if line.startswith(_START):
        raise _damaged(name, 1, "it cannot be read")
    raise UsageError(f"{name} is not the journal of a run", "one is made by --record FILE")


def read_recorded_run(file: BinaryIO, name: str) -> tuple[RecordedRun, Tail]:
    header = read_header(file, name)
    recorded, tail = None, Tail()
    for number, entry, tail in _entries(file, name):  # noqa: B007
        try:
            if recorded:
                recorded.add(entry)
            elif isinstance(entry, RunInputs) and _is_valid(entry):
                recorded = RecordedRun(name, header, entry)
            elif number > 1:
                raise ValueError("the program is missing")
        except ValueError as error:
            raise _damaged(name, number, error) from None
    if recorded is None or not recorded.attempts:
        raise EmptyJournal(name)
    return recorded, tail


def read_inputs(file: BinaryIO, name: str) -> RunInputs | None:
    """Read what the run started from, and none of its steps."""
    entries = islice(_entries(file, name), 2)
    return next((entry for _, entry, _ in entries if isinstance(entry, RunInputs)), None)


def read_end(file: BinaryIO) -> End | None:
    """Return the last entry if it is an `End`. No other line is read, and no checksum."""
    size = os.fstat(file.fileno()).st_size
    length = _USUAL_END
    while True:
        tail = os.pread(file.fileno(), length, max(0, size - length))
        if length >= size or b"\n" in tail[:-1]:
            break
        length *= 8
    last = tail[tail.rfind(b"\n", 0, -1) + 1 :]
    with suppress(ValueError):
        if last.startswith(_END) and isinstance(entry := decode(last), End):
            return entry
    return None


def _entries(file: BinaryIO, name: str) -> Iterator[tuple[int, Entry, Tail]]:
    file.seek(0)
    size = checksum = 0
    for number, raw in enumerate(file, 1):
        size += len(raw)
        if not (line := _stripped(raw)):
            continue
        try:
            checksum, entry = verify_checksum(line, checksum), decode(line)
        except ValueError as error:
            if raw.endswith(b"\n"):
                raise _damaged(name, number, error) from None
        else:
            yield number, entry, Tail(size, checksum, not raw.endswith(b"\n"))


def _stripped(line: bytes) -> bytes:
    """Remove what an editor or a checkout may have added to a line."""
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _is_valid(inputs: RunInputs) -> bool:
    return inputs.file in inputs.sources and all(each > 0 for each in inputs.limits.values())


def _damaged(name: str, line: int, cause: object) -> UsageError:
    return UsageError(
        f"{name} is damaged at line {line:,}: {cause}",
        "restore it from a copy; nothing was run, and nothing was changed",
    )
