"""These functions turn a script's values into the text of lines and messages."""

import json
from typing import Any

from mentals.planner.library.numbers import plan_is_number, plan_spellings, plan_without_noise

_plan_rows: dict[int, Any] = {}  # by the id of a row without a header: it, a copy, and its line


def plan_note_line(row: dict[str, Any], line: str) -> None:
    _plan_rows[id(row)] = (row, dict(row), line)


def plan_is_from_a_line(row: Any) -> bool:
    return id(row) in _plan_rows


def plan_as_line(value: Any) -> Any:
    """Return the line that a row was parsed from, if it is unchanged, or else the value."""
    noted = _plan_rows.get(id(value)) if isinstance(value, dict) else None
    return noted[2] if noted and noted[1] == value else value


def plan_text(value: Any) -> str:
    """Return a value as part of a line. A sum of decimals loses its rounding error."""
    value = plan_as_line(value)
    if isinstance(value, float):
        rounded = round(value, 9) if len(repr(value)) > 15 else value
        return plan_spellings.get(value) or str(rounded).removesuffix(".0")
    if isinstance(value, (str, int)):
        return str(value)
    if value is None or isinstance(value, dict):
        raise ValueError(f"{str(value)[:80]} is no text")
    return ", ".join([plan_text(item) for item in value])


def plan_lines(value: Any) -> str:
    """Return a value as the text of a file or a message. A list gives one line for each item."""
    if isinstance(value, (str, int, float)) or value is None or plan_is_from_a_line(value):
        return plan_text(value)
    if isinstance(value, dict):
        return json.dumps(plan_without_noise(value), ensure_ascii=False)
    return "\n".join([plan_text(item).removesuffix("\n") for item in value])


def plan_string(value: Any) -> Any:
    """Prepare a value for a method of strings, since a text may have been read as a number."""
    return plan_text(value) if plan_is_number(value) else plan_as_line(value)


def plan_items(value: Any, wants_pairs: bool) -> Any:
    """Return what a loop goes through: a text by its lines, and pairs or rows if it unpacks."""
    if isinstance(value, str) and "\n" in value:
        return [line for line in value.splitlines() if line.strip()]
    if isinstance(value, dict) and wants_pairs and all(isinstance(key, str) for key in value):
        return list(value.items())
    if isinstance(value, list) and wants_pairs:
        return [tuple(row.values()) if isinstance(row, dict) else row for row in value]
    return value


def plan_texts(values: Any) -> list[Any]:
    """Prepare values for `join`. A row is an error, since nothing says how to write it."""
    return [value if isinstance(value, tuple) else plan_text(value) for value in values]
