"""This module finds users' files and decodes them. No other module knows about encodings."""

import io
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mentals.base.errors import UsageError

MEGABYTE = 1024 * 1024
INPUT_MEGABYTES = 20  # of a run, and of what a code instruction hands on
LEGACY_ENCODING = "cp1252"
LEGACY_REMARK = "[not UTF-8: read as Windows-1252]"  # for a model
WHOLE_FILE_BYTES = 8 * MEGABYTE  # a larger file is decoded in blocks of this size

# Latin-1 takes over for a text with one of the five bytes that Windows-1252 leaves undefined.
# It cannot fail, so the library never goes on to guess.
_LEGACY_ENCODINGS = (LEGACY_ENCODING, "latin-1")


class Document(NamedTuple):
    """A document is a decoded text, with what is needed to encode it the same way again."""

    text: str
    encoding: str
    mark: bytes = b""  # the byte order mark

    @property
    def is_binary(self) -> bool:
        return "\0" in self.text

    @property
    def is_legacy(self) -> bool:
        """Tell whether it was read as Windows-1252, which garbles any other legacy encoding."""
        return is_legacy(self.encoding)

    @property
    def holds_utf8(self) -> bool:
        """Tell whether it has UTF-8 beyond ASCII. A legacy text that does is damaged."""
        if not self.is_legacy:
            return not self.text.isascii()
        return bool(self.mark) or not self.as_bytes().decode(errors="ignore").isascii()

    def as_bytes(self) -> bytes:
        """Give back the bytes that were decoded."""
        return self.mark + self.text.encode(self.encoding)


def is_legacy(encoding: str) -> bool:
    return encoding in _LEGACY_ENCODINGS


def decode(data: bytes) -> Document | None:
    """Decode by a byte order mark, else as UTF-8, else as Windows-1252. Binary data gives None."""
    document = _decode(data)
    return None if document.is_binary else document


def _decode(data: bytes) -> Document:
    import logging

    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of an empty text
    decoded = UnicodeDammit(data, user_encodings=["utf-8", *_LEGACY_ENCODINGS])
    mark = data[: len(data) - len(decoded.markup)]
    return Document(decoded.unicode_markup or "", str(decoded.original_encoding), mark)


def decode_blocks(file: io.BufferedReader) -> Iterator[Document]:
    """Decode a file of any size in one or more blocks of whole lines, each as `decode` does."""
    mark, encoding = _byte_order_mark(file.peek(4)[:4])
    if encoding == "utf-8":
        yield _decode(_block(file))
        while data := _block(file):
            block = _decode(b"\n" + data)  # only the start of a file can be a byte order mark
            yield Document(block.text[1:], block.encoding, mark)
        return
    file.read(len(mark))
    wide = io.TextIOWrapper(file, encoding, errors="replace", newline="")
    try:
        yield Document(wide.read(WHOLE_FILE_BYTES) + wide.readline(), encoding, mark)
        while text := wide.read(WHOLE_FILE_BYTES) + wide.readline():
            yield Document(text, encoding, mark)
    finally:
        if not file.closed:
            wide.detach()  # or it would close the file


def _block(file: io.BufferedReader) -> bytes:
    """Read on to the end of a line, or in a very long line to the end of a character."""
    data = file.read(WHOLE_FILE_BYTES) + file.readline(WHOLE_FILE_BYTES)
    for _ in range(3):
        following = file.peek(1)[:1]
        if b"\x80" <= following < b"\xc0" or data[-1:] + following == b"\r\n":
            data += file.read(1)
    return data


def encoding_of(path: Path) -> str:
    """Find the encoding in which to open a file of any size. Raises OSError and UsageError."""
    holds_legacy = holds_utf8 = False
    with path.open("rb") as file:
        encoding = stream_encoding(file.peek(4)[:4])
        for block in decode_blocks(file):
            if block.is_binary:
                raise _not_text(path)
            holds_legacy = holds_legacy or block.is_legacy
            holds_utf8 = holds_utf8 or block.holds_utf8
    if holds_legacy and holds_utf8:
        raise UsageError(f"{path} mixes encodings, or is cut off", "save it as UTF-8")
    return LEGACY_ENCODING if holds_legacy else encoding


def stream_encoding(start: bytes) -> str:
    """Name the codec for a stream, which is UTF-8 unless a byte order mark says otherwise."""
    _, encoding = _byte_order_mark(start[:4])
    return "utf-8-sig" if encoding == "utf-8" else encoding.removesuffix("le").removesuffix("be")


def _byte_order_mark(start: bytes) -> tuple[bytes, str]:
    """Return the mark that some bytes start with and its encoding, or no mark and UTF-8."""
    from bs4.dammit import EncodingDetector

    padded = start.ljust(4)  # the library overlooks a mark in fewer bytes
    rest, encoding = EncodingDetector.strip_byte_order_mark(padded)
    return padded.removesuffix(rest), encoding or "utf-8"


def legacy_warning(name: object) -> str:
    """Tell the user what `LEGACY_REMARK` tells a model."""
    return f"{name} is not UTF-8, and is read as Windows-1252"


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path, megabytes: int) -> Document:
    """Read a text file that the user named, with Unix line ends. Raises UsageError."""
    return as_document(read_bytes(path, megabytes), path)


def read_bytes(path: Path, megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(megabytes * MEGABYTE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > megabytes * MEGABYTE:
        raise UsageError(f"{path} is larger than the limit of {megabytes} MB")
    return data


def as_document(data: bytes, path: Path) -> Document:
    document = decode(data)
    if document is None:
        raise _not_text(path)
    return document._replace(text=unix_line_ends(document.text))


def _not_text(path: Path) -> UsageError:
    return UsageError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252", "save it as UTF-8")


def stored_path(path: str | Path) -> str:
    """Return a path as valid text. Bytes of a name that are not UTF-8 become escapes."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def numbered_names(name: str) -> Iterator[str]:
    """Yield a file's name, and then other names for it, such as `notes (2).txt`."""
    stem, suffix = os.path.splitext(name)
    yield name
    yield from (f"{stem} ({number}){suffix}" for number in itertools.count(2))


def walk(folder: Path, on_error: Callable[[UsageError], None]) -> Iterator[Path]:
    """Yield every file that is not hidden. Links to folders are not followed."""

    def report(error: OSError) -> None:
        on_error(UsageError(f"cannot read {error.filename}: {error.strerror}"))

    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
