"""These functions parse a text in a layout that was chosen when the plan was made.

A text that does not fit raises ValueError, so that a plan never goes on with part of its data.
"""

import json
import re
from typing import Any

from mentals.planner.library.numbers import plan_comma_hints, plan_value
from mentals.planner.library.tables import (
    plan_cells,
    plan_drawn_table,
    plan_named,
    plan_same_width,
    plan_table,
    plan_without_a_total,
)
from mentals.planner.library.texts import plan_note_line
from mentals.planner.library.units import plan_is_amount


def plan_parse(text: str, kind: str, separator: str, options: Any = (), columns: Any = ()) -> Any:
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
    if kind == "blocks":  # or the items of a list in YAML
        blocks = _plan_blocks(re.sub(r"(?m)^- (?=\w+:)", "\n", text))
        return [_plan_pairs(block, separator) for block in blocks if block]
    if kind == "sections":
        return _plan_sections(text, separator)
    lines = [line for line in text.splitlines() if line.strip() or "blanks" in options]
    if kind == "records":
        return [json.loads(line) for line in lines]
    if kind == "numbers":
        return [plan_value(word) for word in text.split()]
    if kind == "pairs":
        return _plan_pairs(lines, separator)
    if kind in ("table", "drawn table"):
        table = (plan_table if kind == "table" else plan_drawn_table)(text, separator)
        return plan_without_a_total(table) if "total" in options else table
    if kind == "rows":
        if "comments" in options:  # further down, such a line may head a group of rows
            lines = lines[[*[line.startswith("# ") for line in lines], False].index(False) :]
            if any(line.startswith("# ") for line in lines):
                raise ValueError("expected comments only above the rows")
        rows = [_plan_row_of(line, separator, options) for line in lines]
        return _plan_named_lines(rows, columns, lines) if columns else plan_same_width(rows)
    return [line.rstrip() for line in lines]


def _plan_blocks(text: str) -> list[list[str]]:
    """Return the lines of each part of a text that blank lines divide."""
    return [block.splitlines() for block in re.split(r"\n\s*\n", text.strip())]


def _plan_pairs(lines: list[str], separator: str) -> dict[str, Any]:
    pairs = {}
    lines = [line for line in lines if not line.startswith(("#", ";"))]
    for n, line in enumerate(lines):
        key, found, value = line.partition(separator)
        if n or not re.fullmatch(r"\[[\w .-]+\]", line.strip()):  # the only section of its file
            if not found or key.strip() in pairs:
                raise ValueError(f"expected a new key and {separator!r} in {line[:80]!r}")
            pairs[key.strip()] = plan_value(value)
    return pairs


def _plan_sections(text: str, separator: str) -> list[dict[str, Any]]:
    """Return the settings of each section of an INI file, with the section's name."""
    start, *parts = re.split(r"(?m)^(?=\[[\w .-]+\]\s*$)", text)
    if _plan_pairs([line for line in start.splitlines() if line.strip()], separator):
        raise ValueError("expected a section above the first setting")
    sections = [[line for line in part.splitlines() if line.strip()] for part in parts]
    return [
        _plan_pairs([f"section{separator}{it[0].strip('[] ')}", *it[1:]], separator)
        for it in sections
    ]


def _plan_heading(lines: list[str]) -> dict[str, Any]:
    """Return the fields that stand above a free text, as in a letter."""
    are_fields = [bool(re.match(r"[A-Za-z][\w -]{0,20}:( |$)", line)) for line in lines]
    count = [*are_fields, False].index(False)
    if any(are_fields[count:]):
        raise ValueError(f"expected a field in {lines[count][:80]!r}")
    return _plan_pairs(lines[:count], ":")


def _plan_named_lines(rows: list[Any], names: Any, lines: list[str]) -> list[dict[str, Any]]:
    """A script may still treat such a row as its line, and so copy it or search in it."""
    named = plan_named(rows, names)
    for n, row in enumerate(named):
        plan_note_line(row, lines[n].rstrip())
    return named


def _plan_row_of(line: str, separator: str, options: Any) -> tuple[Any, ...]:
    line, note = plan_split_note(line) if "note" in options else (line, "")
    fields = _plan_fields(line, separator)
    if "amount" in options:
        fields = fields[:-1] + _plan_split_amount("".join(fields[-1:]))
    return tuple([plan_value(field) for field in fields] + ([note] if "note" in options else []))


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
    elif separator in (": ", ":", "=", " - "):  # the second field is free text
        fields = line.split(separator, 1)
    else:
        rows = plan_cells(line, separator)
        fields = rows[0] if rows else line.split(separator)
    return fields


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
