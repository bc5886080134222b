"""This module formats a row's result as a line of the output file, in JSON Lines or CSV."""

import codecs
import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict

from mentals.base.errors import UsageError
from mentals.base.text import as_text
from mentals.batch.rows import RowResult
from mentals.lang.program import Program

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+][.,]?[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?%?")
_USAGE = ("steps", "input_tokens", "output_tokens", "cost")
_LAST_COLUMNS = ("error", *_USAGE, "journal", "warnings")
_RESERVED_NAMES = ("id", "status", "output", "messages", *_LAST_COLUMNS)


def format_for(path: Path, program: Program, kept: Sequence[str]) -> "JsonLinesFormat":
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".jsonl", ".ndjson"):
        raise UsageError(f"cannot tell the format of {path}", "end its name in .jsonl or .csv")
    return (CsvFormat if suffix == ".csv" else JsonLinesFormat)(program, kept)


class JsonLinesFormat:
    """Writes each result as one JSON object on a line."""

    def __init__(self, program: Program, kept: Sequence[str]) -> None:
        self._output, self.kept = program.root.output, kept

    def header(self) -> bytes:
        return b""

    def line(self, id: str | int, result: RowResult, kept: Mapping[str, str]) -> bytes:
        fields: dict[str, object] = {"id": id}
        if self.kept:
            fields["kept"] = {name: kept.get(name, "") for name in self.kept}
        fields |= {"status": result.status, "output": self._value(result)}
        fields |= {"usage": msgspec.to_builtins(result.usage), "error": result.error}
        fields["warnings"] = result.warnings
        extra = {"messages": result.messages, "journal": result.journal, "models": result.models}
        fields |= {name: value for name, value in extra.items() if value}
        return json.dumps(fields).encode() + b"\n"  # in ASCII, so nothing passes for a line's end

    def _value(self, result: RowResult) -> Any:
        return json.loads(result.output) if self._output and result.output else result.output


class CsvFormat(JsonLinesFormat):
    """Writes each result as a row of CSV, with a column for each property of a typed output."""

    def __init__(self, program: Program, kept: Sequence[str]) -> None:
        super().__init__(program, kept)
        schema = self._output.schema if self._output else {}
        self._typed = list(schema.get("properties", ())) if schema.get("type") == "object" else []
        is_open = not self._typed or schema.get("additionalProperties") is not False
        self._rest = ["output"] if is_open else []  # the columns after the typed ones
        if "send_message" in program.tools():
            self._rest.append("messages")
        self._rest += _LAST_COLUMNS

    def header(self) -> bytes:
        typed = [f"output.{n}" if n.lower() in _RESERVED_NAMES else n for n in self._typed]
        taken = {name.lower() for name in (*_RESERVED_NAMES, *typed)}
        kept = [f"input.{name}" if name.lower() in taken else name for name in self.kept]
        # Without the byte order mark, Excel assumes a legacy encoding.
        return codecs.BOM_UTF8 + _csv_line(["id", *kept, "status", *typed, *self._rest])

    def line(self, id: str | int, result: RowResult, kept: Mapping[str, str]) -> bytes:
        value = self._value(result)
        typed = [(value or {}).get(name) for name in self._typed]
        cells = asdict(result) | asdict(result.usage) | {"output": value}
        cells |= {"messages": "\n".join(result.messages), "warnings": "\n".join(result.warnings)}
        if isinstance(id, str) and id.startswith("+"):  # it is a name, so its sign must stay
            id = f"'{id}"
        given = [id, *(kept.get(name, "") for name in self.kept)]
        return _csv_line([*given, result.status, *typed, *(cells[name] for name in self._rest)])


def _csv_line(values: list[object]) -> bytes:
    """Quote every text, so that it stays one cell even where another separator is expected."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_cell, values))
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """Return a cell's value, with a `'` before any text that would pass for a formula."""
    if type(value) in (int, float):
        return value
    text = "" if value is None else as_text(value).replace("\0", "�")
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
