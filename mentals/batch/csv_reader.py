"""CSV as people save it: finding the separator and the header, and refusing what is ambiguous.

A ValueError has the message, and perhaps a hint.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE
from mentals.base.text import count, one_line
from mentals.batch.columns import Columns
from mentals.batch.rows import Row
from mentals.lang.program import INPUT

BYTE_ORDER_MARK = "\ufeff"
_SEPARATORS = ",;\t|"
_NONE = "\0"  # for a single column, in which a comma is text
_SAMPLE_LINES, _LATEST_HEADER = 200, 10
_DECLARED = re.compile(r'"?sep=(.)"?\s*')
_VALUE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_QUOTING = 'a cell that starts with " ends with one, and within it each " is doubled'
_NAME_THEM = "start the file with a line that names the columns, such as: id,input"


class _Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_padded(self) -> bool:
        return any(cell.startswith(" ") for cell in self.cells[1:])


class _Reading(NamedTuple):
    """The better one is the greater."""

    known: int  # of the header's names
    is_even: bool  # the rows are as wide as the header, and that is more than one
    width: int
    separator: str
    header: _Record
    above: Sequence[_Record]
    below: Sequence[_Record]


def table_rows(
    lines: Iterator[str], columns: Columns, say: Callable[[str], None]
) -> Iterator[tuple[int, Row]]:
    csv.field_size_limit(INPUT_MEGABYTES * MEGABYTE)
    sample, separators = list(islice(lines, _SAMPLE_LINES)), _SEPARATORS
    if sample and (declared := _DECLARED.fullmatch(sample[0].removeprefix(BYTE_ORDER_MARK))):
        sample[0], separators = "\n", declared[1]
    if not (readings := list(filter(None, (_reading(sample, s, columns) for s in separators)))):
        raise ValueError("line 1: there is no header", _NAME_THEM)
    best = max(readings, key=lambda each: each[:3])
    _refuse_ambiguous(best, columns)
    for title in best.above:
        text = one_line(columns.clean(" ".join(title.cells)), 60)
        say(f"line {title.line} is taken for a title: {text}")
    if not best.known:
        text = one_line(columns.clean(", ".join(best.header.cells)), 60)
        say(f"line {best.header.line} is taken for the header: {text}")
    separator = best.separator if best.width > 1 else _NONE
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
        if separator == "\t" and any(
            0 < c.count("\n") * (needed - 1) == c.count("\t") for c in cells
        ):
            raise ValueError(f"line {line}: a quote there joins several lines", _QUOTING)
        given = zip(names, header.cells, cells, strict=False)
        fields = {name: cell for name, written, cell in given if written.strip() or cell.strip()}
        try:
            row = columns.row(fields, number, partial(json.dumps, fields, ensure_ascii=False))
        except ValueError as fault:
            raise ValueError(f"line {line}: {fault}") from None
        yield line, row


def _records(
    lines: Iterable[str], separator: str, is_padded: bool, strict: bool = True
) -> Iterator[_Record]:
    line = 1  # on which the next record starts

    def unmarked() -> Iterator[str]:
        """Joined files have a byte order mark between records. Within a cell it is text."""
        for number, text in enumerate(lines, 1):
            yield text.removeprefix(BYTE_ORDER_MARK) if number == line else text

    reader = csv.reader(unmarked(), delimiter=separator, skipinitialspace=is_padded, strict=strict)
    try:
        for cells in reader:
            if (record := _Record(line, cells)).filled:
                yield record
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}", _QUOTING) from None


def _is_header_again(record: _Record, header: _Record) -> bool:
    """As in files that were joined."""
    names, cells = ([cell.strip().casefold() for cell in each.cells] for each in (header, record))
    if cells != names and sorted(cells) == sorted(names):
        raise ValueError(f"line {record.line}: it is the header again, in another order")
    return cells == names and len(names) > 1


def _reading(sample: Sequence[str], separator: str, columns: Columns) -> _Reading | None:
    records: list[_Record] = []
    with suppress(ValueError):
        records.extend(_records(sample, separator, is_padded=True, strict=False))
    if not records:
        return None
    known = [sum(bool(columns.meaning(c)) for c in each.cells) for each in records[:_LATEST_HEADER]]
    usual = Counter(len(each.cells) for each in reversed(records)).most_common(1)[0][0]

    def is_like_a_title(record: _Record) -> bool:
        return len(record.cells) < usual or (record.filled == 1 and usual > 1)

    named = (at for at, number in enumerate(known) if number == max(known) > 0)
    plain = (at for at, each in enumerate(records[:_LATEST_HEADER]) if not is_like_a_title(each))
    at = next(chain(named, plain), 0)
    width = len(records[at].cells)
    header, *below = islice(_records(sample[records[at].line - 1 :], separator, False, False), 2)
    header = header._replace(line=records[at].line)
    return _Reading(known[at], width == usual > 1, width, separator, header, records[:at], below)


def _refuse_ambiguous(best: _Reading, columns: Columns) -> None:
    line, cells = best.header
    is_like_data = best.width == 1 or any(_VALUE.fullmatch(cell.strip()) for cell in cells)
    is_like_prose = best.header.is_padded and not all(each.is_padded for each in best.below)
    if not best.known and (is_like_data or is_like_prose):
        raise ValueError(f"line {line}: it may be a header or a row", _NAME_THEM)
    for above in (each for each in best.above if not _is_surely_a_title(each, best, columns)):
        message = f"line {above.line}: either this or line {line} may be the header"
        raise ValueError(message, "delete what stands above the header, or name a column `input`")


def _is_surely_a_title(record: _Record, best: _Reading, columns: Columns) -> bool:
    if best.width == 1:
        return len(best.above) == 1 and columns.meaning(best.header.cells[0]) == INPUT
    is_shorter = record.filled < best.header.filled
    if best.known:
        return best.known > 1 or is_shorter
    is_set_off = best.above[-1].line + 1 < best.header.line or len(record.cells) == best.width
    return is_shorter and is_set_off
