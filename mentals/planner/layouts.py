"""This module works out how a text is laid out, so that a script gets it parsed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mentals.planner.headers import (
    MOST_WORDS_IN_A_NAME,
    TABLE_SUFFIXES,
    has_header,
    is_a_name,
    is_a_usual_header,
    may_head_a_column,
)
from mentals.planner.library.numbers import plan_is_number, plan_is_numeral, plan_value
from mentals.planner.library.parsing import plan_parse
from mentals.planner.library.tables import plan_cells

_MOST_TITLE_LINES = 3
# In YAML, TOML or INI: a quoted value, a comment after one, a nested record, or defaults.
_NEEDS_A_PARSER = re.compile(r"""(?m)[:=] ?["'\[{]|\S #|:\r?$|^\[DEFAULT\]""")


class Layout(NamedTuple):
    """A layout tells `plan_parse` how to read a text."""

    kind: str
    separator: str = ""
    # A row may end in an "amount" and a "note". A "total" and "comments" are left out, and
    # "blanks" are kept.
    options: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # the names for the fields of a row


def layout_of(texts: Sequence[str], suffix: str, is_folder: bool) -> Layout:
    """Return the most structured layout that all of the texts fit."""
    texts = [text for text in texts if text.strip()]
    if not is_folder and texts and plan_is_number(plan_value(texts[0])):
        return Layout("value")
    if suffix in TABLE_SUFFIXES and (table := _bare_table_in(texts)):
        return table
    for layout in _candidates() if texts else ():
        with suppress(ValueError, RecursionError):
            parsed = [plan_parse(text, *layout) for text in texts]
            if _is_convincing(layout, texts, parsed, suffix, is_folder):
                return layout
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    sentences = sum(line.rstrip().endswith((".", "!", "?")) for line in lines)
    is_prose = len(lines) == len(texts) or sentences > len(lines) / 2
    return Layout("text" if is_folder and is_prose else "lines")


def _bare_table_in(texts: Sequence[str]) -> Layout | None:
    """Find a table that has only a header, or only one column, by the names that it starts with."""
    for separator in "\t;,":
        tables = [plan_cells(text, separator) for text in texts]
        rows = [row for table in tables for row in table]
        is_one_column = separator == "," and not re.search("[\t;|]", "".join(texts))
        is_one_column = is_one_column and all(len(row) == 1 for row in rows)
        is_empty = len(rows) == len(tables) and all(len(row) > 1 for row in rows)
        are_headers = all(table and is_a_usual_header(table[0]) for table in tables)
        if rows and are_headers and (is_one_column or is_empty):
            return Layout("table", separator)
    return None


def _candidates() -> Iterator[Layout]:
    yield from (Layout("json"), Layout("records"), Layout("numbers"), Layout("items", ", "))
    yield from (Layout("drawn table", "|"), Layout("drawn table", " "), Layout("blocks", ":"))
    yield from (Layout("pairs", separator) for separator in ("==", "=", ":"))
    yield Layout("sections", "=")
    yield from (Layout("table", separator) for separator in "\t;,|")
    separators = (*"\t;|", ": ", ",", "=", " - ", " ", "last space", "first space", ":")
    yield from (Layout("rows", separator) for separator in separators)
    yield from (Layout("rows", separator, ("comments",)) for separator in separators)
    yield Layout("headed")


