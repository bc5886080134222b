"""This module writes to stdout and stderr, unbuffered and in UTF-8.

Control characters are escaped, so that outside text cannot control a terminal.
"""

import json
import os
import re
import select
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from mentals.base.errors import OutputClosed

STDIN, STDOUT, STDERR = 0, 1, 2
# Control characters but for tab and newline, and those that reorder the text around them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Span = tuple[str, str]  # a text and its style
Line = list[Span]
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def printable(text: str) -> str:
    text = text.replace("\r\n", "\n")
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def write_stdout(text: str) -> None:
    """Write the text, ending in exactly one newline. Raises OutputClosed."""
    _write_out((printable(text) if os.isatty(STDOUT) else text).rstrip("\n") + "\n")


def _write_out(text: str) -> None:
    try:
        _write(STDOUT, text)
    except BrokenPipeError:
        raise OutputClosed("") from None  # as with any filter, a reader that has left is no news
    except OSError as error:
        raise OutputClosed(f"cannot write to stdout: {error.strerror}") from None


def write_table(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """Write JSON, or columns under a heading on a terminal, or else tab-separated lines."""
    if as_json:
        write_stdout(json.dumps(rows))
    elif not os.isatty(STDOUT):
        for row in rows:
            write_stdout("\t".join(_cells(row.values())))
    elif rows:
        write_columns(rows)


def write_columns(rows: Sequence[Mapping[str, object]]) -> None:
    write_grid([[heading.upper() for heading in rows[0]], *(row.values() for row in rows)])


def write_grid(rows: Sequence[Iterable[object]]) -> None:
    lines = list(map(_cells, rows))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        write_stdout("  ".join(map(str.ljust, cells, widths)).rstrip())


def _cells(row: Iterable[object]) -> list[str]:
    return [" ".join(printable(str(cell)).split()) for cell in row]


def write_stderr(*lines: Line, end: str = "\n") -> None:
    """Write styled lines. Errors are ignored, since a run does not depend on its stderr."""
    with suppress(OSError):
        _write(STDERR, _joined(lines, is_coloured()) + end)


def write_report(*lines: Line) -> None:
    """Write styled lines to stdout, for a command whose output they are."""
    _write_out(_joined(lines, is_coloured(STDOUT)) + "\n")


def _joined(lines: Sequence[Line], coloured: bool) -> str:
    return "\n".join("".join(_styled(*span, coloured) for span in line) for line in lines)


def _styled(text: str, style: str, coloured: bool) -> str:
    if not (coloured and style and text):
        return printable(text)
    return f"\x1b[{';'.join(_STYLES[word] for word in style.split())}m{printable(text)}\x1b[0m"


def is_coloured(descriptor: int = STDERR) -> bool:
    return is_terminal(descriptor) and not os.environ.get("NO_COLOR")


def is_terminal(descriptor: int) -> bool:
    return os.isatty(descriptor) and os.environ.get("TERM") != "dumb"


def _write(descriptor: int, text: str) -> None:
    data = memoryview(text.encode("utf-8", "replace"))
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # another program left the stream non-blocking
            select.select([], [descriptor], [])


def reserve_standard_streams() -> None:
    """A stream that was closed at the start must not be taken over by the next file we open."""
    for descriptor in (STDIN, STDOUT, STDERR):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, os.O_RDONLY)  # takes the lowest free number; writing to it fails
