"""This module turns the cells of an Excel workbook into text."""

import datetime
import re
from collections.abc import Iterator
from typing import Any

_PADDED = re.compile(r"00+")  # a number format that shows leading zeros


def rows_of(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state a size that leaves out rows
    yield from sheet.iter_rows()


def as_shown(cell: Any) -> str:
    """Return a cell as text. A date is in ISO form, and a number is not rounded for display."""
    match cell.value:
        case None:
            return ""
        case bool(value):
            return "TRUE" if value else "FALSE"
        case datetime.datetime() as moment:
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        case int(number) | float(number) if cell.number_format.endswith("%"):
            return f"{number * 100:.15g}%"
        case int(number) if _PADDED.fullmatch(cell.number_format):
            return str(number).zfill(len(cell.number_format))
        case float(number):
            return f"{number:.15g}"  # the digits that Excel keeps
    from openpyxl.utils.escape import unescape

    return str(unescape(str(cell.value)))
