"""These functions give a value the format of the file that it goes to.

A file that the script has loaded keeps its separator, its header and its comments.
"""

import json
import re
from typing import Any

from mentals.planner.library.numbers import plan_without_noise
from mentals.planner.library.tables import plan_cells, plan_column_names, plan_table
from mentals.planner.library.texts import plan_as_line, plan_is_from_a_line, plan_lines, plan_text

PLAN_TABLE_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def plan_suffix(path: str) -> str:
    name = path.rpartition("/")[2]
    return "." + name.rpartition(".")[2].lower() if "." in name else ""


def plan_with_line_end(text: str) -> str:
    return text if text == "" or text.endswith("\n") else text + "\n"


def plan_whole_file(path: str, content: Any, old: str, layout: Any) -> str:
    """Return the new text of a file. `old` and `layout` are how the script has loaded it."""
    kind, separator = layout[:2]
    suffix, is_a_list = plan_suffix(path), isinstance(content, list)
    if "json" in (kind, suffix[1:]) and (is_a_list or isinstance(content, dict)):
        indent = 2 if "\n" in old.strip() else None
        return json.dumps(plan_without_noise(content), ensure_ascii=False, indent=indent)
    if kind == "pairs" and isinstance(content, dict):
        return _plan_updated_pairs(old, separator, content)
    if kind == "items" and is_a_list:
        return str(separator).join([plan_text(item) for item in content])
    options = layout[2] if layout[2:] else ()
    if is_a_list and "total" in options:
        raise ValueError(f"{path} would lose its row of totals")
    if is_a_list and "comments" in options:
        raise ValueError(f"{path} would lose its comments")
    if kind == "table" and is_a_list and all(isinstance(row, dict) for row in content):
        return _plan_updated_table(old, separator, content)
    if kind == "rows" and is_a_list:
        return "\n".join([_plan_line_of(row, layout) for row in content])
    if suffix in PLAN_TABLE_SEPARATORS and is_a_list:
        return plan_csv(content, separator if kind == "table" else PLAN_TABLE_SEPARATORS[suffix])
    return plan_lines(content)


def plan_has_rows(content: Any) -> bool:
    items = content if isinstance(content, list) else [content]
    return any(isinstance(item, (dict, list, tuple)) for item in items)


def plan_first_lines(text: str) -> str:
    """Return enough of a table to show its separator and its header, also below a title."""
    return "\n".join([line for line in text[:20_000].splitlines() if line.strip()][:3])


def plan_further_rows(path: str, content: Any, first_lines: str) -> str:
    """Return the lines that add a row, or a list of rows, to a table."""
    rows = content if isinstance(content, list) else [content]
    usual = PLAN_TABLE_SEPARATORS[plan_suffix(path)]
    if not first_lines:
        return plan_csv(rows, usual)
    separator = next(iter([it for it in "\t;," if _plan_divides(first_lines, it)]), usual)
    if isinstance(rows[0], dict) and not plan_is_from_a_line(rows[0]):
        rows = _plan_in_columns(rows, plan_cells(first_lines, separator), path)
    return plan_csv(rows, separator)


def _plan_divides(lines: str, separator: str) -> bool:
    """Tell whether the separator gives the last two lines the same columns."""
    widths = {len(row) for row in plan_cells(lines, separator)[-2:]}
    return len(widths) == 1 and widths != {1}


def _plan_in_columns(rows: list[Any], first_lines: list[list[str]], path: str) -> list[Any]:
    """Return the cells of each row, in the order of the header among the first lines."""
    for cells in first_lines:
        names = plan_column_names(cells)
        if set(names) == set(rows[0]):
            return [[row[name] for name in names] for row in rows]
    raise ValueError(f"{path} does not have the columns {', '.join(rows[0])}")


def plan_csv(rows: list[Any], separator: str) -> str:
    """Return the lines of a table. Rows with named fields get a header, unless they had none."""
    if rows and isinstance(rows[0], dict):
        header = [] if plan_is_from_a_line(rows[0]) else [list(rows[0])]
        names = list(rows[0])
        if any(len(row) != len(names) for row in rows):
            raise ValueError("the rows do not all have the same columns")
        rows = [*header, *[[row[name] for name in names] for row in rows]]
    return "\n".join([_plan_row(row, separator) for row in rows])


def _plan_row(row: Any, separator: str) -> str:
    if isinstance(row, (list, tuple)):
        return separator.join([_plan_cell(plan_text(value), separator) for value in row])
    return plan_lines(row).removesuffix("\n")


def _plan_cell(text: str, separator: str) -> str:
    needs_quotes = separator in text or '"' in text or "\n" in text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _plan_updated_table(old: str, separator: str, rows: list[Any]) -> str:
    """Keep the title lines and the header, also above no rows at all."""
    lines = plan_cells(old, separator)
    titles = len(lines) - len(plan_table(old, separator)) - 1
    head = lines[: max(titles, 0) + 1]
    if rows and (not head or list(rows[0]) != plan_column_names(head[-1])):
        head = [*head[:-1], list(rows[0])]
    body = plan_csv(rows, separator).partition("\n")[2]
    return plan_with_line_end(plan_csv(head, separator)) + body


def _plan_line_of(row: Any, layout: Any) -> str:
    """Return a row of a file without a header as a line of that file."""
    row, separator = plan_as_line(row), layout[1]
    if not isinstance(row, (dict, list, tuple)):
        return plan_text(row)
    if layout[2]:
        raise ValueError("a changed row cannot be written as the file had it")
    cells = list(row.values()) if isinstance(row, dict) else row
    if separator in ("\t", ";", "|", ","):
        return _plan_row(cells, separator)
    return (" " if "space" in separator else separator).join([plan_text(it) for it in cells])


def _plan_updated_pairs(old: str, separator: str, pairs: dict[str, Any]) -> str:
    lines, added = [], dict(pairs)
    for line in old.splitlines():
        key, found, value = line.partition(separator)
        if line.startswith(("#", ";")) or not found:
            lines.append(line)
        elif key.strip() in pairs:
            gap = re.findall(r"^ *", value)[0]
            lines.append(key + separator + gap + plan_text(added.pop(key.strip())))
    return "\n".join(lines + [key + separator + plan_text(it) for key, it in added.items()])
