"""This module tells images and PDFs from text, and turns them into what a model can be shown."""

import base64
import io
import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from mentals.base import office
from mentals.base.documents import INPUT_MEGABYTES, LEGACY_REMARK, MEGABYTE, as_document, read_bytes
from mentals.base.errors import UsageError
from mentals.base.extras import require_extra
from mentals.base.text import count, one_line, well_formed

TEXT, PDF = "text/plain", "application/pdf"
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
SNIFF_BYTES = 8192  # the bytes that tell a file's kind


class Attachment(Struct, frozen=True, omit_defaults=True):
    """An attachment is a file's content as a model gets it: a text or an image."""

    name: str
    media_type: str
    data: str  # a text as it is, and an image in base 64
    remark: str = ""  # what a model must know about how the text was read

    @property
    def is_image(self) -> bool:
        return self.media_type != TEXT


def media_type(start: bytes) -> str | None:
    """Return the media type of a PDF or an image, from the first bytes of its file.

    An image must hold a NUL byte, since signatures such as `GIF` and `BM` can also start a text.
    """
    if start[:SNIFF_BYTES].lstrip().startswith(b"%PDF-"):
        return PDF
    if b"\0" not in start[:SNIFF_BYTES]:
        return None
    import filetype

    kind = filetype.image_match(start[:SNIFF_BYTES])
    is_damaged = start.startswith(b"\x89PNG") and start[12:16] != b"IHDR"
    return str(kind.mime) if kind and not is_damaged else None


def image(name: str, data: bytes) -> Attachment:
    """Make an attachment of an image. Raises ValueError if a model would not take it."""
    if (kind := media_type(data)) not in IMAGES:
        raise ValueError(f"it is {kind or 'no image'}, and models take PNG, JPEG, GIF and WebP")
    if len(data) > INPUT_MEGABYTES * MEGABYTE:
        raise ValueError(f"it is larger than the limit of {INPUT_MEGABYTES} MB")
    return Attachment(name, kind, base64.b64encode(data).decode())


def pdf_pages(data: bytes) -> list[str]:
    """Extract the text of each page. Raises ValueError if there is none to extract."""
    require_extra("pdf", "reading a PDF")
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = [well_formed(page.extract_text()) for page in PdfReader(io.BytesIO(data)).pages]
    except Exception as error:  # a damaged file raises errors of every kind
        raise ValueError(f"it is a damaged or locked PDF ({one_line(str(error), 100)})") from None
    if not any(page.strip() for page in pages):
        raise ValueError("the PDF holds no text; a scan needs OCR first")
    return pages


class PdfText(NamedTuple):
    """This is the text of a PDF, with a heading for each page."""

    text: str
    textless_pages: int

    def warnings(self, name: object) -> tuple[str, ...]:
        return (textless_warning(name, self.textless_pages),) if self.textless_pages else ()


@lru_cache(1)  # a long PDF is read piece by piece
def pdf_text(data: bytes) -> PdfText:
    pages = [page.strip() for page in pdf_pages(data)]
    sections = (f"[page {number}]\n{page or '(no text)'}" for number, page in enumerate(pages, 1))
    return PdfText("\n\n".join(sections), pages.count(""))


def textless_warning(name: object, pages: int) -> str:
    return f"{name} has {count(pages, 'page')} without text; a scanned page needs OCR first"


def attach(path: Path, clean: Callable[[str], str], verb: str = "attach") -> Attachment:
    """Read a file that the user named: an image, a document or a text. Raises UsageError."""
    return attachment_from(read_bytes(path, INPUT_MEGABYTES), path, clean, verb)


def attachment_from(
    data: bytes, path: Path, clean: Callable[[str], str], verb: str = "attach"
) -> Attachment:
    name = well_formed(path.name)
    try:
        if (kind := media_type(data)) not in (None, PDF):
            return image(name, data)
        if office.is_office(path, data):
            text, remark = office.as_one_text(office.office_sections(path.suffix, data)), ""
        elif path.suffix.lower() in office.HTML and (page := office.decode_html(data)):
            text, remark = (
                office.html_as_markdown(page.text),
                LEGACY_REMARK if page.is_legacy else "",
            )
        elif kind == PDF:
            pdf = pdf_text(data)
            text, remark = pdf.text, "".join(f"[{each}]" for each in pdf.warnings("it"))
        else:
            document = as_document(data, path)
            text, remark = document.text, LEGACY_REMARK if document.is_legacy else ""
    except ValueError as error:
        raise UsageError(f"cannot {verb} {path}: {error}") from None
    if not text.strip():
        raise UsageError(f"cannot {verb} {path}: it is empty")
    return Attachment(name, TEXT, clean(text), remark)
