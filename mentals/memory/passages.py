"""This module cuts texts, documents and tables into passages of a size worth recalling."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace
from semantic_text_splitter import TextSplitter

from mentals.base.office import Section
from mentals.base.text import one_line
from mentals.memory.items import Item

_SPLITTER = TextSplitter(800)
_WINDOW = 50_000  # characters given to the splitter at once, which keeps its time linear
_LONGEST_TITLE = 200
_LONGEST_HEAD = 600  # of a table
_TWO_CELLS = re.compile(r'[^\s,;|"][ "]*[,;|\t][\s,;|"]*[^\s,;|"]')
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_CLOSING_MARKS = re.compile(r"(\s#+)?\s*$")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


def split_text(text: str, title: str, page: int | None = None) -> Iterator[Item]:
    title, rest = one_line(title, _LONGEST_TITLE), ""
    for at in range(0, len(text), _WINDOW):
        window = rest + text[at : at + _WINDOW]
        pieces, rest = _SPLITTER.chunk_indices(window), ""
        if pieces and at + _WINDOW < len(text):  # the last one may go on in the next window
            rest = window[pieces.pop()[0] :][:_WINDOW]
        yield from (Item(piece, title=title, page=page) for _, piece in pieces)


def split_markdown(text: str, title: str) -> Iterator[Item]:
    """Yield passages that stay within their section, titled by the headings above them."""
    headings: dict[int, str] = {0: title}
    lines: list[str] = []
    fence, has_text = "", False
    for line in text.split("\n"):
        if mark := _FENCE.match(line):
            is_closing = fence and mark[1].startswith(fence)
            fence = "" if is_closing else (fence or mark[1])
        heading = None if fence else _HEADING.match(line)
        if heading:
            if has_text:
                yield from split_text("\n".join(lines), " > ".join(headings.values()))
                lines, has_text = [], False
            level = len(heading[1])
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level] = _CLOSING_MARKS.sub("", heading[2][:_LONGEST_TITLE])
        lines.append(line)
        has_text = has_text or bool(line.strip() and not heading)
    yield from split_text("\n".join(lines), " > ".join(headings.values()))


def split_table(text: str, title: str) -> Iterator[Item]:
    """Yield runs of rows, each under the names of the columns and any title line above them."""
    lines = [line for line in text.split("\n") if line.strip(" \t,;|")]
    header = next((at for at, line in enumerate(lines[:5]) if _TWO_CELLS.search(line[:1000])), 0)
    head, rows = "\n".join(lines[: header + 1]), "\n".join(lines[header + 1 :])
    if not rows or len(head) > _LONGEST_HEAD:
        yield from split_text("\n".join(lines), title)
    else:
        yield from (replace(item, text=f"{head}\n{item.text}") for item in split_text(rows, title))


def split_section(section: Section, title: str, clean: Callable[[str], str]) -> list[Item]:
    place = clean(section.place) or None
    if section.is_table:  # a sheet's name says what it holds
        items = split_table(clean(section.text), f"{title} > {place}" if place else title)
    else:
        items = split_markdown(clean(section.text), title)
    return [replace(item, place=place) for item in items]


def split_pages(pages: Sequence[str], title: str, clean: Callable[[str], str]) -> list[Item]:
    return [item for at, text in enumerate(pages, 1) for item in split_text(clean(text), title, at)]
