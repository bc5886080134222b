"""This module tells the names of columns and keys from the values of the data."""

import re
from collections.abc import Sequence
from typing import Any

_NAME = re.compile(r"[^\W\d][\w ()%/-]{0,30}")  # of a column or a key
_CODE = re.compile(r"[A-Za-z#-]{1,6}\d+")  # such as A17
_DIGIT = re.compile(r"\d")
MOST_WORDS_IN_A_NAME = 3
TABLE_SUFFIXES = (".csv", ".tsv")
_USUAL_COLUMN = re.compile(
    r"(?i) ?([a-z]+[ _-])?(name|id|e-?mail|address|city|country|date|title|item|product|type|status"
    r"|category|description|code|phone|url|amount|price|quantity|number|value|notes?)s? ?"
)


def is_a_name(text: Any) -> bool:
    is_short = isinstance(text, str) and len(text.split()) <= MOST_WORDS_IN_A_NAME
    return is_short and bool(_NAME.fullmatch(text))


def is_a_usual_header(cells: Sequence[str]) -> bool:
    return all(map(may_head_a_column, cells)) and any(map(_USUAL_COLUMN.fullmatch, cells))


def may_head_a_column(cell: str) -> bool:
    """A cell such as `Price ($)` may, and a number, a date or an address may not."""
    is_short = len(cell.split()) <= 2 * MOST_WORDS_IN_A_NAME
    return is_short and not re.search(r"^\W*\d|@\w|://", cell)


def has_header(rows: list[dict[str, Any]], suffix: str) -> bool:
    """A first line is a header if it holds names only, and the rest shows that it is no row."""
    names = list(rows[0])
    if len(names) < 2 or not all(list(row) == names for row in rows):
        return False
    columns = {name: [str(row[name]) for row in rows] for name in names}
    if any(_is_like_its_column(name, cells) for name, cells in columns.items()):
        return False
    numeric = [name for name, cells in columns.items() if all(map(_DIGIT.search, cells))]
    if all(map(is_a_name, names)):
        return bool(numeric) or suffix in TABLE_SUFFIXES
    has_words_above_numbers = not all(map(_DIGIT.search, numeric))
    is_likely = has_words_above_numbers and all(map(may_head_a_column, names))
    return suffix in TABLE_SUFFIXES and (is_likely or is_a_usual_header(names))


def _is_like_its_column(name: str, cells: list[str]) -> bool:
    return name in cells or all(map(_CODE.fullmatch, [name, *cells]))
