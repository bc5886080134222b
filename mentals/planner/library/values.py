"""These functions let a script treat numbers and texts as a person would."""

import json
import re
from typing import Any

from mentals.planner.library.units import plan_check_unit, plan_is_amount

_plan_spellings: dict[float, str] = {}  # of each decimal number that was read, such as "4.50"
_plan_other_spellings: set[str] = set()  # these stay texts, until something computes with them
_plan_rows: dict[int, Any] = {}  # by the id of a row without a header: it, a copy, and its line


def plan_value(text: str) -> Any:
    """Return the number that a text spells, or else the text. "007" stays a text."""
    text = text.strip()
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6}", text):
        # Two spellings of one number, as in the versions 1.1 and 1.10, must stay apart.
        if _plan_spellings.setdefault(float(text), text) == text:
            return float(text)
        _plan_other_spellings.add(text)
    elif plan_is_amount(text):
        _plan_other_spellings.add(text)
    return text


def plan_operand(value: Any) -> Any:
    """Return the number that a text of the data stands for."""
    is_an_amount = isinstance(value, str) and value in _plan_other_spellings
    return plan_number(value) if is_an_amount else value


def plan_add(left: Any, right: Any) -> Any:
    """Add two values. Where one of them is a plain text, both are joined as they are."""
    is_plain = [isinstance(it, str) and it not in _plan_other_spellings for it in (left, right)]
    return left + right if any(is_plain) else plan_operand(left) + plan_operand(right)


def plan_is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def plan_number(value: Any) -> Any:
    """Return the one number in a text. A unit that differs from earlier ones is an error."""
    if plan_is_number(value):
        return value
    found = re.findall(r"(?:(?<!\w)-)?(?:(?<![\w.])\.)?[0-9]+(?:[.,][0-9]+)*", value)
    if len(found) != 1:
        raise ValueError(f"expected one number in {value[:80]!r}")
    digits = found[0]
    plan_check_unit(value, digits)
    if re.fullmatch(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?", digits):
        digits = digits.replace(",", "")
    return float(digits) if "." in digits else int(digits)


def plan_convertible(value: Any) -> Any:
    """Prepare a value for `int` or `float`, since the text around a number may be unforeseen."""
    if not isinstance(value, str) or re.fullmatch(r"\s*[-+]?(inf|[0-9._]+(e-?[0-9]+)?)\s*", value):
        return value
    return plan_number(value)


def plan_round(value: Any, places: int) -> Any:
    """Round a number, and have it written with all of its decimal places."""
    return plan_value(f"{plan_operand(value):.{places}f}")


def plan_note_line(row: dict[str, Any], line: str) -> None:
    _plan_rows[id(row)] = (row, dict(row), line)


def plan_as_line(value: Any) -> Any:
    """Return the line that a row was parsed from, if it is unchanged, or else the value."""
    noted = _plan_rows.get(id(value)) if isinstance(value, dict) else None
    return noted[2] if noted and noted[1] == value else value


def plan_text(value: Any) -> str:
    """Return a value as part of a line. A sum of decimals loses its rounding error."""
    value = plan_as_line(value)
    if isinstance(value, float):
        rounded = round(value, 9)
        return _plan_spellings.get(value) or str(rounded).removesuffix(".0")
    if isinstance(value, (str, int)):
        return str(value)
    if value is None or isinstance(value, dict):
        raise ValueError(f"{str(value)[:80]} is no text")
    return ", ".join([plan_text(item) for item in value])


def plan_lines(value: Any) -> str:
    """Return a value as the text of a file or a message. A list gives one line for each item."""
    if isinstance(value, (str, int, float)) or value is None or id(value) in _plan_rows:
        return plan_text(value)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "\n".join([plan_text(item).removesuffix("\n") for item in value])


def plan_csv(rows: list[Any]) -> str:
    """Return the lines of a table. Rows with named fields get a header, unless they had none."""
    if rows and isinstance(rows[0], dict):
        header = [] if id(rows[0]) in _plan_rows else [list(rows[0])]
        rows = [*header, *[[row[name] for name in rows[0]] for row in rows]]
    return "\n".join([_plan_row(row) for row in rows])


def _plan_row(row: Any) -> str:
    if isinstance(row, (list, tuple)):
        return ",".join([_plan_cell(value) for value in row])
    return plan_lines(row).removesuffix("\n")


def _plan_cell(value: Any) -> str:
    text = plan_text(value)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\n]', text) else text


