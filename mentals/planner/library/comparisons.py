"""These functions let a script compare and sort values as a person would."""

import re
from typing import Any

from mentals.planner.library.dates import plan_moment
from mentals.planner.library.numbers import plan_is_number, plan_number, plan_operand, plan_value
from mentals.planner.library.texts import plan_as_line, plan_text
from mentals.planner.library.units import plan_is_amount

plan_replies: set[str] = set()  # the short texts that helpers and commands have given


def plan_rank(value: Any) -> Any:
    """Return a key by which dates sort by time, and other texts as in a dictionary."""
    if isinstance(value, (list, tuple)):
        return [plan_rank(item) for item in value]
    value = plan_operand(value)
    return plan_moment(value).lower() if isinstance(value, str) else value


def plan_alphabetical(value: Any) -> Any:
    """Return a key for an order from A to Z, where `6 eggs` is a text like any other."""
    if isinstance(value, (list, tuple)):
        return [plan_alphabetical(item) for item in value]
    return value.lower() if isinstance(value, str) else value


def plan_amount(value: Any) -> Any:
    """Return a key for an order such as highest first, which no name can give."""
    first = value[0] if isinstance(value, (list, tuple)) else value
    if isinstance(plan_operand(first), str) and not re.match("[0-9-]", plan_moment(first)):
        raise TypeError(f"{first[:80]!r} is no amount to sort by")
    return plan_rank(value)


def plan_compare(left: Any, right: Any) -> int:
    """Return -1, 0 or 1. A text that is compared with a number stands for the number in it."""
    left, right = _plan_comparable(left), _plan_comparable(right)
    if plan_is_number(left) and isinstance(right, str):
        right = plan_number(right)
    elif plan_is_number(right) and isinstance(left, str):
        left = plan_number(left)
    elif isinstance(left, str) and isinstance(right, str):
        left, right = plan_moment(left), plan_moment(right)
    if isinstance(left, float) or isinstance(right, float):  # so that 0.1 + 0.2 is not above 0.3
        left, right = round(left, 9), round(right, 9)
    return int(left > right) - int(left < right)


def _plan_comparable(value: Any) -> Any:
    """The script itself may spell an amount with its unit, as the data does."""
    is_an_amount = isinstance(value, str) and plan_is_amount(value)
    return plan_number(value) if is_an_amount else plan_operand(value)


def plan_equal(left: Any, right: Any) -> bool:
    if plan_is_number(left) and isinstance(right, str):
        right = _plan_said_number(right)
    elif plan_is_number(right) and isinstance(left, str):
        left = _plan_said_number(left)
    if plan_is_number(left) and plan_is_number(right):
        return plan_compare(left, right) == 0
    return bool(left == right)


def _plan_said_number(text: str) -> Any:
    """A helper or a command may put a few words around its number, as in `ticket 105`."""
    has_one = text in plan_replies and re.fullmatch(r"\D{0,40}\b[0-9]+(\.[0-9]+)?\b\D{0,20}", text)
    return plan_number(text) if has_one else plan_operand(plan_value(text))


def plan_equal_in_any_case(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return plan_is_word(left, [right])
    return plan_equal(left, right)


def plan_is_word(value: Any, words: list[str]) -> bool:
    """Compare with words from the prose, where letter case and a full stop mean nothing."""
    if isinstance(value, bool):
        spellings = ("yes", "true") if value else ("no", "false")
        return any(word.lower() in spellings for word in words)
    if isinstance(value, list) and len(value) == 1:  # a file of one line
        value = value[0]
    if not isinstance(value, (str, int, float)):
        return False
    said = plan_text(value).strip().rstrip(".!").lower()
    return any(said == word.strip().rstrip(".!").lower() for word in words)


def plan_field(record: Any, name: str) -> Any:
    """Return a field of a file in a folder, or None if only other files have it."""
    is_a_file = isinstance(record, dict) and "file_name" in record
    return record.get(name) if is_a_file else record[name]


def plan_is_set(value: Any) -> bool:
    """Tell whether a field counts as true. One that says no or none does not."""
    return bool(value) and not plan_is_word(value, ["no", "false", "none"])


def plan_is_in(item: Any, within: Any) -> bool:
    if isinstance(within, dict) and item not in within:
        within = plan_as_line(within)
    if isinstance(within, str):
        return plan_text(item) in within
    if plan_is_number(within):  # a file that has one line so far
        return plan_equal(item, within)
    if plan_is_number(item):
        return item in within or plan_text(item) in within
    return item in within or (isinstance(item, str) and plan_value(item) in within)


def plan_is_in_any_case(item: Any, within: Any) -> bool:
    """Find what `plan_is_in` finds, and also a text that differs only in its letter case."""
    if plan_is_number(within) or not isinstance(item, str):
        return plan_is_in(item, within)
    if isinstance(within, str):
        return item.lower() in within.lower()
    return plan_is_in(item.lower(), [it.lower() if isinstance(it, str) else it for it in within])
