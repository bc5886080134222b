"""These functions put dates and times of day in the order of time, and not of their spelling."""

import re

_PLAN_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_PLAN_MONTH = (
    "(january|february|march|april|june|july|august|sept|september|october|november|december|"
    + _PLAN_MONTHS.replace(" ", "|")
    + r")\.?"
)
_PLAN_DAY = "([0-9]{1,2})(?:st|nd|rd|th)?"
_PLAN_YEAR = "(?:,? ([0-9]{4}))?"
_PLAN_YEAR_LAST = r"([0-9]{1,2})([/.-])([0-9]{1,2})[/.-]([0-9]{4}|(?<=/)[0-9]{2})"
_PLAN_CLOCK = r"([0-9]{1,2})(?=:| ?[ap]m)(:[0-9]{2})?(:[0-9]{2})? ?([ap]m)?"
_PLAN_AFTER_A_CLOCK = r"((?:\.[0-9]+)?(?:[+-][0-9]{2}:?[0-9]{2})?)(?:z| utc)?"
_plan_first_fields: set[str] = set()  # "day" or "month", as dates such as 15/01/2024 have shown


def plan_note_date(text: str) -> None:
    date = re.match(_PLAN_YEAR_LAST, text)
    if date and (int(date.group(1)) > 12 or date.group(2) == "."):
        _plan_first_fields.add("day")
    elif date and int(date.group(3)) > 12:
        _plan_first_fields.add("month")


def plan_moment(text: str) -> str:
    """Return a date or a time of day as ISO 8601 spells it, and any other text as it is."""
    if len(text) > 40 or not re.search("[0-9]", text):
        return text
    timed = re.fullmatch(f"(?:(.+?)(?:,? |t))??{_PLAN_CLOCK}{_PLAN_AFTER_A_CLOCK}", text.lower())
    if not timed:
        return _plan_date(text.lower()) or text
    hour, minutes, seconds, half, rest = timed.groups()[1:]
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    clock = f"{hours:02}{minutes or ':00'}{seconds or ':00'}{rest}"
    if not timed.group(1):
        return clock
    date = _plan_date(timed.group(1))
    return f"{date} {clock}" if date else text


def _plan_date(text: str) -> str:
    """Return an empty text for what is no date."""
    if found := re.fullmatch(r"([0-9]{4})[/.-]([0-9]{1,2})[/.-]([0-9]{1,2})", text):
        year, month, day = found.groups()
    elif found := re.fullmatch(_PLAN_YEAR_LAST, text):
        plan_note_date(text)
        day, _, month, year = found.groups()
        if len(_plan_first_fields) != 1:
            raise ValueError(f"the dates do not show whether {text} starts with its day or month")
        if "month" in _plan_first_fields:
            day, month = month, day
    elif found := re.fullmatch(f"{_PLAN_DAY} {_PLAN_MONTH}{_PLAN_YEAR}", text):
        day, month, year = found.groups()
    elif found := re.fullmatch(f"{_PLAN_MONTH} {_PLAN_DAY}{_PLAN_YEAR}", text):
        month, day, year = found.groups()
    else:
        return ""
    number = int(month) if month.isdigit() else _PLAN_MONTHS.split().index(month[:3]) + 1
    century = "20" if year and len(year) == 2 else ""
    return f"{century}{year or '-'}-{number:02}-{int(day):02}"
