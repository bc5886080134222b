"""These functions parse a table, whose first row names its columns."""

import csv
import re
from typing import Any

from mentals.planner.library.numbers import (
    plan_comma_hints,
    plan_has_decimal_comma,
    plan_number,
    plan_value,
    plan_value_beside_decimal_commas,
)


def plan_table(text: str, separator: str) -> list[dict[str, Any]]:
    rows = plan_cells(text, separator)
    while len(rows) > 2 and len(rows[-1]) > 1 and not "".join(rows[0][1:]).strip():  # a title
        rows.pop(0)
    if rows and all(len(row) > 2 and not row[-1].strip() for row in rows):  # a final separator
        rows = [row[:-1] for row in rows]
    return _plan_below_header(rows)


def plan_drawn_table(text: str, separator: str) -> list[dict[str, Any]]:
    """Parse a table in Markdown, or one in columns of spaces, which has a rule below its header."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if separator == "|" and any(line.startswith("|") for line in lines):
        lines = _plan_inside_bars(lines)
    rules = [n for n, line in enumerate(lines) if re.fullmatch(r"[ |:+]*[=-][ |:=+-]*", line)]
    if rules[:1] != [1] or any("|" in lines[n] for n in rules[1:]):
        raise ValueError("expected one header, with a rule below it")
    pattern = r"(?<!\\)\|" if separator == "|" else r"\s{2,}"
    rows = [re.split(pattern, line) for n, line in enumerate(lines) if n not in rules]
    return _plan_below_header([[cell.replace("\\|", "|") for cell in row] for row in rows])


def _plan_inside_bars(lines: list[str]) -> list[str]:
    """Return the rows without their outer bars. Only headings may stand beside the table."""
    rows = [n for n, line in enumerate(lines) if line.startswith("|")]
    for n, line in enumerate(lines):
        is_beside = not rows[0] < n < rows[-1] and line.startswith(("#", "```"))
        if not (is_beside or line.startswith("|")):
            raise ValueError(f"expected a row of the table in {line[:80]!r}")
    return [lines[n][1:].removesuffix("|") for n in rows]


def _plan_below_header(rows: list[list[str]]) -> list[dict[str, Any]]:
    value_of = plan_value
    if any(plan_has_decimal_comma(cell) for row in rows for cell in row):
        plan_comma_hints.add("decimal commas")
        value_of = plan_value_beside_decimal_commas
    names = plan_column_names(rows[0]) if rows else []
    return plan_named([[value_of(cell) for cell in row] for row in rows[1:]], names)


def plan_ends_in_a_total(table: list[dict[str, Any]]) -> bool:
    """Tell whether the last row is labelled as one that adds up the others."""
    cells = [it for row in table[1:][-1:] for it in row.values() if it != ""]
    return len(cells) > 1 and bool(re.fullmatch(r"(?i)\W*(grand )?(totals?|sum)\W*", str(cells[0])))


def plan_without_a_total(table: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An item may be called Total too, so a row with figures that are no sums is an error."""
    if not plan_ends_in_a_total(table):
        return table
    columns = [_plan_figures([row[name] for row in table]) for name in table[0]]
    errors = [abs(sum(it[:-1]) - it[-1]) for it in columns if it and it[-1]]
    if errors and min(errors) > 0.5:  # which rounding could explain
        raise ValueError(
            "the last row of a table is labelled as a total, but is not the sum of the others; "
            'correct it, or say in the prose that there is "no total row"'
        )
    return table[:-1]


def _plan_figures(column: list[Any]) -> list[Any]:
    """Return the numbers of a column, whatever their units, or none if it holds something else."""
    cells = [re.sub(r"[^0-9.,:()−-]", "", str(cell)[:40]) for cell in column]
    try:
        return [plan_number(cell) if re.search("[0-9]", cell) else 0 for cell in cells]
    except ValueError:
        return []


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


def plan_named(rows: list[Any], names: Any) -> list[dict[str, Any]]:
    plan_same_width([names, *rows])
    return [{name: row[n] for n, name in enumerate(names)} for row in rows]


def plan_same_width(rows: list[Any]) -> list[Any]:
    for row in rows:
        if len(row) != len(rows[0]):
            raise ValueError(f"expected {len(rows[0])} fields in {str(row)[:80]}")
    return rows
