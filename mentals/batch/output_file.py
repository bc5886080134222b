"""This module writes a batch's output file, which is only a copy of the results in its state."""

import os
import zlib
from contextlib import suppress
from itertools import chain
from pathlib import Path

from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError
from mentals.base.storage import storage_errors
from mentals.batch.formats import JsonLinesFormat
from mentals.batch.state import BatchState, Checksum


def _extended(extent: Checksum, data: bytes) -> Checksum:
    return Checksum(extent.size + len(data), zlib.crc32(data, extent.crc))


class OutputFile:
    """Appends results as their rows end, and rewrites the file in order at the end.

    The state holds the file's checksum from before and after each write. So a write that was cut
    short can be told from a change by another program.
    """

    def __init__(self, path: Path, format: JsonLinesFormat, state: BatchState) -> None:
        self.path, self.format, self._state = path, format, state
        self._is_behind = False  # an append has failed, so only a rewrite can follow

    def require_unchanged(self) -> None:
        """Raise UsageError if the file holds anything that this batch did not write."""
        before, after = self._state.record.before_write, self._state.record.after_write
        with storage_errors(self.path), suppress(FileNotFoundError):
            size = self.path.stat().st_size
            if size == 0 or (size == after.size and self._checksum(size) == after):
                return
            if size <= max(before.size, after.size) and self._checksum(before.size) == before:
                return  # the last write was cut short
            why = "is not this batch's" if self._state.is_new else "was changed by another program"
            hint = "move it away, or choose another OUT"
            raise UsageError(f"{self.path} exists, and {why}", hint)

    def _checksum(self, size: int) -> Checksum:
        """Return the checksum of the file's first `size` bytes."""
        found = Checksum()
        with self.path.open("rb") as file:
            while data := file.read(min(MEGABYTE, size - found.size)):
                found = _extended(found, data)
        return found

    def prepare_append(self, data: bytes) -> None:
        """Record the coming append. Call it within the transaction that precedes `append`."""
        record = self._state.record
        if data and not self._is_behind:
            record.before_write = record.after_write
            record.after_write = _extended(record.before_write, data)

    def append(self, data: bytes) -> None:
        if data and not self._is_behind:
            self._is_behind = True
            with storage_errors(self.path), self.path.open("ab") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            self._is_behind = False

    def rewrite(self) -> None:
        state, draft = self._state, self._state.folder / "draft"
        lines = (self.format.line(*each) for each in state.results())
        with storage_errors(self.path):
            written = Checksum()
            with draft.open("wb") as file:
                for line in chain([self.format.header()], lines):
                    written = _extended(written, line)
                    file.write(line)
                file.flush()
                os.fsync(file.fileno())
            now = Checksum()
            with suppress(FileNotFoundError):
                status = self.path.stat()
                now = self._checksum(status.st_size)
                draft.chmod(status.st_mode)
            with state.transaction():
                state.record.before_write, state.record.after_write = now, written
            if now == written and self.path.exists():
                draft.unlink()
            else:
                draft.replace(self.path)
            with state.transaction():
                state.record.before_write = written
