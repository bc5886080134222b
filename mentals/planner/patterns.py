"""This module finds the patterns that recur in some data, such as `NAME beat NAME`."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

SHORT_LINE = 5  # words; a longer line is free text, which has no pattern
MOST_ITEMS = 1000  # that are looked at in each list
MOST_DEPTH = 4
_MOST_TEMPLATES = 3
_LABEL = re.compile(r"[A-Z]{3,}:? ")  # as at the start of a line in a log
_TOKEN = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d]+(?:['’.-][^\W\d]+)*|\S")


class Patterns:
    """Tells apart the kinds of line and row in one value."""

    def __init__(self, value: Any) -> None:
        lines = set(islice(_lines_in(value), MOST_ITEMS))
        words = Counter(word for line in lines for word in set(_tokens(line)))
        recurring = {word for word, count in words.items() if count > 1 and word.islower()}
        templates = {_template(line, recurring) for line in lines}
        are_short = all(len(line.split()) <= SHORT_LINE for line in lines)
        is_regular = are_short and len(templates) <= min(_MOST_TEMPLATES, len(lines) / 2)
        # These words tell the lines apart, where all of them follow a few templates.
        self.fixed_words = recurring if is_regular else set()

    def of(self, item: Any, depth: int = 0) -> set[Hashable]:
        """Return what a script must know of an item. One that adds nothing need not be shown."""
        if isinstance(item, str):
            return {_template(item, self.fixed_words)}
        if depth > MOST_DEPTH or not isinstance(item, dict | list | tuple):
            return {"number"}
        if isinstance(item, list):
            return {it for each in item[:MOST_ITEMS] for it in self.of(each, depth + 1)}
        fields = dict(_fields(item))
        found: set[Hashable] = {frozenset(fields)}
        for key, field in fields.items():
            kinds = {bool(field)} if isinstance(field, str) else self.of(field, depth + 1)
            found |= {(key, kind) for kind in kinds}
        return found


def _template(line: str, fixed_words: set[str]) -> str:
    """Return the line with `0` for each number, and `_` for each run of words of its own."""

    def mark(token: str) -> str:
        if token[0].isdigit():
            return "0"
        return "_" if token[0].isalpha() and token not in fixed_words else token

    label = _LABEL.match(line)
    tokens = _tokens(line)
    if label or len(line.split()) > SHORT_LINE or line.endswith((".", "!", "?")):
        return label[0] if label else mark(tokens[0])
    return re.sub("_+", "_", "".join(map(mark, tokens)))


def columns_in(value: Any) -> dict[str | int, list[str]]:
    """Return the different texts in each column, by its name or else by its position."""
    columns: dict[str | int, dict[str, None]] = defaultdict(dict)
    for key, cell in _cells_in(value):
        columns[key][cell] = None
    return {key: list(cells) for key, cells in columns.items()}


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(line.strip()[:200])


def _fields(row: dict[str, Any] | tuple[Any, ...]) -> Iterator[tuple[str | int, Any]]:
    yield from islice(row.items() if isinstance(row, dict) else enumerate(row), MOST_ITEMS)


def _lines_in(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, list | dict) and depth <= MOST_DEPTH:
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, str) and isinstance(value, list):
                yield item
            yield from _lines_in(item, depth + 1)


def _cells_in(value: Any, depth: int = 0) -> Iterator[tuple[str | int, str]]:
    if isinstance(value, list) and depth <= MOST_DEPTH:
        for item in value:
            yield from _cells_in(item, depth + 1)
    elif isinstance(value, dict | tuple) and depth <= MOST_DEPTH:
        for key, field in _fields(value):
            if isinstance(field, str):
                yield key, field
            yield from _cells_in(field, depth + 1)
