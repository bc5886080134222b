"""This module reads the lines of an open text file, and checks what its encoding can hold."""

import asyncio
import io
import os
import re
from collections import Counter
from collections.abc import AsyncIterator
from typing import NamedTuple

from mentals.base.documents import Document, decode_blocks
from mentals.base.text import count
from mentals.tools.calling import ToolError

_PIECE = 256 * 1024  # characters
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


class BinaryFileError(ToolError):
    """A tool that needs text was given other data."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        size = count(os.fstat(file.fileno()).st_size, "byte")
        super().__init__(f"{name} is a binary file of {size}, not text")


class TextReader:
    """Reads a file of any size in bounded memory."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._file = file
        self._name = name
        self.is_legacy = False  # some of the text so far was read as Windows-1252

    async def pieces(self) -> AsyncIterator[str]:
        """Yield the text with LF line ends. Only a line of many megabytes is ever split."""
        for number, block in enumerate(decode_blocks(self._file)):
            if number == 0 and block.is_binary:
                raise BinaryFileError(self._file, self._name)
            self.is_legacy = self.is_legacy or block.is_legacy
            text = io.StringIO(block.text, newline=None)
            while piece := text.read(_PIECE) + text.readline():
                yield piece
                await asyncio.sleep(0)  # lets a timeout or Ctrl-C through


class TextFile(NamedTuple):
    """Describes a text file that is about to be changed."""

    name: str
    start: Document  # its first megabytes, with the encoding of the whole
    is_damaged: bool  # it is UTF-8 but for some bytes

    def check_can_hold(self, text: str, in_place_of: str = "") -> None:
        """Raise ToolError if the text would leave the file with two encodings."""
        if self.is_damaged:
            kept = Counter(_BEYOND_ASCII.findall(in_place_of))
            if added := Counter(_BEYOND_ASCII.findall(text)) - kept:
                raise ToolError(
                    f"{self.name} mixes UTF-8 with other bytes, so it cannot hold "
                    f"{next(iter(added))[0]!r}, and is unchanged. Only ASCII can be added to it."
                )
        try:
            text.encode(self.start.encoding)
        except UnicodeEncodeError as error:
            encoding = "Windows-1252" if self.start.is_legacy else self.start.encoding
            character = error.object[error.start]
            raise ToolError(
                f"{self.name} is in {encoding}, which cannot hold {character!r}, and is unchanged"
            ) from None


def read_text_file(file: io.BufferedReader, name: str, to_end: bool = True) -> TextFile:
    """Find out how a file is encoded. Raises BinaryFileError.

    Without `to_end` only its start is looked at, which is enough for adding ASCII.
    """
    blocks = decode_blocks(file)
    start = next(blocks)
    if start.is_binary:
        raise BinaryFileError(file, name)
    holds_utf8 = start.holds_utf8
    while to_end and (block := next(blocks, None)):
        holds_utf8 = holds_utf8 or block.holds_utf8
        if block.is_legacy:
            start = start._replace(encoding=block.encoding)
    return TextFile(name, start, is_damaged=start.is_legacy and holds_utf8)