def plan_rank(value: Any) -> Any:
    """Return a key by which texts sort as in a dictionary, whatever their letter case."""
    if isinstance(value, (list, tuple)):
        return [plan_rank(item) for item in value]
    value = plan_operand(value)
    return value.lower() if isinstance(value, str) else value


def plan_alphabetical(value: Any) -> Any:
    """Return a key for an order from A to Z, where `6 eggs` is a text like any other."""
    if isinstance(value, (list, tuple)):
        return [plan_alphabetical(item) for item in value]
    return value.lower() if isinstance(value, str) else value


def plan_amount(value: Any) -> Any:
    """Return a key for an order such as highest first, which no name can give."""
    first = value[0] if isinstance(value, (list, tuple)) else value
    if isinstance(plan_operand(first), str) and not first[:1].isdigit():
        raise TypeError(f"{first[:80]!r} is no amount to sort by")
    return plan_rank(value)


def plan_compare(left: Any, right: Any) -> int:
    """Return -1, 0 or 1. A text that is compared with a number stands for the number in it."""
    left, right = _plan_comparable(left), _plan_comparable(right)
    if plan_is_number(left) and isinstance(right, str):
        right = plan_number(right)
    elif plan_is_number(right) and isinstance(left, str):
        left = plan_number(left)
    if isinstance(left, float) or isinstance(right, float):  # so that 0.1 + 0.2 is not above 0.3
        left, right = round(left, 9), round(right, 9)
    return int(left > right) - int(left < right)


def _plan_comparable(value: Any) -> Any:
    """The script itself may spell an amount with its unit, as the data does."""
    is_an_amount = isinstance(value, str) and plan_is_amount(value)
    return plan_number(value) if is_an_amount else plan_operand(value)


def plan_string(value: Any) -> Any:
    """Prepare a value for a method of strings, since a text may have been read as a number."""
    return plan_text(value) if plan_is_number(value) else plan_as_line(value)


def plan_items(value: Any, wants_pairs: bool) -> Any:
    """Return what a loop goes through: a text by its lines, and pairs or rows if it unpacks."""
    if isinstance(value, str) and "\n" in value:
        return [line for line in value.splitlines() if line.strip()]
    if isinstance(value, dict) and wants_pairs and all(isinstance(key, str) for key in value):
        return list(value.items())
    if isinstance(value, list) and wants_pairs:
        return [tuple(row.values()) if isinstance(row, dict) else row for row in value]
    return value


def plan_texts(values: Any) -> list[Any]:
    """Prepare values for `join`. A row is an error, since nothing says how to write it."""
    return [value if isinstance(value, tuple) else plan_text(value) for value in values]


def plan_equal(left: Any, right: Any) -> bool:
    if plan_is_number(left) and isinstance(right, str):
        right = plan_operand(plan_value(right))
    elif plan_is_number(right) and isinstance(left, str):
        left = plan_operand(plan_value(left))
    if plan_is_number(left) and plan_is_number(right):
        return plan_compare(left, right) == 0
    return bool(left == right)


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
    """Tell whether a field counts as true. One that says no does not."""
    return bool(value) and not plan_is_word(value, ["no", "false"])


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


def plan_sum(values: Any) -> Any:
    """Add up numbers, also where they are texts or stand in lists."""
    total = 0
    for value in values:
        if isinstance(value, list):
            total += plan_sum(value)
        else:
            total += plan_operand(plan_value(value)) if isinstance(value, str) else value
    return total
