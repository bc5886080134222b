"""This module reads a sheet of an Excel workbook as the CSV that Excel would save from it."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from mentals.base.cells import as_shown, rows_of
from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError

UNPACKED_MEGABYTES = 500


def sheet_lines(path: Path, sheet: str | None) -> Iterator[str]:
    """Yield one record of CSV for each row of the sheet. Raises UsageError and OSError."""
    with _workbook(path, has_values=True) as book:
        chosen = _choose_sheet(book, path, sheet)
        with _workbook(path, has_values=False) as formulas:
            width = _width_with_all_values(chosen, formulas[chosen.title], path)
        for cells in rows_of(chosen):
            texts = [as_shown(cell) for cell in islice(cells, width)]
            line = io.StringIO()
            csv.writer(line, quoting=csv.QUOTE_ALL).writerow(texts + [""] * (width - len(texts)))
            yield line.getvalue()


@contextmanager
def _workbook(path: Path, has_values: bool) -> Iterator[Any]:
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size > UNPACKED_MEGABYTES * MEGABYTE:
                message = f"{path} unpacks to more than the limit of {UNPACKED_MEGABYTES} MB"
                raise UsageError(message, "save it as CSV")
            with closing(load_workbook(file, read_only=True, data_only=has_values)) as book:
                yield book
        except UsageError:
            raise
        except Exception:  # a damaged archive or its XML can raise nearly anything
            message = f"{path} is no workbook, is damaged or has a password"
            raise UsageError(message, "save it again as .xlsx, or as CSV") from None


def _choose_sheet(book: Any, path: Path, wanted: str | None) -> Any:
    def has_cells(sheet: Any) -> bool:
        return any(cell.value is not None for row in rows_of(sheet) for cell in row)

    if wanted is None:
        found = [it for it in book.worksheets if it.sheet_state == "visible" and has_cells(it)]
    else:
        found = [it for it in book.worksheets if it.title.casefold() == wanted.casefold()]
    if len(found) == 1:
        return found[0]
    if wanted is None and not found:
        raise UsageError(f"{path} has no rows")
    cause = "several sheets" if wanted is None else f"no sheet `{wanted}`"
    names = ", ".join(each.title for each in found or book.worksheets)
    raise UsageError(f"{path} has {cause}", f"name one with --sheet: {names}")


def _width_with_all_values(values: Any, formulas: Any, path: Path) -> int:
    """Count the columns, and refuse a formula whose result the file does not hold."""
    width = 0
    for cells, sources in zip(rows_of(values), rows_of(formulas), strict=True):
        for column, (cell, source) in enumerate(zip(cells, sources, strict=True), 1):
            if cell.value is not None:
                width = max(width, column)
            elif source.data_type == "f" and cell.data_type == "n":
                message = f"{path}: the formula in {source.coordinate} has never been calculated"
                raise UsageError(message, "open the file in a spreadsheet program, and save it")
    return width
