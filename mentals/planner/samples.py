"""This module shows the model the shape of some data, and little of its content."""

import json
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from mentals.planner.headers import is_a_name
from mentals.planner.patterns import MOST_DEPTH, MOST_ITEMS, SHORT_LINE, Patterns

_SAMPLE_WORDS, _SAMPLE_CHARACTERS, _SAMPLE_FIELDS = 4, 40, 12
_MOST_LINES, _MOST_ROWS = 4, 2
_MOST_KEYS = 40


def sample_of(value: Any) -> str:
    """Show each kind of line or row in a value, with too few words to carry an instruction."""
    return _sample(value, Patterns(value), 0)


def _sample(value: Any, patterns: Patterns, depth: int) -> str:
    if depth > MOST_DEPTH:
        return "..."
    if isinstance(value, dict):
        fields = [
            f"{_start_of(key)}: {_sample(value[key], patterns, depth + 1)}"
            for key in _shown_keys(value)
        ]
        return "{" + _listed(fields, len(value)) + "}"
    if isinstance(value, list | tuple):  # a tuple is one row
        is_row = isinstance(value, tuple)
        # In a short file, each line may have a meaning of its own.
        is_a_card = depth and len(value) < _MOST_LINES and all(type(it) is str for it in value)
        is_whole = is_row or is_a_card
        shown = value[:_SAMPLE_FIELDS] if is_whole else _one_of_each_kind(value, patterns)
        listed = _listed([_sample(item, patterns, depth + 1) for item in shown], len(value))
        return f"({listed})" if is_row else f"[{listed}]"
    return _start_of(value) if isinstance(value, str) else repr(value)


def _shown_keys(record: dict[str, Any]) -> list[str]:
    """Keys that are long may be text from the data, and not the names of its fields."""
    are_short = all(len(key.split()) <= SHORT_LINE for key in record)
    are_names = are_short and sum(map(is_a_name, record)) * 2 >= len(record)
    return list(record)[: _SAMPLE_FIELDS if are_names else 1]


def _listed(samples: list[str], size: int) -> str:
    return ", ".join(samples + ["..."] * (len(samples) < size))


def _start_of(text: str) -> str:
    line = text.strip().split("\n")[0]
    words = line.split()
    start = line.strip() if len(words) <= SHORT_LINE else " ".join(words[:_SAMPLE_WORDS])
    start = start[:_SAMPLE_CHARACTERS]
    return json.dumps(start if start == text.strip() else f"{start} …", ensure_ascii=False)


def _one_of_each_kind(items: Sequence[Any], patterns: Patterns) -> list[Any]:
    shown: list[Any] = []
    seen: set[Hashable] = set()
    for item in items[:MOST_ITEMS]:
        own = patterns.of(item)
        if not (shown and own <= seen):
            shown.append(item)
            seen |= own
        if len(shown) >= (_MOST_LINES if isinstance(item, str) else _MOST_ROWS):
            break
    return shown


def shape_of(value: Any, depth: int = 0) -> Any:
    """Return the fields and types of a value's first item, and none of its content."""
    if depth > MOST_DEPTH:
        return None
    if isinstance(value, dict):
        return {key: shape_of(value[key], depth + 1) for key in _shown_keys(value)}
    if isinstance(value, list | tuple):
        items = value if isinstance(value, tuple) else value[:1]
        return [shape_of(item, depth + 1) for item in items]
    return "text" if isinstance(value, str) else "value"


def keys_in(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the names of the fields in a value, at any depth."""
    if isinstance(value, dict) and depth <= MOST_DEPTH:
        for key in list(value)[:_MOST_KEYS]:
            if is_a_name(key):
                yield key
            yield from keys_in(value[key], depth + 1)
    elif isinstance(value, list) and depth <= MOST_DEPTH:
        for item in value[:_SAMPLE_FIELDS]:
            yield from keys_in(item, depth + 1)
