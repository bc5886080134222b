"""This module reads a child's stdout and stderr as they come, in bounded memory."""

import asyncio
import codecs
import os
import re
from typing import NamedTuple

from mentals.core.ports import Outcome
from mentals.tools.runtime.clip import Clip

_READ_SIZE = 64 * 1024
_READS_TO_DRAIN = 32  # more than a pipe holds, yet an end if a background child keeps writing
_BAD_BYTES = re.compile("[\udc80-\udcff]")
NOT_UTF_8 = "a program printed bytes that are not UTF-8; each became \ufffd"


class Printed(NamedTuple):
    """Holds what a child has written, as far as it fits."""

    stdout: str
    stderr: str
    is_cut: bool
    has_bad_bytes: bool

    @property
    def sections(self) -> list[str]:
        """List the streams as a model is shown them, without the empty ones."""
        errors = f"[stderr]\n{self.stderr}" if self.stderr else ""
        return [text for text in (self.stdout, errors) if text]

    def outcome(self, text: str, failed: bool) -> Outcome:
        """Return a call's outcome with that text, and with what was lost of the output."""
        warnings = (NOT_UTF_8,) if self.has_bad_bytes else ()
        return Outcome(text, failed, warnings=warnings, cut=self.is_cut)


class _Pipe:
    def __init__(self, limit: int, is_whole: bool = False) -> None:
        """Open the pipe. With `is_whole` it is closed past the limit, which stops the writer."""
        self.limit = limit
        self._is_whole = is_whole
        self.has_overflowed = self.has_bad_bytes = False
        self._clip = Clip(limit)
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
        self._read_end, self.write_end = os.pipe()
        self.open = True
        os.set_blocking(self._read_end, False)
        asyncio.get_running_loop().add_reader(self._read_end, self._read)

    def _read(self) -> bool:
        try:
            data = os.read(self._read_end, _READ_SIZE)
        except BlockingIOError:
            return False
        text, bad_bytes = _BAD_BYTES.subn("\ufffd", self._decoder.decode(data, final=not data))
        self.has_bad_bytes |= bad_bytes > 0
        self._clip.add(text)
        self.has_overflowed = self._is_whole and self._clip.length > self.limit
        if not data or self.has_overflowed:
            self.close()
        return self.open

    def set_limit(self, limit: int) -> None:
        pending = self._clip.text()
        self.limit, self._clip = limit, Clip(limit)
        self._clip.add(pending)

    def take(self) -> Clip:
        for _ in range(_READS_TO_DRAIN):
            if not (self.open and self._read()):
                break
        clip, self._clip = self._clip, Clip(self.limit)
        return clip

    def close(self) -> None:
        if self.open:
            self.open = False
            asyncio.get_running_loop().remove_reader(self._read_end)
            os.close(self._read_end)


class Capture:
    """Reads both streams until the last writer is gone, so none meets a broken pipe."""

    def __init__(self, limit: int, whole_up_to: int | None = None) -> None:
        self._limit = limit
        self.stdout = _Pipe(whole_up_to, is_whole=True) if whole_up_to else _Pipe(limit)
        self.stderr = _Pipe(limit)

    @property
    def open(self) -> bool:
        return self.stdout.open or self.stderr.open

    def take(self, more_output: str = "", more_errors: str = "") -> Printed:
        """Return what has been written since the last call. The streams share the limit."""
        out, err = self.stdout.take(), self.stderr.take()
        out.add(more_output)
        err.add(more_errors)
        for_errors = min(err.length, max(self._limit // 2, self._limit - out.length))
        output = out.text(self._limit - for_errors).rstrip("\n")
        errors = err.text(for_errors).rstrip("\n")
        has_bad_bytes = self.stdout.has_bad_bytes or self.stderr.has_bad_bytes
        return Printed(output, errors, out.length + err.length > self._limit, has_bad_bytes)

    def take_apart(self, more_output: str = "") -> Outcome:
        """Return stdout as the text of a successful outcome, with stderr beside it."""
        out, err = self.stdout.take(), self.stderr.take()
        out.add(more_output)
        return Outcome(
            out.text().rstrip("\n"),
            warnings=(NOT_UTF_8,) if self.stdout.has_bad_bytes else (),
            cut=out.length > self.stdout.limit,
            stderr=err.text().strip(),
        )

    def close(self) -> None:
        self.stdout.close()
        self.stderr.close()
