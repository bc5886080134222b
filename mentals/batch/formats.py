"""An outcome as a line of OUT: JSON, or CSV."""

import codecs
import csv
import io
import json
import re
from pathlib import Path
from typing import Any

import msgspec

from mentals.base.errors import UsageError
from mentals.base.text import as_text
from mentals.batch.rows import RowResult
from mentals.lang.program import Program

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+][.,]?[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?%?")
_USAGE = ("steps", "input_tokens", "output_tokens", "cost")
_OWN = ("id", "status", "output", "messages", "error", *_USAGE, "journal", "warnings")


def form_for(path: Path, program: Program) -> "JsonLines":
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".jsonl", ".ndjson"):
        raise UsageError(f"cannot tell the format of {path}", "end its name in .jsonl or .csv")
    return Table(program) if suffix == ".csv" else JsonLines(program)


class JsonLines:
    def __init__(self, program: Program) -> None:
        self._output = program.root.output

    def header(self) -> bytes:
        return b""

    def line(self, id: str | int, it: RowResult) -> bytes:
        fields = {"id": id, "status": it.status, "output": self._value(it)}
        fields |= {"usage": msgspec.to_builtins(it.usage), "error": it.error}
        fields["warnings"] = it.warnings
        extra = {"messages": it.messages, "journal": it.journal, "models": it.models}
        fields |= {name: value for name, value in extra.items() if value}
        return json.dumps(fields).encode() + b"\n"  # in ASCII, so nothing passes for a line's end

    def _value(self, it: RowResult) -> Any:
        return json.loads(it.output) if self._output and it.output else it.output


class Table(JsonLines):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        schema = self._output.schema if self._output else {}
        self._typed = list(schema.get("properties", ())) if schema.get("type") == "object" else []
        self._has_whole = not self._typed or schema.get("additionalProperties") is not False
        self._has_messages = "send_message" in program.tools()

    def header(self) -> bytes:
        typed = [f"output.{name}" if name.lower() in _OWN else name for name in self._typed]
        rest = "error", *_USAGE, "journal", "warnings"
        names = self._cells("id", "status", typed, "output", "messages", *rest)
        return codecs.BOM_UTF8 + names  # without the mark, Excel reads a legacy encoding

    def line(self, id: str | int, it: RowResult) -> bytes:
        value = self._value(it)
        typed = [(value or {}).get(name) for name in self._typed]
        usage = (getattr(it.usage, name) for name in _USAGE)
        rest = it.error, *usage, it.journal, "\n".join(it.warnings)
        if isinstance(id, str) and id.startswith("+"):  # it is a name, so its sign must stay
            id = f"'{id}"
        return self._cells(id, it.status, typed, value, "\n".join(it.messages), *rest)

    def _cells(
        self, id: object, status: str, typed: list[Any], whole: Any, messages: str, *rest: object
    ) -> bytes:
        middle = [whole] if self._has_whole else []
        if self._has_messages:
            middle.append(messages)
        text = io.StringIO()
        # Quoted, a text stays one cell in a spreadsheet that expects another separator, too.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, [id, status, *typed, *middle, *rest]))
        return text.getvalue().encode()


def _cell(value: object) -> object:
    if type(value) in (int, float):
        return value
    text = "" if value is None else as_text(value).replace("\0", "�")
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
