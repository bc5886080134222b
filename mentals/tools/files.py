"""Reading, writing and appending to regular files."""

import asyncio
import codecs
import io
import os
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from mentals import attachments
from mentals.config.secrets import HIDDEN
from mentals.core.ports import Outcome
from mentals.core.reads import ReadLog
from mentals.documents import (
    INPUT_MEGABYTES,
    LEGACY_ENCODING,
    MEGABYTE,
    decode,
    stream_encoding,
    unix_line_ends,
)
from mentals.text import count
from mentals.tools.calling import ToolError
from mentals.tools.clip import Clip
from mentals.tools.disk import Disk
from mentals.waiting import in_thread

# A file up to this size is decoded whole; a larger one is read as a stream.
WHOLE_FILE_BYTES = 8 * MEGABYTE
_BLOCK = 256 * 1024


class Files:
    def __init__(self, disk: Disk, output_limit: int, reads: ReadLog) -> None:
        self._reads = reads
        self._disk = disk
        self._limit = output_limit

    async def read_file(
        self, file_path: str, offset: int | None = None, limit: int | None = None
    ) -> Outcome:
        if (offset or 0) < 0 or (limit or 0) < 0:
            raise ToolError("`offset` and `limit` count lines, and cannot be negative")
        with self._disk.open(self._disk.file(file_path)) as file:
            kind = attachments.media_type(file.read(attachments.START))
            file.seek(0)
            if kind is None:
                text = io.TextIOWrapper(file, encoding_of(file, file_path), errors="replace")
                return await self._lines(text, offset or 1, limit)
            data = file.read(INPUT_MEGABYTES * MEGABYTE + 1)
        try:
            if len(data) > INPUT_MEGABYTES * MEGABYTE:
                raise ValueError(f"it is larger than the limit of {INPUT_MEGABYTES} MB")
            if kind != attachments.PDF:
                image = attachments.image(file_path, data)
                return Outcome(f"[an image: {kind}, {count(len(data), 'byte')}]", images=(image,))
            pages = await in_thread(lambda: attachments.pdf_text(data))
        except ValueError as fault:
            raise ToolError(f"cannot read {file_path}: {fault}") from None
        return await self._lines(io.StringIO(pages, newline=None), offset or 1, limit)

    async def _lines(self, file: TextIO, first: int, limit: int | None) -> Outcome:
        last = first + limit - 1 if limit else None
        clip, line, more = Clip(self._limit), 1, False
        for block in _blocks(file):
            ends = block.count("\n")
            if line + ends >= first:
                stop = len(block) if last is None else _after_lines(block, last + 1 - line)
                clip.add(block[_after_lines(block, first - line) : stop])
                if more := stop < len(block):
                    break
            line += ends
            await asyncio.sleep(0)  # lets a timeout or Ctrl-C through
        if not clip.length:
            return Outcome(
                "[the file is empty]" if first == 1 else f"[the file has no line {first}]"
            )
        remarks = []
        if clip.length > self._limit:
            remarks.append("[cut short: pass offset and limit to read the lines between]")
        if more:
            remarks.append(f"[the file goes on after line {last}]")
        if file.encoding == LEGACY_ENCODING:
            remarks.append("[not UTF-8: read as Windows-1252]")
        text = clip.text(self._limit)
        return Outcome("\n".join([text.removesuffix("\n"), *remarks]) if remarks else text)

    async def write_file(self, file_path: str, content: str) -> Outcome:
        path = self._disk.file(file_path, to_write=True)
        if HIDDEN in content and path.exists():
            with self._disk.open(path) as file:
                if HIDDEN.encode() not in file.read():
                    raise ToolError(
                        f"{HIDDEN} stands for a key, which this would destroy; append instead"
                    )
        self._disk.replace(path, file_path, content.encode())
        return Outcome(f"wrote {count(len(content), 'character')} to {file_path}")

    async def append_file(self, file_path: str, content: str) -> Outcome:
        path = self._disk.file(file_path, to_write=True)
        if not path.exists() or not path.stat().st_size:
            return await self.write_file(file_path, content)
        with self._disk.open(path) as file:
            data = _continuation(file, file_path, content)
        with self._disk.open(path, "ab") as file:
            size = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
        return Outcome(f"appended {count(len(content), 'character')} to {file_path}")


def exact_encoding(file: BinaryIO, name: str) -> str:
    """One that neither drops a byte order mark nor adds one."""
    encoding = encoding_of(file, name).removesuffix("-sig")
    if encoding == "utf-16":
        encoding += "-le" if file.read(2) == codecs.BOM_UTF16_LE else "-be"
        file.seek(0)
    return encoding


def encoding_of(file: BinaryIO, name: str) -> str:
    start = file.read(WHOLE_FILE_BYTES + 1)
    file.seek(0)
    document = decode(start) if len(start) <= WHOLE_FILE_BYTES else None
    if document and document.encoding == LEGACY_ENCODING and start[:3] != codecs.BOM_UTF8:
        return LEGACY_ENCODING
    encoding = stream_encoding(start)
    if document is None and "\0" in start.decode(encoding, "replace"):
        size = count(os.fstat(file.fileno()).st_size, "byte")
        raise ToolError(f"{name} is a binary file of {size}, not text")
    return encoding


def _blocks(file: TextIO) -> Iterator[str]:
    return iter(lambda: file.read(_BLOCK), "")


def _after_lines(block: str, lines: int) -> int:
    """The index just past that many line ends, or the block's length if it has fewer."""
    pieces = block.split("\n", min(max(0, lines), len(block)))
    return len(block) - len(pieces[-1]) if len(pieces) > lines else len(block)


def _continuation(file: BinaryIO, name: str, content: str) -> bytes:
    """The content in the file's own encoding and line ends, on a line of its own."""
    encoding = exact_encoding(file, name)
    sample = file.read(_BLOCK).decode(encoding, "replace")
    line_end = next((end for end in ("\r\n", "\n", "\r") if end in sample), "\n")
    file.seek(max(0, os.fstat(file.fileno()).st_size - 4))
    last = file.read().decode(encoding, "replace")[-1:]
    fresh_line = last in ("\n", "\r") or sample == "\ufeff"
    if line_end != "\n":
        content = unix_line_ends(content).replace("\n", line_end)
    try:
        return (content if fresh_line or not content else line_end + content).encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise ToolError(f"{name} is in Windows-1252, which cannot hold {character!r}") from None
