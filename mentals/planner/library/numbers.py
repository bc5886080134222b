"""These functions let a script compute with numbers however the data spells them."""

import re
from typing import Any

from mentals.planner.library.dates import plan_note_date
from mentals.planner.library.units import plan_check_unit, plan_is_amount

plan_spellings: dict[float, str] = {}  # of each decimal number that was read, such as "4.50"
_plan_other_spellings: set[str] = set()  # these stay texts, until something computes with them
plan_comma_hints: set[str] = set()  # "semicolons" or "decimal commas", once the data has had them

_PLAN_THOUSANDS = r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?"
_PLAN_DECIMAL_COMMA = r"([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+),[0-9]+"
_PLAN_DIGITS = rf"([0-9]*\.?[0-9]+|{_PLAN_THOUSANDS}|{_PLAN_DECIMAL_COMMA})"
_PLAN_NUMERAL = rf"[-+−]?([$€£] ?-?)?{_PLAN_DIGITS}( ?[€%])?"
_PLAN_DEBIT = r"\(([$€£][0-9.,]+|[0-9,]+\.[0-9]{2})\)"  # as accountants write a negative amount


def plan_value(text: str) -> Any:
    """Return the number that a text spells, or else the text. "007" stays a text."""
    text = text.strip()
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    if len(text) > 40 or text in _plan_other_spellings or not re.search("[0-9]", text):
        return text
    is_a_decimal = re.fullmatch(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6}", text)
    # Two spellings of one number, as in the versions 1.1 and 1.10, must stay apart.
    if is_a_decimal and plan_spellings.setdefault(float(text), text) == text:
        return float(text)
    if re.fullmatch(f"{_PLAN_NUMERAL}|{_PLAN_DEBIT}", text) or plan_is_amount(text):
        _plan_other_spellings.add(text)
    else:
        plan_note_date(text)
    return text


def plan_is_numeral(value: Any) -> bool:
    """Tell whether a value is a number in any spelling, such as +5 or £4.50, and no code."""
    if not isinstance(value, str):
        return plan_is_number(value)
    return len(value) <= 40 and not value.isdigit() and bool(re.fullmatch(_PLAN_NUMERAL, value))


def plan_forget_values() -> None:
    """Drop what has been learnt from the data. The planner lives longer than one flow."""
    plan_spellings.clear()
    _plan_other_spellings.clear()
    plan_comma_hints.clear()


def plan_value_beside_decimal_commas(text: str) -> Any:
    """Return a value of a table with decimal commas, where 1.250 may mean 1250 or 1.25."""
    if not _plan_has_two_readings(text.strip()):
        return plan_value(text)
    _plan_other_spellings.add(text.strip())
    return text.strip()


def plan_has_decimal_comma(text: str) -> bool:
    """Tell whether a text is like `2,50`, whose comma cannot divide thousands."""
    is_a_numeral = "," in text and plan_is_numeral(text.strip())
    return is_a_numeral and not plan_has_thousands(text.strip(" -+−$€£%"))


def plan_has_thousands(text: str) -> bool:
    return bool(re.fullmatch(_PLAN_THOUSANDS, text))


def _plan_has_two_readings(digits: str) -> bool:
    return bool(re.fullmatch(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}", digits))


def plan_operand(value: Any) -> Any:
    """Return the number that a text of the data stands for."""
    is_an_amount = isinstance(value, str) and value in _plan_other_spellings
    return plan_number(value) if is_an_amount else value


def plan_is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def plan_number(value: Any) -> Any:
    """Return the one number in a text. A unit that differs from earlier ones is an error."""
    if plan_is_number(value):
        return value
    text = re.sub(r"-([$€£] ?)", r"\1-", value.strip().replace("−", "-"))
    found = re.findall(r"(?:(?<!\w)-)?(?:(?<![\w.])\.)?[0-9]+(?:[.,][0-9]+)*", text)
    if len(found) != 1:
        raise ValueError(f"expected one number in {value[:80]!r}")
    plan_check_unit(text, found[0])
    is_negative = found[0].startswith("-") or re.fullmatch(_PLAN_DEBIT, text)
    number = _plan_unsigned(found[0].removeprefix("-"))
    return -number if is_negative else number


def _plan_unsigned(digits: str) -> Any:
    if plan_comma_hints and _plan_has_two_readings(digits):
        hint = min(plan_comma_hints)
        raise ValueError(f"{digits} may have thousands or decimals, since the data has {hint}")
    if plan_has_thousands(digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(_PLAN_DECIMAL_COMMA, digits):
        digits = digits.replace(".", "").replace(",", ".")
    return float(digits) if "." in digits else int(digits)


def plan_add(left: Any, right: Any) -> Any:
    """Add two values. Where one of them is a plain text, both are joined as they are."""
    texts = [it for it in (left, right) if isinstance(it, str)]
    are_amounts = all(it in _plan_other_spellings for it in texts)
    are_codes = are_amounts and all(it.isdigit() for it in texts)
    are_times = all(re.fullmatch("[0-9]+(:[0-9]{2})+", it) for it in texts)
    if len(texts) == 2 and (are_codes or are_times):
        raise ValueError(f"{left!r} and {right!r} may be added or joined")
    return plan_operand(left) + plan_operand(right) if are_amounts else left + right


def plan_increased(total: Any, value: Any) -> Any:
    """Return what `total += value` leaves in `total`."""
    if isinstance(total, list):
        total.extend(value)
        return total
    return plan_add(total, value)


def plan_factor(value: Any) -> Any:
    """Prepare a value for `*`, which is to repeat only a text such as a dash."""
    has_digits = isinstance(value, str) and re.search("[0-9]", value)
    return plan_number(value) if has_digits else value


def plan_convertible(value: Any) -> Any:
    """Prepare a value for `int` or `float`, since the text around a number may be unforeseen."""
    if not isinstance(value, str) or re.fullmatch(r"\s*[-+]?(inf|[0-9._]+(e-?[0-9]+)?)\s*", value):
        return value
    return plan_number(value)


def plan_round(value: Any, places: int) -> Any:
    """Round a number, and have it written with all of its decimal places."""
    return plan_value(f"{plan_operand(value):.{places}f}")


def plan_sum(values: Any) -> Any:
    """Add up numbers, also where they are texts or stand in lists."""
    total = 0
    for value in values:
        number = plan_operand(plan_value(value)) if isinstance(value, str) else value
        if isinstance(number, str):
            raise TypeError(f"{number[:80]!r} is no number to add up")
        total += plan_sum(number) if isinstance(number, list) else number
    return total


def plan_without_noise(value: Any) -> Any:
    """Return a value for JSON, in which no sum of decimals has its rounding error."""
    if isinstance(value, dict):
        return {key: plan_without_noise(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plan_without_noise(each) for each in value]
    if isinstance(value, float) and len(repr(value)) > 15:
        is_noise = abs(value - round(value, 6)) < 1e-9 * min(1, abs(value))
        return round(value, 6) if is_noise else value
    return value
