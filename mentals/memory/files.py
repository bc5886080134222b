"""This module decides which files to add, reads them, and tells which have gone."""

import hashlib
import mimetypes
import os
import stat
from functools import cache
from pathlib import Path

from mentals.base import office
from mentals.base.documents import MEGABYTE, Document, decode
from mentals.base.errors import UsageError
from mentals.memory.items import File

FILE_MEGABYTES = 100
MARKDOWN = (".md", ".markdown", ".mdx", ".gen")
TABLES = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson")
_OTHER_DOCUMENTS = (
    ".pdf",
    *office.SUFFIXES,
    *office.HTML,
    ".rst",
    ".org",
    ".adoc",
    ".tex",
    ".text",
    ".log",
    "",
)


class Unreadable(UsageError):
    """One file cannot be read, which does not keep the others from being added."""


def is_document(path: Path) -> bool:
    """Tell whether a file that was found in a folder is of a kind to add."""
    suffix = path.suffix.lower()
    if suffix in office.SUFFIXES and path.name.startswith("~$"):  # Office's lock on an open file
        return False
    return suffix in (*MARKDOWN, *JSON_LINES, *_OTHER_DOCUMENTS) or suffix in _text_suffixes()


@cache
def _text_suffixes() -> set[str]:
    built_in = mimetypes.MimeTypes().types_map[True]  # the system's table differs by machine
    return {suffix for suffix, kind in built_in.items() if kind.startswith("text/")}


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"cannot read {path}: it is not a regular file")
        if status.st_size > FILE_MEGABYTES * MEGABYTE:
            raise Unreadable(f"{path} is larger than the limit of {FILE_MEGABYTES} MB")
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot read {path}: {error.strerror}") from None


def is_pdf(path: Path, data: bytes) -> bool:
    return path.suffix.lower() == ".pdf" or data.startswith(b"%PDF-")


def text_of(path: Path, data: bytes) -> Document | None:
    return office.decode_html(data) if path.suffix.lower() in office.HTML else decode(data)


def digest_of(path: Path, data: bytes) -> str:
    """Identify a file's text by its bytes, and by their encoding where that makes a difference."""
    suffix = path.suffix.lower()
    # The suffix counts where it chooses a reader, so a file that was stored as plain text differs.
    reader = suffix.encode() if suffix in (*office.HTML, *TABLES) else b""
    digest = hashlib.sha256(reader + data).hexdigest()
    document = None if data.isascii() or is_pdf(path, data) else text_of(path, data)
    return f"{document.encoding}:{digest}" if document else digest


def have_same_bytes(first: File, second: File) -> bool:
    return first.digest.rpartition(":")[2] == second.digest.rpartition(":")[2]


def has_left(file: File, folders: set[Path]) -> bool:
    """Tell whether a file is gone from the folders. One that cannot be looked at is not."""
    if folders.isdisjoint(Path(file.found_as).parents):
        return False
    try:
        return os.path.realpath(file.found_as, strict=True) != file.path or os.path.isdir(file.path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
