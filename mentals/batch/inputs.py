"""This module reads a batch's rows from CSV, a workbook, JSON Lines, or from a folder of files."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TextIO

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from mentals.base.attachments import SNIFF_BYTES, attach, media_type
from mentals.base.documents import (
    INPUT_MEGABYTES,
    LEGACY_ENCODING,
    LEGACY_REMARK,
    MEGABYTE,
    encoding_of,
    legacy_warning,
    stored_path,
    walk,
)
from mentals.base.errors import UsageError
from mentals.base.text import one_line
from mentals.batch.columns import ID, Columns
from mentals.batch.csv_reader import BYTE_ORDER_MARK, table_rows
from mentals.batch.rows import Row
from mentals.batch.xlsx_reader import sheet_lines
from mentals.lang.instruction import INPUT

_MAX_LINE_LENGTH = INPUT_MEGABYTES * MEGABYTE
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")
_SPREADSHEETS = (*_WORKBOOKS, ".xlsb", ".xls", ".ods", ".fods", ".numbers")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
Say = Callable[[str], None]
PathCheck = Callable[[Path], str | None]  # returns why a file must not be read, or None


def read_rows(
    path: Path, columns: Columns, say: Say, check: PathCheck = lambda path: None
) -> Iterator[tuple[int, Row]]:
    """Yield each row, unmasked, with its line or its number in a folder. Raises UsageError."""
    if columns.selection.sheet is not None and path.suffix.lower() not in _WORKBOOKS:
        raise UsageError(f"--sheet goes with an Excel workbook, and {path} is none")
    if os.path.isdir(path):
        if names := columns.selection.names():
            raise UsageError(f"{path} is a folder, and so has no column `{names[0]}`")
        yield from enumerate(_folder_rows(path, columns.clean, check), 1)
        return
    if reason := check(path):
        raise UsageError(f"cannot read {path}: {reason}")
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{path} is no regular file", "save it as one, so that it can be resumed")
    try:
        if path.suffix.lower() in _WORKBOOKS:
            yield from table_rows(sheet_lines(path, columns.selection.sheet), columns, say, ",")
        else:
            yield from _text_rows(path, columns, say)
        columns.require_selected()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} mixes encodings, or is cut off", "save it as UTF-8") from None
    except ValueError as error:
        raise UsageError(f"{path}, {error.args[0]}", *error.args[1:]) from None


def _text_rows(path: Path, columns: Columns, say: Say) -> Iterator[tuple[int, Row]]:
    encoding = _text_encoding(path)
    with path.open(encoding=encoding) as file:
        suffix, start = path.suffix.lower(), file.read(1000).lstrip("\ufeff \t\n")
        is_json = suffix in _JSON or (suffix not in _TABLES and start.startswith("{"))
        file.seek(0)
        lines = _lines(file)
        rows = _json_rows(lines, columns) if is_json else table_rows(lines, columns, say)
        warning = legacy_warning(stored_path(path.name)) if encoding == LEGACY_ENCODING else ""
        yield from ((line, replace(row, encoding_warning=warning)) for line, row in rows)


def _text_encoding(path: Path) -> str:
    """Find the file's encoding. Raises OSError, or UsageError for a file that is not text."""
    with path.open("rb") as file:
        start = file.read(SNIFF_BYTES)
    if path.suffix.lower() in _SPREADSHEETS:
        raise UsageError(f"{path} is a spreadsheet", "save it as CSV or .xlsx")
    if media_type(start):
        hint = "save its table as CSV; or, to make it one row, put it in a folder and name that"
        raise UsageError(f"{path} is a PDF or an image", hint)
    try:
        return encoding_of(path)
    except UsageError as error:
        if b"\0" in start:  # such as an archive or a database
            error.hint = "save it as CSV or JSON Lines, in UTF-8"
        raise


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > _MAX_LINE_LENGTH:
            raise ValueError(f"line {number}: it is longer than the limit of {INPUT_MEGABYTES} MB")
        yield line


def _json_rows(lines: Iterator[str], columns: Columns) -> Iterator[tuple[int, Row]]:
    bare = (line.removeprefix(BYTE_ORDER_MARK).strip() for line in lines)  # files may be joined
    filled = ((at, line) for at, line in enumerate(bare, 1) if line)
    for number, (at, line) in enumerate(filled, 1):
        try:
            yield at, _json_row(line, number, columns)
        except ValueError as error:
            raise ValueError(f"line {at}: {error.args[0]}", *error.args[1:]) from None


def _json_row(line: str, number: int, columns: Columns) -> Row:
    """Make a row from an object, or from a string that is its input. Raises ValueError."""
    try:
        value = msgspec.json.decode(line, type=dict[str, Raw] | str)
        members = {INPUT: Raw(line)} if isinstance(value, str) else value
        fields = {name: _cell_text(bytes(raw)) for name, raw in members.items()}
    except (ValueError, RecursionError):
        found = one_line(columns.clean(line), 40)
        raise ValueError(f"expected one JSON object, and found `{found}`") from None

    def whole(names: Collection[str]) -> str:
        if len(names) == len(members):
            return line
        return msgspec.json.encode({name: members[name] for name in names}).decode()

    row = columns.row(fields, number, whole)
    ids = (bytes(raw) for name, raw in members.items() if columns.meaning(name) == ID)
    if _WHOLE_NUMBER.fullmatch(str(row.id)) and not next(ids, b"").startswith(b'"'):
        return replace(row, id=int(row.id))
    return row


def _cell_text(raw: bytes) -> str:
    """Return a JSON value as text. A number stays as it was written."""
    if raw.startswith(b'"'):
        return msgspec.json.decode(raw, type=str)
    return "" if raw == b"null" else raw.decode()


def _folder_rows(folder: Path, clean: Callable[[str], str], check: PathCheck) -> Iterator[Row]:
    def refuse(error: UsageError) -> None:
        raise error

    for path in filter(os.path.isfile, walk(folder, refuse)):
        row = _file_row(clean(stored_path(path.relative_to(folder))), path, check)
        yield replace(row, error=clean(stored_path(row.error)))


def _file_row(id: str, path: Path, check: PathCheck) -> Row:
    if reason := check(path):
        return Row(id, error=f"cannot read {path}: {reason}", is_forbidden=True)
    try:
        file = attach(path, lambda text: text, verb="read")
    except UsageError as error:
        if path.suffix.lower() in _SPREADSHEETS:
            error.hint = "save it as CSV"
        return Row(id, error=str(error))
    if file.is_image:
        return Row(id, image=file)
    if file.remark == LEGACY_REMARK:
        return Row(id, file.data, encoding_warning=legacy_warning(id))
    return Row(id, file.data, pdf_warning=f"{id}: {file.remark.strip('[]')}" if file.remark else "")
