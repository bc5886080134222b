"""This module chooses the lines of a text that one result of `read_file` shows."""

import re
from collections.abc import AsyncIterator

from mentals.core.ports import Outcome
from mentals.core.turns import Excerpt
from mentals.tools.calling import is_for_flow
from mentals.tools.filesystem.remarks import Remark
from mentals.tools.runtime.clip import Clip


async def read_lines(
    pieces: AsyncIterator[str],
    source: str,
    *,
    first: int,
    limit: int | None,
    room: int,
    splits_a_line: bool,
    is_numbered: bool,
) -> Outcome:
    """Show whole lines from line `first`: at most `limit`, and as many as fit in `room` characters.

    The pieces are the whole text, with LF line ends, and none of them is empty. Of a first line
    that does not fit, it shows the two ends, or with `splits_a_line` the start.
    """
    start = first - 1
    pieces = _skipping_lines(_numbered(pieces) if is_numbered else pieces, start)
    if is_for_flow():
        return await _bare_lines(pieces, limit, room)
    text = ""
    async for piece in pieces:
        text += piece
        if len(text) > room + 1:  # enough to know whether more follows what fits
            break
    if not text and start:
        return Outcome(Remark.NO_SUCH_LINE.format(first))
    if not text:
        return Outcome(Remark.EMPTY_FILE.value, excerpt=Excerpt(source, 0, 0, is_last=True))
    wanted = text[: _after_lines(text, limit)] if limit else text
    wanted_end = start + limit if limit else None
    shown = wanted if len(wanted) <= room else wanted[: wanted.rfind("\n", 0, room + 1) + 1]
    if not shown and splits_a_line:
        piece = text[:room]
        own = piece.partition("\t")[2] if is_numbered else piece
        return Outcome(f"{piece}\n{Remark.MORE_COLUMNS.format(len(own) + 1)}")
    if not shown:
        shown, goes_on = await _cut_line(text, pieces, room)
        shown += f"\n{Remark.HUGE_LINE.format(first, first)}"
        if goes_on:
            shown += f"\n{Remark.MORE_LINES.format(first, first + 1)}"
        excerpt = Excerpt(source, start, start, is_cut=True, wanted_end=wanted_end)
        return Outcome(shown, cut=True, excerpt=excerpt)
    end = start + line_count(shown)
    is_last = shown == text
    is_cut = shown != wanted
    if is_cut:
        shown += Remark.MORE_LINES.format(end, end + 1)
    elif not is_last:
        shown += Remark.GOES_ON.format(end)
    excerpt = Excerpt(source, start, end, is_last=is_last, is_cut=is_cut, wanted_end=wanted_end)
    return Outcome(shown, excerpt=excerpt)


async def read_columns(pieces: AsyncIterator[str], *, line: int, column: int, room: int) -> Outcome:
    """Show as much of one line as fits in `room` characters, from the character `column`."""
    text, unwanted = "", column - 1
    async for piece in _skipping_lines(pieces, line - 1):
        own, has_ended, _ = piece.partition("\n")
        text += own[unwanted:]
        unwanted = max(0, unwanted - len(own))
        if has_ended or len(text) > room:
            break
    if is_for_flow():
        return Outcome(text[:room], cut=len(text) > room)
    if len(text) > room:
        return Outcome(f"{text[:room]}\n{Remark.MORE_COLUMNS.format(column + room)}")
    return Outcome(text or Remark.NO_SUCH_COLUMN.format(line, column))


async def _numbered(pieces: AsyncIterator[str]) -> AsyncIterator[str]:
    """Put its number and a tab before each line. A line may span several pieces."""
    number, is_at_start = 1, True
    async for piece in pieces:
        parts = []
        for line in re.findall(r"[^\n]*\n|[^\n]+", piece):
            parts.append(f"{number}\t{line}" if is_at_start else line)
            is_at_start = line.endswith("\n")
            number += is_at_start
        yield "".join(parts)


async def _bare_lines(pieces: AsyncIterator[str], limit: int | None, room: int) -> Outcome:
    kept = []
    async for piece in pieces:
        kept.append(piece[: _after_lines(piece, limit)] if limit else piece)
        if (room := room - len(kept[-1])) < 0:
            return Outcome("", cut=True)
        if limit and (limit := limit - piece.count("\n")) <= 0:
            break
    return Outcome("".join(kept))


def line_count(text: str) -> int:
    """Count the lines of a text with LF line ends. The last one need not have its own."""
    return text.removesuffix("\n").count("\n") + 1 if text else 0


async def _skipping_lines(pieces: AsyncIterator[str], lines: int) -> AsyncIterator[str]:
    async for piece in pieces:
        ends = piece.count("\n")
        if ends >= lines and (rest := piece[_after_lines(piece, lines) :]):
            yield rest
        lines = max(0, lines - ends)


async def _cut_line(text: str, pieces: AsyncIterator[str], room: int) -> tuple[str, bool]:
    """Return the two ends of the line that `text` starts, and whether another line follows."""
    clip = Clip(room)
    while text and "\n" not in text:
        clip.add(text)
        text = await anext(pieces, "")
    line, _, rest = text.partition("\n")
    clip.add(line)
    return clip.text(), bool(rest or await anext(pieces, ""))


def _after_lines(text: str, lines: int) -> int:
    """Find the index just past that many line ends, or the text's length if it has fewer."""
    parts = text.split("\n", min(lines, len(text)))
    return len(text) - len(parts[-1]) if len(parts) > lines else len(text)
