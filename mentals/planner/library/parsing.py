"""These functions parse a text in a layout that was chosen when the plan was made.

A text that does not fit raises ValueError, so that a plan never goes on with part of its data.
"""

import csv
import json
import re
from typing import Any

from mentals.planner.library.numbers import (
    plan_comma_hints,
    plan_has_decimal_comma,
    plan_value,
    plan_value_beside_decimal_commas,
)
from mentals.planner.library.texts import plan_note_line
from mentals.planner.library.units import plan_is_amount


def plan_parse(text: str, kind: str, separator: str, endings: Any = (), columns: Any = ()) -> Any:
    if separator == ";":
        plan_comma_hints.add("semicolons")
    if kind == "json":
        return json.loads(text)
    if kind == "value":
        return plan_value(text)
    if kind == "items":
        return [plan_value(item) for item in text.split(separator) if item.strip()]
    if kind == "text":
        return text.strip()
    if kind == "headed":
        return _plan_heading(_plan_blocks(text)[0])
    if kind == "blocks":
        return [_plan_pairs(block, separator) for block in _plan_blocks(text) if block]
    lines = [line for line in text.splitlines() if line.strip()]
    if kind == "records":
        return [json.loads(line) for line in lines]
    if kind == "numbers":
        return [plan_value(word) for word in text.split()]
    if kind == "pairs":
        return _plan_pairs(lines, separator)
    if kind == "table":
        table = _plan_table(text, separator)
        return table[:-1] if "total" in endings and plan_ends_in_a_total(table) else table
    if kind == "rows":
        rows = [_plan_row_of(line, separator, endings) for line in lines]
        return _plan_named_lines(rows, columns, lines) if columns else _plan_same_width(rows)
    return [line.rstrip() for line in lines]


def _plan_blocks(text: str) -> list[list[str]]:
    """Return the lines of each part of a text that blank lines divide."""
    return [block.splitlines() for block in re.split(r"\n\s*\n", text.strip())]


def _plan_pairs(lines: list[str], separator: str) -> dict[str, Any]:
    pairs = {}
    for line in lines:
        key, found, value = line.partition(separator)
        if not line.startswith("#"):
            if not found or key.strip() in pairs:
                raise ValueError(f"expected a new key and {separator!r} in {line[:80]!r}")
            pairs[key.strip()] = plan_value(value)
    return pairs


def _plan_heading(lines: list[str]) -> dict[str, Any]:
    """Return the fields that stand above a free text, as in a letter."""
    are_fields = [bool(re.match(r"[A-Za-z][\w -]{0,20}:( |$)", line)) for line in lines]
    count = [*are_fields, False].index(False)
    if any(are_fields[count:]):
        raise ValueError(f"expected a field in {lines[count][:80]!r}")
    return _plan_pairs(lines[:count], ":")


def _plan_table(text: str, separator: str) -> list[dict[str, Any]]:
    rows = plan_cells(text, separator)
    while len(rows) > 2 and len(rows[-1]) > 1 and not "".join(rows[0][1:]).strip():  # a title
        rows.pop(0)
    if rows and all(len(row) > 2 and not row[-1].strip() for row in rows):  # a final separator
        rows = [row[:-1] for row in rows]
    value_of = plan_value
    if any(plan_has_decimal_comma(cell) for row in rows for cell in row):
        plan_comma_hints.add("decimal commas")
        value_of = plan_value_beside_decimal_commas
    names = plan_column_names(rows[0]) if rows else []
    return _plan_named([[value_of(cell) for cell in row] for row in rows[1:]], names)


def plan_ends_in_a_total(table: list[dict[str, Any]]) -> bool:
    """Tell whether the last row is one that a spreadsheet has added up from the others."""
    cells = [it for row in table[1:][-1:] for it in row.values() if it != ""]
    return len(cells) > 1 and bool(re.fullmatch(r"(?i)(grand )?(totals?|sum):?", str(cells[0])))


