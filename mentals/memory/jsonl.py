"""This module reads JSON Lines, with one item for each row."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from mentals.base.text import as_text, count, one_line
from mentals.memory.dates import is_day_first, possible_days
from mentals.memory.items import Item

Clean = Callable[[str], str]


def parse_json_lines(text: str, clean: Clean, warn: Callable[[str], None]) -> list[list[Item]]:
    """Return the items in groups of neighbours. Raises ValueError, which names the line."""
    rows: list[tuple[object, Item]] = []
    lines_of_ids: dict[object, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = _row(line, clean)
            item = _item(row)
            if item.id is not None and lines_of_ids.setdefault(item.id, number) != number:
                raise ValueError(f"its `id` is also that of line {lines_of_ids[item.id]}")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        if item.text.strip():  # a question with its answer stands alone
            rows.append((item.source if "text" in row else number, item))
    groups: dict[object, list[Item]] = {}
    for (group, _), item in zip(rows, _dated([item for _, item in rows], warn), strict=True):
        groups.setdefault(group, []).append(item)
    return list(groups.values())


def _row(line: str, clean: Clean) -> dict[str, Any]:
    try:
        row = json.loads(line.removeprefix("\ufeff"))  # as in files joined with `cat`
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise ValueError(f"expected one JSON object, and found `{one_line(clean(line), 40)}`")
    given = ((key.strip().lower(), value) for key, value in row.items() if value is not None)
    return {key: clean(value) if isinstance(value, str) else value for key, value in given}


def _item(row: dict[str, Any]) -> Item:
    if "text" in row:
        text = as_text(_scalar(row, "text"))
    elif "question" in row and "answer" in row:
        text = f"Q: {as_text(_scalar(row, 'question'))}\nA: {as_text(_scalar(row, 'answer'))}"
    else:
        raise ValueError("a row needs `text`, or `question` and `answer`")
    source, author = (_scalar(row, key) for key in ("source", "author"))
    return Item(
        text,
        id=_scalar(row, "id"),
        source=None if source in (None, "") else as_text(source),
        author=None if author in (None, "") else as_text(author),
        time=None if row.get("time") == "" else _scalar(row, "time"),
    )


def _scalar(row: dict[str, Any], key: str) -> Any:
    value = row.get(key)
    if isinstance(value, bool) and key not in ("id", "time"):
        return value
    is_finite = type(value) is float and math.isfinite(value)
    if value is None or type(value) in (str, int) or is_finite:
        return value
    raise ValueError(f"`{key}` must be a string or a number")


def _dated(items: Sequence[Item], warn: Callable[[str], None]) -> list[Item]:
    """Give each item its day. Only the file's other dates can tell what `03/04/2024` means."""
    orders = {is_day_first(str(item.time)) for item in items} - {None}
    dated, unread = [], []
    for item in items:
        days = () if item.time is None else possible_days(item.time)
        if len(days) == 2 and len(orders) != 1:
            days = ()
        elif len(days) == 2 and orders == {True}:
            days = days[1:]
        if item.time is not None and not days:
            unread.append(one_line(str(item.time), 40))
        dated.append(replace(item, day=days[0]) if days else item)
    if unread:
        warn(
            f"the `time` of {count(len(unread), 'row')}, such as `{unread[0]}`, is ambiguous or no "
            "date, and plays no part in searches; write it as YYYY-MM-DD"
        )
    return dated
