"""This module adjusts the layout of some data to the way in which the prose speaks of it."""

import re
from collections.abc import Sequence
from typing import Any

from mentals.lang.sentences import FILE
from mentals.planner.headers import TABLE_SUFFIXES, is_a_name, is_a_usual_header
from mentals.planner.layouts import Layout, layout_of
from mentals.planner.library.numbers import plan_has_thousands
from mentals.planner.library.parsing import plan_parse, plan_split_note
from mentals.planner.library.tables import plan_cells, plan_ends_in_a_total

_WHOLE_LINES = re.compile(
    r"(?i)\b(lines? (that|which|containing|starting|beginning|mentioning)|whole lines?)\b"
)
_NO_HEADER = re.compile(r"(?i)\b(no|without( an?)?) (header|heading)")
_TOTAL_ROW = re.compile(
    r"(?i)\b(totals?|sum|last|final|bottom)\W? (row|line)\b|\b(row|line) (of|with the) totals?"
)
_EVERY_LINE = re.compile(
    r"(?i)\b(line numbers?|number of (the|that|its|each) line|templates?|fill(ed)? in"
    r"|(count|many|number of)( the| its)? (blank|empty) lines)\b"
)
_COMMENTS = re.compile(r"(?i)\b(comment|heading)|#")
_LINES = Layout("lines")


def spoken_layout(texts: Sequence[str], suffix: str, prose: str, is_folder: bool) -> Layout:
    """Where data fits two layouts, take the one that the prose has in mind."""
    layout = _likeliest_layout(texts, suffix, prose, is_folder)
    has_blanks = any(re.search(r"(?m)^[ \t]*\r?$", text.rstrip()) for text in texts)
    if layout == _LINES and has_blanks and _EVERY_LINE.search(prose):
        return Layout("lines", options=("blanks",))
    return layout


def _likeliest_layout(texts: Sequence[str], suffix: str, prose: str, is_folder: bool) -> Layout:
    layout = layout_of(texts, suffix, is_folder)
    if "comments" in layout.options and _COMMENTS.search(prose):
        return _LINES
    if layout.kind == "table" and _says_there_is_no_header(texts, layout, prose):
        layout = Layout("rows", layout.separator)
        rows = _rows_of(texts, layout)
        return layout if rows and len(rows[0]) > 1 else _LINES
    if (
        layout == Layout("rows", ",")
        and suffix not in TABLE_SUFFIXES
        and _are_numbers_with_commas(texts, prose)
    ):
        return Layout("numbers")
    if layout.kind in ("table", "drawn table") and not _TOTAL_ROW.search(prose):
        has_one = any(plan_ends_in_a_total(plan_parse(text, *layout)) for text in texts)
        return layout._replace(options=("total",)) if has_one else layout
    if layout.kind in ("rows", "headed", "sections") and _WHOLE_LINES.search(prose):
        return _LINES
    if layout.kind in ("pairs", "items") and not is_folder and re.search(r"(?i)\blines\b", prose):
        return _LINES  # the model would take the keys or the items for lines
    if layout == Layout("rows", ": ") and not is_folder and _are_settings(texts[0], prose):
        return Layout("pairs", ": ")
    is_typed_by_hand = layout.kind in ("lines", "rows") and suffix not in TABLE_SUFFIXES
    if is_typed_by_hand and not _WHOLE_LINES.search(prose):
        return _with_amounts(_with_notes(layout, texts, prose), texts)
    return layout


def is_spoken_of(text: str, prose: str) -> bool:
    """Tell whether the prose names a value of the data, whatever its letter case."""
    if len(text) < 3 or text.lower() not in prose.lower():
        return False
    return bool(re.search(rf"(?i)(?<![\w./]){re.escape(text)}s?(?!\w)", prose))


def _says_there_is_no_header(texts: Sequence[str], layout: Layout, prose: str) -> bool:
    """Where the prose names several tables, it may speak of one without the usual names."""
    first = [cell for row in plan_cells(texts[0], layout.separator)[:1] for cell in row]
    tables = {each for each in FILE.findall(prose) if each.endswith(TABLE_SUFFIXES)}
    return bool(_NO_HEADER.search(prose)) and not (len(tables) > 1 and is_a_usual_header(first))


def _are_numbers_with_commas(texts: Sequence[str], prose: str) -> bool:
    """Tell whether each line is one number, such as 1,200, where the prose names no columns."""
    has_columns = re.search(r"(?i)\b(comma|column|field)|\w, ?[A-Z]{2}|[a-z],[a-z]", prose)
    return not has_columns and all(map(plan_has_thousands, " ".join(texts).split()))


def _are_settings(text: str, prose: str) -> bool:
    """Tell whether the prose picks lines such as `limit: 75` by their names."""
    keys = [str(key).lower() for key, _ in plan_parse(text, "rows", ": ")]
    words = set(re.findall(r"\w+", prose.lower()))
    named = [key for key in keys if words.issuperset(key.split())]
    return len(set(keys)) == len(keys) <= 2 * len(named)


def _with_notes(layout: Layout, texts: Sequence[str], prose: str) -> Layout:
    """Make a field of a note at the end of some lines, as in `radio (broken)`."""
    split = [plan_split_note(line) for text in texts for line in text.splitlines()]
    notes = {note for _, note in split if note}
    if not notes or not all(_is_a_known_note(it, prose) for it in notes):
        return layout
    plain = layout_of(["\n".join(line for line, _ in split)], "", is_folder=False)
    finer = Layout("rows", plain.separator, ("note",))
    return finer if plain.kind in ("lines", "rows") and _rows_of(texts, finer) else layout


def _is_a_known_note(note: str, prose: str) -> bool:
    """One word of it is enough, unless that is as short as `for` or `on`."""
    words = [word for word in note.split() if len(word) > 3]
    return any(is_spoken_of(each, prose) for each in (note, *words))


def _with_amounts(layout: Layout, texts: Sequence[str]) -> Layout:
    """Make a field of an amount at the end of every line, as in `honey 8 kg` or `car x2`."""
    finer = Layout("rows", layout.separator, ("amount", *layout.options))
    things = [row[-1 - len(finer.options)] for row in _rows_of(texts, finer)]
    return finer if len(things) > 1 and all(map(is_a_name, things)) else layout


def _rows_of(texts: Sequence[str], layout: Layout) -> list[tuple[Any, ...]]:
    """Return the rows of all texts, or none if a line does not fit."""
    try:
        return list(plan_parse("\n".join(texts), *layout))
    except ValueError:
        return []
