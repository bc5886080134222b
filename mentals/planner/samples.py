"""This module shows the model the shape of some data, and little of its content."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from mentals.planner.layouts import is_a_name

_SAMPLE_WORDS, _SAMPLE_CHARACTERS, _SAMPLE_FIELDS, _SAMPLE_DEPTH = 4, 32, 12, 4
_MOST_KEYS = 40


def sample_of(value: Any, depth: int = 0) -> str:
    """Show a value's shape to the model, with too few of its words to carry an instruction."""
    if depth > _SAMPLE_DEPTH:
        return "..."
    if isinstance(value, dict):
        keys = list(value)[: _SAMPLE_FIELDS if all(map(is_a_name, value)) else 1]
        fields = [f"{sample_of(key)}: {sample_of(value[key], depth + 1)}" for key in keys]
        return "{" + ", ".join(fields + ["..."] * (len(keys) < len(value))) + "}"
    if isinstance(value, list | tuple):  # a tuple is one row
        is_row = isinstance(value, tuple)
        shown = value[:_SAMPLE_FIELDS] if is_row else _first_and_odd(value)
        items = [sample_of(item, depth + 1) for item in shown]
        listed = ", ".join(items + ["..."] * (len(shown) < len(value)))
        return f"({listed})" if is_row else f"[{listed}]"
    if isinstance(value, str):
        start = " ".join(value.strip().split("\n")[0].split()[:_SAMPLE_WORDS])[:_SAMPLE_CHARACTERS]
        return json.dumps(start if start == value.strip() else f"{start} …", ensure_ascii=False)
    return repr(value)


def _first_and_odd(items: Sequence[Any]) -> list[Any]:
    """Return the first item, and one that has a text where that has a number, or the reverse."""

    def texts(item: Any) -> list[bool]:
        cells = item.values() if isinstance(item, dict) else item if type(item) is tuple else ()
        return [isinstance(cell, str) for cell in cells]

    odd = (item for item in items if texts(item) != texts(items[0]))
    return [*items[:1], *islice(odd, 1)]


def keys_in(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the names of the fields in a value, at any depth."""
    if isinstance(value, dict) and depth <= _SAMPLE_DEPTH:
        for key in list(value)[:_MOST_KEYS]:
            if is_a_name(key):
                yield key
            yield from keys_in(value[key], depth + 1)
    elif isinstance(value, list) and depth <= _SAMPLE_DEPTH:
        for item in value[:_SAMPLE_FIELDS]:
            yield from keys_in(item, depth + 1)


def words_in_rows(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield each field of a row that is a single word, as a category or a status is."""
    if isinstance(value, dict | list | tuple) and depth <= _SAMPLE_DEPTH:
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, str) and item.isalpha() and not isinstance(value, list):
                yield item
            yield from words_in_rows(item, depth + 1)
