"""This module uses mistune to find which lines are headings and which are fenced code."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import mistune

from mentals.lang.diagnostics import Position

_LIST_ITEM = re.compile(r" {0,3}(?:[-*+]|\d{1,9}[.)])[ \t]")


class Line(NamedTuple):
    """A line of a source file, or a part of one, knows its place in that file."""

    number: int
    text: str
    heading: bool = False  # of the first level
    fence: int = 0  # the number of the line that opened the fenced code around this one
    columns: Sequence[int] = ()  # if text was cut out: each character's column, and the end's

    def position(self, file: str, start: int, width: int) -> Position:
        """Return the place in the file of the text at the offset `start`."""
        columns = self._columns()
        return Position(file, self.number, columns[min(start, len(columns) - 1)], width)

    def whole(self, file: str) -> Position:
        """Return the place of the whole line."""
        return Position(file, self.number, 1, len(self.text))

    def part(self, start: int, end: int) -> "Line":
        """Return a slice of the line, which still knows its place in the file."""
        return self._replace(text=self.text[start:end], columns=self._columns()[start : end + 1])

    def _columns(self) -> Sequence[int]:
        return self.columns or range(1, len(self.text) + 2)


class _Blocks(mistune.BlockParser):
    """This parser knows only headings and fences, so no quote, list or HTML hides a heading."""

    SPECIFICATION: ClassVar[dict[str, str]] = {
        "atx_heading": r"^ {0,3}#[ \t\xa0].*$",
        # A fence may open on a list marker's line. If that is 4 columns in, so is all of its code.
        "fenced_code": r"^(?P<fenced_1> {0,3})(?:(?<! )(?: ?[-*+]|\d[.)]) )?"
        r"(?P<fenced_2>`{3,}|~{3,})(?P<fenced_3>.*)$",
    }
    DEFAULT_RULES = ("fenced_code", "atx_heading")  # type: ignore[assignment]

    def parse_atx_heading(self, m: re.Match[str], state: mistune.BlockState) -> int:
        state.append_token({"type": "heading", "span": m.span()})
        return m.end() + 1

    def parse_fenced_code(self, m: re.Match[str], state: mistune.BlockState) -> int | None:
        end = super().parse_fenced_code(m, state)
        if end is not None:
            state.tokens[-1]["span"] = (m.start(), end - 1)
        return end


class _State(mistune.BlockState):
    def add_paragraph(self, text: str) -> None:
        """Prose is cut from the source by line, so mistune need not gather it."""


def outline(lines: Sequence[Line]) -> tuple[list[Line], Line | None]:
    """Mark the headings and the fenced code. Also return a fence that is never closed."""
    marked = [Line(line.number, line.text, columns=line.columns) for line in lines]
    unclosed = None
    for kind, first, last in _blocks(lines):
        if kind == "heading":
            marked[first] = marked[first]._replace(heading=True)
            continue
        for index in range(first, min(last + 1, len(lines))):
            marked[index] = marked[index]._replace(fence=lines[first].number)
        if last >= len(lines):
            unclosed = marked[first]
    return list(_without_headings_in_lists(marked)), unclosed


def _blocks(lines: Sequence[Line]) -> Iterator[tuple[str, int, int]]:
    # Only a fence that is never closed reaches the line added at the end.
    source = "".join(line.text + "\n" for line in lines) + "end\n"
    state = _State()
    state.process(source)
    _Blocks().parse(state)
    index = offset = 0
    for token in state.tokens:
        start, end = token["span"]
        first = index + source.count("\n", offset, start)
        index = first + source.count("\n", start, end)
        offset = end
        yield token["type"], first, index


def _without_headings_in_lists(lines: Sequence[Line]) -> Iterator[Line]:
    in_list = False
    for line in lines:
        if _LIST_ITEM.match(line.text) and line.fence in (0, line.number):
            in_list = True
        elif line.text[:1].strip():
            in_list = False
        yield line._replace(heading=False) if in_list and line.heading else line
