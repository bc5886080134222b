"""This module reads Word, Excel, PowerPoint and HTML files as text with their headings."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

from mentals.base.cells import as_shown, rows_of
from mentals.base.documents import MEGABYTE, Document, decode
from mentals.base.errors import UsageError
from mentals.base.extras import require_extra
from mentals.base.html_text import DEEPEST, html_to_text
from mentals.base.text import one_line, well_formed

HTML = (".html", ".htm", ".xhtml")
UNPACKED_MEGABYTES = 200
TEXT_MEGABYTES = 50  # a workbook can repeat one stored text in every cell


class Section(NamedTuple):
    """A section is a whole document, one sheet or one slide."""

    text: str  # Markdown, or for a table CSV
    place: str = ""  # such as `slide 3`
    is_table: bool = False


def is_office(name: str | PurePath, start: bytes) -> bool:
    """Tell a Word, Excel or PowerPoint file from its name and its first bytes."""
    return PurePath(name).suffix.lower() in _READERS and b"\0" in start


@lru_cache(1)  # a long document is read piece by piece
def office_sections(suffix: str, data: bytes) -> tuple[Section, ...]:
    """Read a Word, Excel or PowerPoint file. Raises ValueError, or UsageError for its extra."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > UNPACKED_MEGABYTES * MEGABYTE:
            raise _TooLarge(f"it unpacks to more than the limit of {UNPACKED_MEGABYTES} MB")
        with warnings.catch_warnings(action="ignore"):  # of styles
            sections = list(_READERS[suffix.lower()](data))
    except (UsageError, _TooLarge):
        raise
    except Exception:  # a damaged archive or its XML can raise nearly anything
        raise ValueError(f"it is damaged, has a password, or is no {suffix} file") from None
    if not any(each.text.strip() for each in sections):
        raise ValueError("it holds no text")
    return tuple(each._replace(text=well_formed(each.text)) for each in sections)


def as_one_text(sections: Iterable[Section]) -> str:
    texts = (f"[{each.place}]\n{each.text}" if each.place else each.text for each in sections)
    return "\n\n".join(text.strip() for text in texts)


def decode_html(data: bytes) -> Document | None:
    """Decode a page. Valid UTF-8 outranks the declared encoding, which is often only a default."""
    from bs4.dammit import EncodingDetector

    document = decode(data)
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if document and document.is_legacy and declared and declared not in _READ_AS_WINDOWS:
        with suppress(LookupError, ValueError):
            return Document(data.decode(declared), declared)
    return document


def html_as_markdown(html: str) -> str:
    """Leave out scripts, styles, navigation and embedded images. Raises ValueError."""
    text, is_cut = html_to_text(html)
    if is_cut:
        raise ValueError(f"its elements are nested more than {DEEPEST} levels deep")
    return text


class _TooLarge(ValueError):
    """A document is past one of the limits."""


def _word(data: bytes) -> Iterator[Section]:
    require_extra("office", "reading a Word file", ["mammoth"])
    import mammoth

    no_data = mammoth.images.img_element(lambda image: {"src": "data:,"})
    styles = "p[style-name='Title'] => h1:fresh"
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=no_data, style_map=styles)
    yield Section(html_as_markdown(html.value))


def _workbook(data: bytes) -> Iterator[Section]:
    """Yield each visible sheet. A formula that was never calculated is shown as it is written."""
    from openpyxl import load_workbook

    def opened(has_values: bool) -> Any:
        return closing(load_workbook(io.BytesIO(data), read_only=True, data_only=has_values))

    room = TEXT_MEGABYTES * MEGABYTE
    with opened(has_values=True) as book, opened(has_values=False) as formulas:
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            writer = csv.writer(text := io.StringIO(), lineterminator="\n")
            for row in zip(rows_of(sheet), rows_of(formulas[sheet.title]), strict=True):
                cells = [_cell_text(*each) for each in zip(*row, strict=True)]
                room -= writer.writerow(cells) if any(cells) else len(cells)
                if room < 0:
                    raise _TooLarge(f"it holds more than the limit of {TEXT_MEGABYTES} MB of text")
            if text.getvalue():
                yield Section(text.getvalue(), f"sheet {sheet.title}", is_table=True)


def _cell_text(cell: Any, source: Any) -> str:
    is_uncalculated = cell.value is None and cell.data_type == "n" and source.data_type == "f"
    return str(getattr(source.value, "text", source.value)) if is_uncalculated else as_shown(cell)


def _slides(data: bytes) -> Iterator[Section]:
    require_extra("office", "reading a PowerPoint file", ["pptx"])
    from pptx import Presentation

    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        texts = [f"# {one_line(title.text, 1000)}"] if title and title.text.strip() else []
        texts += _shape_texts(shape for shape in slide.shapes if shape != title)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text.strip():
            texts.append(f"Notes: {notes.text}")
        text = "\n\n".join(filter(str.strip, texts)).replace("\v", "\n")
        yield Section(text, f"slide {number}")


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        yield from _shape_texts(getattr(shape, "shapes", ()))  # of a group
        if shape.has_text_frame:
            yield shape.text
        elif getattr(shape, "has_table", False):
            rows = ([" ".join(cell.text.split()) for cell in row.cells] for row in shape.table.rows)
            yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


_READ_AS_WINDOWS = ("iso-8859-1", "latin1", "windows-1252")
_READERS: dict[str, Callable[[bytes], Iterator[Section]]] = {
    ".docx": _word,
    ".xlsx": _workbook,
    ".xlsm": _workbook,
    ".pptx": _slides,
}
SUFFIXES = tuple(_READERS)
