"""This module turns an item's day and a query's dates into terms, which start with `#`."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache

from dateutil import parser

_NAMES = "january february march april may june july august september october november december"
_MONTHS = _NAMES.split()
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept"
_DAY = r"[0-3]?\d(?=(?:st|nd|rd|th)?\b)"
_IN_A_QUERY = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?<!\d)(?P<y>[12]\d{3})[-/年](?P<m>[01]?\d)(?:[-/月](?P<d>[0-3]?\d))?(?!\d)",
        rf"\b(?P<d>{_DAY})\w* ?(?:of )?(?P<m>{_MONTH})\b(?:[,. ]{{1,2}}(?P<y>[12]\d{{3}})\b)?",
        rf"\b(?P<m>{_MONTH})\.? (?P<d>{_DAY})\w*(?:[, ]{{1,2}}(?P<y>[12]\d{{3}})\b)?",
        rf"\b(?P<m>{_MONTH})(?:[,. ]{{1,2}}| of )(?P<y>[12]\d{{3}})\b",
        rf"\b(?:in|of|during|last|this|early|late|mid|since)[ -](?P<m>{_MONTH})\b",
        r"(?<!\d)(?P<y>(?:19|20)\d\d)(?!\d)",
    )
]
_YEAR_FIRST = re.compile(r"\s*\d{4}")
_IN_FIGURES = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2\d\d")
_UNIX_TIME = re.compile(r"(1\d{9}|\d{9}(?!\d))(?:\d{3})?(?:\.\d+)?")  # seconds or milliseconds


@lru_cache(maxsize=1024)
def possible_days(time: str | float) -> tuple[str, ...]:
    """Return the days that a time may name, as YYYY-MM-DD.

    `03/04/2024` gives two: first with the month leading, and then with the day.
    """
    try:
        if stamp := _UNIX_TIME.fullmatch(str(time)):
            return (datetime.fromtimestamp(int(stamp[1]), UTC).date().isoformat(),)
        text = re.sub("[年月]", "-", str(time)[:100]).replace("日", " ")
        orders = [False] if _YEAR_FIRST.match(text) else [False, True]
        days = [_day(text, day_first, 2000) for day_first in orders]
        if days[0] != _day(text, False, 2004):  # it names no year
            return ()
    except (ValueError, OverflowError, OSError):
        return ()
    return tuple(dict.fromkeys(day.isoformat() for day in days))


def is_day_first(time: str) -> bool | None:
    """Tell whether a date such as `25/03/2024` starts with its day, or None if unclear."""
    if not (match := _IN_FIGURES.search(time)):
        return None
    first, separator, second = match.groups()
    if int(second) > 12:
        return False
    return True if int(first) > 12 or separator == "." else None


def _day(text: str, day_first: bool, year: int) -> date:
    default = datetime(year, 1, 1)
    return parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()


def day_terms(day: str) -> list[str]:
    year, month, number = day.split("-")
    parts = [(year, "", ""), (year, month, ""), (year, month, number)]
    return [_term(*each) for each in [*parts, ("", month, ""), ("", month, number)]]


def named_dates(query: str) -> list[str]:
    """Return the term of the first date in a query, and for a day that of its month too."""
    folded = query.casefold()
    match = next(filter(None, (pattern.search(folded) for pattern in _IN_A_QUERY)), None)
    if match is None:
        return []
    year, month, day = (match.groupdict().get(key) or "" for key in "ymd")
    if month.isalpha():
        month = str([name[:3] for name in _MONTHS].index(month[:3]) + 1)
    month, day = month and month.zfill(2), day and day.zfill(2)
    return list(dict.fromkeys([_term(year, month, day), _term(year, month, "")]))


def _term(year: str, month: str, day: str) -> str:
    return f"#{year}-{month}-{day}"