def plan_cells(text: str, separator: str) -> list[list[str]]:
    """Return the rows that are not empty. A stray quotation mark is part of its cell."""
    lines = text.splitlines(True)
    try:
        rows = list(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error:
        if len(lines) > 1:
            return [row for line in lines for row in plan_cells(line, separator)]
        rows = [text.strip("\r\n").split(separator)]
    return [row for row in rows if "".join(row).strip()]


def plan_column_names(header: list[str]) -> list[str]:
    """A second column of one name gets a number, so that neither is lost."""
    names = [cell.strip() for cell in header]
    return [
        f"{name} {names[: n + 1].count(name)}" if name in names[:n] else name
        for n, name in enumerate(names)
    ]


def _plan_named(rows: list[Any], names: Any) -> list[dict[str, Any]]:
    _plan_same_width([names, *rows])
    return [{name: row[n] for n, name in enumerate(names)} for row in rows]


def _plan_named_lines(rows: list[Any], names: Any, lines: list[str]) -> list[dict[str, Any]]:
    """A script may still treat such a row as its line, and so copy it or search in it."""
    named = _plan_named(rows, names)
    for n, row in enumerate(named):
        plan_note_line(row, lines[n].rstrip())
    return named


def _plan_row_of(line: str, separator: str, endings: Any) -> tuple[Any, ...]:
    line, note = plan_split_note(line) if "note" in endings else (line, "")
    fields = _plan_fields(line, separator)
    if "amount" in endings:
        fields = fields[:-1] + _plan_split_amount("".join(fields[-1:]))
    return tuple([plan_value(field) for field in fields] + ([note] if "note" in endings else []))


def plan_split_note(line: str) -> tuple[str, str]:
    """Return a line without the remark in round brackets at its end, and that remark."""
    start, found, note = line.rstrip().rpartition(" (")
    return (start, note[:-1].strip()) if found and note.endswith(")") else (line, "")


def _plan_split_amount(text: str) -> list[str]:
    found = re.fullmatch(r"(.*?\S) (?:[x×] ?([0-9]+)|([0-9].*))", text.strip())
    if not found or not (found.group(2) or plan_is_amount(found.group(3))):
        raise ValueError(f"expected an amount at the end of {text[:80]!r}")
    return [found.group(1), found.group(2) or found.group(3)]


def _plan_fields(line: str, separator: str) -> list[str]:
    if separator == "":
        fields = [line]
    elif separator == " ":
        fields = line.split()
    elif separator == "last space":
        fields = line.strip().rsplit(None, 1)
    elif separator == "first space":
        fields = line.split(None, 1)
    elif separator in (": ", "=", " - "):  # the second field is free text
        fields = line.split(separator, 1)
    else:
        rows = plan_cells(line, separator)
        fields = rows[0] if rows else line.split(separator)
    return fields


def _plan_same_width(rows: list[Any]) -> list[Any]:
    for row in rows:
        if len(row) != len(rows[0]):
            raise ValueError(f"expected {len(rows[0])} fields in {str(row)[:80]}")
    return rows


def plan_entry(path: str, text: str, layout: Any) -> dict[str, Any]:
    """Describe one file of a folder. The fields of a single record become its own."""
    kind = layout[0]
    file_name = path.rpartition("/")[2]
    stem = file_name.rpartition(".")[0] or file_name
    entry: dict[str, Any] = {"file_name": file_name, "stem": stem}
    if kind == "names":  # of files that cannot be read
        return {**entry, "path": path}
    entry.update({"text": text.strip(), "path": path})
    content = plan_parse(text, *layout)
    if isinstance(content, dict):
        for key, value in content.items():  # no text in a file may pose as the file's own name
            entry[f"{key} field" if key in ("file_name", "stem", "path") else key] = value
    elif kind != "text":
        entry[kind if kind in ("lines", "numbers") else "rows"] = content
    return entry
