"""OUT, which is only a copy of the state: appended to as rows end, and put in order at the end."""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError
from mentals.base.storage import storage_errors
from mentals.batch.formats import JsonLines
from mentals.batch.state import BatchState, Extent


def _longer(extent: Extent, data: bytes) -> Extent:
    return Extent(extent.size + len(data), zlib.crc32(data, extent.checksum))


class Out:
    def __init__(self, path: Path, form: JsonLines, state: BatchState) -> None:
        self.path, self.form, self._state = path, form, state
        self._is_behind = False  # an append has failed, so only a rewrite can follow

    def refuse_anothers(self) -> None:
        """One that is missing or empty holds nothing to lose."""
        was, will_be = self._state.record.was, self._state.record.will_be
        with storage_errors(self.path), suppress(FileNotFoundError):
            size = self.path.stat().st_size
            is_whole = size == will_be.size and self._start(size) == will_be
            is_between = size <= max(was.size, will_be.size) and self._start(was.size) == was
            if size and not (is_whole or is_between):
                fault = (
                    "is not this batch's"
                    if self._state.is_new
                    else "was changed by another program"
                )
                hint = "move it away, or choose another OUT"
                raise UsageError(f"{self.path} exists, and {fault}", hint)

    def _start(self, size: int) -> Extent:
        found = Extent()
        with self.path.open("rb") as file:
            while data := file.read(min(MEGABYTE, size - found.size)):
                found = _longer(found, data)
        return found

    def announce(self, data: bytes) -> None:
        """Within the change of the state that comes before `append`."""
        record = self._state.record
        if data and not self._is_behind:
            record.was, record.will_be = record.will_be, _longer(record.will_be, data)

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
        lines: Iterable[bytes] = (self.form.line(*each) for each in state.outcomes())
        with storage_errors(self.path):
            written = Extent()
            with draft.open("wb") as file:
                for line in chain([self.form.header()], lines):
                    written = _longer(written, line)
                    file.write(line)
                file.flush()
                os.fsync(file.fileno())
            now = Extent()
            with suppress(FileNotFoundError):
                status = self.path.stat()
                now = self._start(status.st_size)
                draft.chmod(status.st_mode)
            with state.changing():
                state.record.was, state.record.will_be = now, written
            if now == written and self.path.exists():
                draft.unlink()
            else:
                draft.replace(self.path)
            with state.changing():
                state.record.was = written
