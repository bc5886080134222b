"""This module reads CSV as people save it, finding its separator and its header.

Whatever is ambiguous raises a ValueError, whose arguments are a message and perhaps a hint.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE
from mentals.base.text import count, one_line
from mentals.batch.columns import Columns, cells_as_json
from mentals.batch.rows import Row
from mentals.lang.instruction import INPUT

BYTE_ORDER_MARK = "\ufeff"
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\0"  # for a single column, in which a comma is text
_SAMPLE_LINES, _HEADER_SEARCH_ROWS = 200, 10
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_QUOTING_HINT = 'a cell that starts with " ends with one, and within it each " is doubled'
_HEADER_HINT = "start the file with a line that names the columns, such as: id,input"


class _Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_padded(self) -> bool:
        return any(cell.startswith(" ") for cell in self.cells[1:])


class _Layout(NamedTuple):
    """A layout is how the start of a file reads with one of the possible separators."""

    known: int  # how many of the header's names have a meaning
    is_even: bool  # the rows are as wide as the header, and that is more than one
    width: int
    separator: str
    header: _Record
    above: Sequence[_Record]
    below: Sequence[_Record]


def table_rows(
    lines: Iterator[str],
    columns: Columns,
    say: Callable[[str], None],
    separators: str = _SEPARATORS,
) -> Iterator[tuple[int, Row]]:
    """Yield each row of a table, with the line on which it starts."""
    csv.field_size_limit(INPUT_MEGABYTES * MEGABYTE)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (declared := _SEPARATOR_LINE.fullmatch(sample[0].removeprefix(BYTE_ORDER_MARK))):
        sample[0], separators = "\n", declared[1]
    layouts = [found for each in separators if (found := _layout_for(sample, each, columns))]
    if not layouts:
        raise ValueError("line 1: there is no header", _HEADER_HINT)
    best = max(layouts, key=lambda each: (each.known, each.is_even, each.width))
    _refuse_ambiguous(best, columns)
    for title in best.above:
        text = one_line(columns.clean(" ".join(title.cells)), 60)
        say(f"line {title.line} is taken for a title: {text}")
    if not best.known:
        text = one_line(columns.clean(", ".join(best.header.cells)), 60)
        say(f"line {best.header.line} is taken for the header: {text}")
    separator = best.separator if best.width > 1 else _NO_SEPARATOR
    records = _records(chain(sample, lines), separator, best.header.is_padded)
    header = next(each for each in records if each.line >= best.header.line)
    names = [cell.strip() or f"column {at}" for at, cell in enumerate(header.cells, 1)]
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"line {header.line}: two columns are named `{one_line(name, 40)}`")
    needed = max(at for at, cell in enumerate(header.cells, 1) if cell.strip())
    data = (each for each in records if not _is_header_again(each, header))
    for number, (line, cells) in enumerate(data, 1):
        if len(cells) < needed or "".join(cells[len(names) :]).strip():
            widths = f"{count(len(cells), 'cell')}, and the header has {needed}"
            hint = f"give each row all its cells, and put quotes around a `{separator}` in one"
            raise ValueError(f"line {line}: it has {widths}", hint)
        holds_rows = (0 < cell.count("\n") * (needed - 1) == cell.count("\t") for cell in cells)
        if separator == "\t" and any(holds_rows):
            raise ValueError(f"line {line}: a quote there joins several lines", _QUOTING_HINT)
        given = zip(names, header.cells, cells, strict=False)
        fields = {name: cell for name, written, cell in given if written.strip() or cell.strip()}
        try:
            row = columns.row(fields, number, partial(cells_as_json, fields))
        except ValueError as error:
            raise ValueError(f"line {line}: {error.args[0]}", *error.args[1:]) from None
        yield line, row


def _records(
    lines: Iterable[str], separator: str, is_padded: bool, strict: bool = True
) -> Iterator[_Record]:
    line = 1  # on which the next record starts

    def unmarked() -> Iterator[str]:
        """Drop the byte order marks between joined files. Within a cell, one is text."""
        for number, text in enumerate(lines, 1):
            yield text.removeprefix(BYTE_ORDER_MARK) if number == line else text

    reader = csv.reader(unmarked(), delimiter=separator, skipinitialspace=is_padded, strict=strict)
    try:
        for cells in reader:
            if (record := _Record(line, cells)).filled:
                yield record
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}", _QUOTING_HINT) from None


def _is_header_again(record: _Record, header: _Record) -> bool:
    """Tell whether a record repeats the header, as in files that were joined."""
    names, cells = ([cell.strip().casefold() for cell in each.cells] for each in (header, record))
    if cells != names and sorted(cells) == sorted(names):
        raise ValueError(f"line {record.line}: it is the header again, in another order")
    return cells == names and len(names) > 1


def _layout_for(sample: Sequence[str], separator: str, columns: Columns) -> _Layout | None:
    records: list[_Record] = []
    with suppress(ValueError):
        records.extend(_records(sample, separator, is_padded=True, strict=False))
    if not records:
        return None
    candidates = records[:_HEADER_SEARCH_ROWS]
    known = [sum(map(columns.knows, each.cells)) for each in candidates]
    usual = Counter(len(each.cells) for each in reversed(records)).most_common(1)[0][0]

    def looks_like_title(record: _Record) -> bool:
        return len(record.cells) < usual or (record.filled == 1 and usual > 1)

    named = (at for at, number in enumerate(known) if number == max(known) > 0)
    plain = (at for at, each in enumerate(candidates) if not looks_like_title(each))
    at = next(chain(named, plain), 0)
    width = len(records[at].cells)
    rest = sample[records[at].line - 1 :]
    header, *below = islice(_records(rest, separator, is_padded=False, strict=False), 2)
    header = header._replace(line=records[at].line)
    return _Layout(known[at], width == usual > 1, width, separator, header, records[:at], below)


def _refuse_ambiguous(best: _Layout, columns: Columns) -> None:
    line, cells = best.header
    has_values = any(_NUMBER_OR_DATE.fullmatch(cell.strip()) for cell in cells)
    looks_like_prose = best.header.is_padded and not all(each.is_padded for each in best.below)
    if not best.known and (best.width == 1 or has_values or looks_like_prose):
        raise ValueError(f"line {line}: it may be a header or a row", _HEADER_HINT)
    if doubtful := [each for each in best.above if not _is_surely_a_title(each, best, columns)]:
        message = f"line {doubtful[0].line}: either this or line {line} may be the header"
        raise ValueError(message, "delete what stands above the header, or name a column `input`")


def _is_surely_a_title(record: _Record, best: _Layout, columns: Columns) -> bool:
    if best.width == 1:
        name = best.header.cells[0]
        is_input = columns.meaning(name) == INPUT or (columns.selection.inputs and best.known)
        return len(best.above) == 1 and bool(is_input)
    is_shorter = record.filled < best.header.filled
    if best.known:
        return best.known > 1 or is_shorter
    is_set_off = best.above[-1].line + 1 < best.header.line or len(record.cells) == best.width
    return is_shorter and is_set_off