def _is_convincing(
    layout: Layout, texts: list[str], parsed: list[Any], suffix: str, is_folder: bool
) -> bool:
    items = [item for each in parsed for item in each] if layout.kind != "json" else []
    match layout.kind:
        case "json":
            return all(isinstance(each, dict | list) for each in parsed)
        case "records":
            return all(isinstance(item, dict) for item in items)
        case "numbers":
            return all(map(_is_a_plain_number, items)) and all(map(_is_one_series, texts))
        case "drawn table":
            return bool(items) and len(items[0]) > 1 and all(map(may_head_a_column, items[0]))
        case "sections":
            is_plain = not any(map(_NEEDS_A_PARSER.search, texts))
            return bool(items) and is_plain and all(len(item) > 1 for item in items)
        case "blocks":
            shared = _shared_keys(items)
            is_repeated = len(items) > len(texts) and len(shared) > 1
            lists = (text for text in texts if re.search(r"(?m)^- \w+:", text))
            is_plain = not any(map(_NEEDS_A_PARSER.search, lists))
            return is_repeated and is_plain and all(map(is_a_name, shared))
        case "headed":
            return bool(_shared_keys(parsed))
        case "items":
            is_one_line = all("\n" not in text.strip() for text in texts)
            is_a_series = all(map(plan_is_number, items)) or all(map(is_a_name, items))
            is_a_list = suffix not in TABLE_SUFFIXES and len(items) > 2
            return is_one_line and is_a_series and is_a_list and not is_folder
        case "pairs":  # names with amounts are rows, unless every file has the same names
            are_settings = "=" in layout.separator and not is_folder
            is_shared = bool(_shared_keys(parsed))
            are_alike = all(each.keys() == parsed[0].keys() for each in parsed)
            are_amounts = all(plan_is_number(value) for each in parsed for value in each.values())
            is_a_form = is_shared and (are_alike or not are_amounts)
            is_keyed = are_settings or is_a_form or (is_shared and layout.separator == "=")
            return is_keyed and all(map(is_a_name, items))
        case "table":
            rows = sum(len(plan_cells(text, layout.separator)) for text in texts)
            # Anywhere else, the lines above a header may be data too.
            titles = _MOST_TITLE_LINES if suffix in TABLE_SUFFIXES else 0
            keeps_its_lines = rows <= len(items) + len(texts) * (1 + titles)
            return bool(items) and keeps_its_lines and has_header(items, suffix)
    is_one_sentence_each = len(items) == len(texts) and any(len(it.split()) > 4 for it in texts)
    if is_one_sentence_each and layout.separator in (" ", "last space"):
        return False
    if layout.separator == "," and suffix not in TABLE_SUFFIXES and _are_sentences(items):
        return False
    return _are_rows(items, layout.separator)


def _is_a_plain_number(value: Any) -> bool:
    """Tell whether a value is a number with no comma, even if `plan_value` left it a text."""
    return plan_is_numeral(value) and "," not in str(value)


def _are_sentences(rows: list[tuple[Any, ...]]) -> bool:
    """Tell whether the commas only happen to be there, as in `Sorry, I am away.`"""
    are_words = all(isinstance(row[0], str) and not re.search(r"\d", row[0]) for row in rows)
    return are_words and all(str(row[-1]).endswith((".", "!", "?")) for row in rows)


def _shared_keys(records: list[dict[str, Any]]) -> set[str]:
    """Return the keys that every record has. A single record shares none."""
    return set.intersection(*map(set, records)) if len(records) > 1 else set()


def _is_one_series(text: str) -> bool:
    """Tell whether the numbers stand on one line, or each on its own, and not in columns."""
    lines = [line for line in text.splitlines() if line.strip()]
    return len(lines) in (1, len(text.split()))


def _are_rows(rows: list[list[Any]], separator: str) -> bool:
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    is_numeric = plan_is_numeral if len(rows) > 1 else plan_is_number
    has_numbers = any(all(map(is_numeric, column)) for column in zip(*rows, strict=True))
    if separator == ":":  # as in web:8080, and not in a time of day
        return has_numbers and all(is_a_name(row[0]) and " " not in row[0] for row in rows)
    if separator in (" ", "last space"):  # dots that lead to a price are no column
        return has_numbers and not any(str(cell).endswith("..") for cell in rows[0])
    if separator == "first space":  # an id such as A17, and then a text
        ids = {row[0] for row in rows if re.fullmatch(r"[A-Za-z#-]{0,6}\d+", str(row[0]))}
        return len(ids) == len(rows) > 1
    has_names = all(len(str(row[0]).split()) <= MOST_WORDS_IN_A_NAME for row in rows)
    is_deliberate = separator in "\t|" or (has_numbers and separator != ",")
    return len(rows) > 1 and (has_names or is_deliberate)
